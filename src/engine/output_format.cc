#include "engine/output_format.h"

#include <algorithm>
#include <array>
#include <cstdint>

namespace forebay::engine {
namespace {

constexpr auto kRowFamilies = std::to_array<std::string_view>(
    {"TSV", "TabSeparated", "CSV", "RowBinary", "JSONCompactEachRow", "JSONCompactStringsEachRow"});
// Raw formats are here because their names are not escaped, so the end of a header could not be told.
constexpr auto kHeaderless =
    std::to_array<std::string_view>({"Native", "JSONEachRow", "JSONStringsEachRow", "JSONLines", "JSONL", "NDJSON",
                                     "TSKV", "TSVRaw", "TabSeparatedRaw", "Raw", "LineAsString"});

uint64_t TakeVarint(std::string_view& bytes) {
  uint64_t value = 0;
  for (unsigned shift = 0; !bytes.empty() && shift < 64; shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    value |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) break;
  }
  return value;
}

size_t BinaryHeaderSize(std::string_view document, int rows) {
  std::string_view rest = document;
  for (uint64_t strings = TakeVarint(rest) * rows; strings > 0 && !rest.empty(); --strings) {
    const uint64_t size = TakeVarint(rest);
    rest.remove_prefix(std::min<uint64_t>(size, rest.size()));
  }
  return document.size() - rest.size();
}

size_t TextHeaderSize(std::string_view document, int rows, bool quotes_hold_newlines) {
  bool quoted = false;
  size_t size = 0;
  for (; rows > 0 && size < document.size(); ++size) {
    if (document[size] == '"' && quotes_hold_newlines) quoted = !quoted;
    if (document[size] == '\n' && !quoted) --rows;
  }
  return size;
}

}  // namespace

OutputFormat::OutputFormat(std::string name, std::string content_type)
    : name_(std::move(name)),
      content_type_(std::move(content_type)),
      family_(name_.substr(0, name_.find("WithNames"))) {
  if (name_.ends_with("WithNames")) header_rows_ = 1;
  if (name_.ends_with("WithNamesAndTypes")) header_rows_ = 2;
  concatenates_ = std::ranges::contains(kHeaderless, name_) ||
                  std::ranges::contains(kRowFamilies, header_rows_ > 0 ? family_ : name_);
}

size_t OutputFormat::HeaderSize(std::string_view document) const {
  if (header_rows_ == 0) return 0;
  if (family_ == "RowBinary") return BinaryHeaderSize(document, header_rows_);
  return TextHeaderSize(document, header_rows_, family_ == "CSV");
}

}  // namespace forebay::engine
