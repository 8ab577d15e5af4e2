#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "base/error.h"

namespace forebay::formats::avro {

static_assert(std::endian::native == std::endian::little);

template <typename T>
T Load(const char* bytes) {
  T loaded;
  std::memcpy(&loaded, bytes, sizeof(T));
  return loaded;
}

[[noreturn, gnu::cold]] inline void FailAsCutOff() {
  Fail(ErrorKind::kDamaged, "It ends before its schema does: it is cut off, or was written with another schema.");
}

// The unread bytes of a datum. Every method throws kDamaged if they run out.
class Input final {
 public:
  explicit Input(std::string_view bytes) : next_(bytes.begin()), end_(bytes.end()) {}

  [[nodiscard]] size_t left() const { return end_ - next_; }

  [[gnu::always_inline]] int64_t Long() {
    const uint64_t zigzag = Varint();
    return static_cast<int64_t>((zigzag >> 1) ^ -(zigzag & 1));
  }

  [[gnu::always_inline]] std::string_view Take(uint64_t count) {
    if (count > left()) FailAsCutOff();
    next_ += count;
    return {next_ - count, count};
  }

  [[gnu::always_inline]] std::string_view Bytes() { return Take(Long()); }

  template <typename T>
  [[gnu::always_inline]] T Raw() {
    return Load<T>(Take(sizeof(T)).data());
  }

 private:
  [[gnu::always_inline]] uint64_t Varint() {
    if (next_ != end_ && static_cast<int8_t>(*next_) >= 0) [[likely]] {
      return static_cast<uint8_t>(*next_++);
    }
    if (left() >= sizeof(uint64_t)) {
      auto word = Load<uint64_t>(next_);
      if (const uint64_t last = ~word & 0x8080808080808080; last != 0) [[likely]] {
        next_ += (std::countr_zero(last) / 8) + 1;
        // Keeps the number's bytes, then closes the gaps between their groups of seven bits.
        word &= (last ^ (last - 1)) & 0x7F7F7F7F7F7F7F7F;
        word = (word & 0x007F007F007F007F) | ((word & 0x7F007F007F007F00) >> 1);
        word = (word & 0x00003FFF00003FFF) | ((word & 0x3FFF00003FFF0000) >> 2);
        return (word & 0x000000000FFFFFFF) | ((word & 0x0FFFFFFF00000000) >> 4);
      }
    }
    uint64_t number = 0;
    for (int shift = 0;; shift += 7) {
      const uint64_t byte = Raw<uint8_t>();
      if (shift == 63 && byte > 1) Fail(ErrorKind::kDamaged, "It holds a number of more than 64 bits.");
      number |= (byte & 0x7F) << shift;
      if (byte < 0x80) return number;
    }
  }

  const char* next_;
  const char* end_;
};

}  // namespace forebay::formats::avro
