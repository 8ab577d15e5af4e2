#include "postgres/lsn.h"

#include <charconv>
#include <utility>

#include "base/error.h"

namespace forebay::postgres {

std::string ToString(Lsn lsn) {
  return std::format("{:X}/{:X}", std::to_underlying(lsn) >> 32, static_cast<uint32_t>(lsn));
}

Lsn ParseLsn(std::string_view text) {
  uint32_t high = 0;
  uint32_t low = 0;
  const char* slash = std::from_chars(text.begin(), text.end(), high, 16).ptr;
  if (slash == text.end() || *slash != '/' || std::from_chars(slash + 1, text.end(), low, 16).ptr != text.end()) {
    Fail(ErrorKind::kDamaged, "'{}' is not a position in PostgreSQL's log.", text);
  }
  return Lsn{(uint64_t{high} << 32) | low};
}

}  // namespace forebay::postgres
