#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "base/error.h"

namespace forebay::postgres {

// From 1970, our epoch, to 2000, PostgreSQL's.
inline constexpr int64_t kEpochDays = 10'957;
inline constexpr int64_t kMicrosPerDay = 86'400'000'000;
inline constexpr int64_t kEpochMicros = kEpochDays * kMicrosPerDay;

[[noreturn]] inline void FailMalformed() {
  Fail(ErrorKind::kDamaged, "PostgreSQL sent a message that does not follow its protocol.");
}

// Reads a message from left to right, and never past its end.
class WireReader final {
 public:
  explicit WireReader(std::string_view bytes) : rest_(bytes) {}

  std::string_view Bytes(size_t size) {
    if (size > rest_.size()) [[unlikely]] {
      FailMalformed();
    }
    const std::string_view bytes(rest_.data(), size);
    rest_.remove_prefix(size);
    return bytes;
  }

  // A big-endian integer.
  template <typename T>
  T Read() {
    T value;
    std::memcpy(&value, Bytes(sizeof value).begin(), sizeof value);
    return std::byteswap(value);
  }

  std::string_view String() {
    const std::string_view text = Bytes(rest_.find('\0'));
    rest_.remove_prefix(1);
    return text;
  }

  [[nodiscard]] std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
};

}  // namespace forebay::postgres
