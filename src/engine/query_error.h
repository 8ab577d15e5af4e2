#pragma once

#include <cstdint>
#include <string_view>

// A failed query is an Error whose message starts with "Code: N.", as ClickHouse's own do. Drivers rely on that.
namespace forebay::engine {

// ClickHouse's numbers for the failures that we detect ourselves.
enum class Code : uint16_t {
  kCannotReadAllData = 33,
  kNotImplemented = 48,
  kSyntaxError = 62,
  kCannotDecompress = 271,
  kAuthenticationFailed = 516,
  kUnknownException = 1002,
};

[[noreturn]] void Refuse(Code code, std::string_view message);
// Throws a message that came from libchdb.
[[noreturn]] void FailQuery(std::string_view message);

int CodeOf(std::string_view message);
int HttpStatusOf(int code);

}  // namespace forebay::engine
