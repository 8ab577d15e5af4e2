#pragma once

#include <string_view>

#include "change/value.h"

namespace forebay::formats {

// A decoder refuses a message that nests deeper, or that would become more values.
inline constexpr int kMaxDepth = 64;
inline constexpr size_t kMaxValues = 4'000'000;

// Turns messages into values. Not thread-safe.
class Decoder {
 public:
  virtual ~Decoder() = default;

  // Throws kDamaged, with the reason for a person, if the message is bad. Any other error is an outage, and says
  // nothing about the message.
  virtual Value Decode(std::string_view message, Arena& arena) = 0;
};

}  // namespace forebay::formats
