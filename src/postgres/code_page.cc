#include "postgres/code_page.h"

#include <algorithm>

#include "base/error.h"

namespace forebay::postgres {
namespace {

// Only PL/pgSQL can go on after a failed conversion, and a DO block can hand its result on only through a setting.
constexpr auto kReadMapping = R"sql(
DO $$ DECLARE points int[]; utf8 bytea; BEGIN
  FOR byte IN 128..255 LOOP
    BEGIN
      utf8 := convert(set_byte('\x00', 0, byte), getdatabaseencoding(), 'UTF8');
      points := points || ('x' || lpad(encode(utf8, 'hex'), 8, '0'))::bit(32)::int;
    EXCEPTION WHEN untranslatable_character THEN
      points := points || 0;
    END;
  END LOOP;
  PERFORM set_config('forebay.code_page', points::text, true);
END $$;
SELECT unnest(current_setting('forebay.code_page')::int[]))sql";

}  // namespace

bool NeedsCodePage(const Connection& connection) {
  const std::string_view encoding = connection.server_encoding();
  return encoding.starts_with("WIN") || encoding.starts_with("ISO_8859") || encoding == "LATIN3";
}

CodePage::CodePage(Connection& connection) {
  std::vector<Row> rows = connection.Query(kReadMapping);
  Ensure(rows.size() == upper_half_.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    // The bytes of its UTF-8, as one number.
    auto bytes = rows[i].Number<size_t>();
    if (bytes == 0) bytes = ((0xc2 + (i / 64)) << 8) | (0x80 + (i % 64));
    for (; bytes != 0; bytes >>= 8) upper_half_[i].insert(0, 1, static_cast<char>(bytes));
  }
}

std::string_view CodePage::ToUtf8(std::string_view raw, std::string& scratch) const {
  const auto is_ascii = [](unsigned char byte) { return byte < 128; };
  if (std::ranges::all_of(raw, is_ascii)) return raw;
  scratch.clear();
  for (const char byte : raw) {
    if (is_ascii(byte)) {
      scratch.push_back(byte);
    } else {
      scratch += upper_half_[byte & 0x7f];
    }
  }
  return scratch;
}

}  // namespace forebay::postgres
