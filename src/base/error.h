#pragma once

#include <cstdint>
#include <format>
#include <source_location>
#include <stdexcept>
#include <string>
#include <utility>

namespace forebay {

enum class ErrorKind : uint8_t {
  kInvalid,      // The user must change something, and the message says what.
  kNotFound,     // The user named something that does not exist.
  kDenied,       // A login was missing or wrong.
  kUnavailable,  // An outage. It proves nothing about whether the request took effect.
  kTimeout,      // The user's own deadline passed.
  kDamaged,      // Stored or received bytes are not what they must be.
  kCancelled,    // We are stopping.
  kInternal,     // A fault in Forebay.
};

// The one way that failures are reported. Its message is for a person: the thing, the cause and the next step.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  [[nodiscard]] ErrorKind kind() const { return kind_; }

 private:
  ErrorKind kind_;
};

// What a library threw becomes kUnavailable.
Error AsError(const std::exception& exception);

template <typename... Args>
[[noreturn]] void Fail(ErrorKind kind, std::format_string<Args...> format, Args&&... args) {
  throw Error(kind, std::format(format, std::forward<Args>(args)...));
}

// Throws kUnavailable with `action` and the text of errno.
[[noreturn]] void FailWithErrno(const std::string& action);

[[noreturn]] void FailInvariant(std::source_location where);

// Checks one of our own invariants, in every build.
inline void Ensure(bool holds, std::source_location where = std::source_location::current()) {
  if (!holds) [[unlikely]] {
    FailInvariant(where);
  }
}

}  // namespace forebay
