#pragma once

#include <array>
#include <string>
#include <string_view>

#include "postgres/connection.h"

namespace forebay::postgres {

// Whether the database has a single-byte encoding with gaps, such as WIN1252. PostgreSQL stores the bytes in those
// gaps but fails to convert them, and one such value would stop the stream for good. So these databases are read raw.
bool NeedsCodePage(const Connection& connection);

// The server's own mapping to UTF-8. A byte that it lacks becomes the code point of the same number.
class CodePage final {
 public:
  explicit CodePage(Connection& connection);

  // The result is `raw` itself, or lives in `scratch`.
  std::string_view ToUtf8(std::string_view raw, std::string& scratch) const;

 private:
  std::array<std::string, 128> upper_half_;
};

}  // namespace forebay::postgres
