#pragma once

#include <arrow/util/basic_decimal.h>

#include <optional>
#include <string>
#include <string_view>

#include "change/schema.h"

namespace forebay {

// A number as JSON writes it, taken apart. It points into the text.
class Digits final {
 public:
  static std::optional<Digits> Parse(std::string_view text);

  // Zeros at either end do not count.
  [[nodiscard]] size_t significant() const { return whole_.size() + fraction_.size(); }
  // How many digits it needs before and after the point.
  [[nodiscard]] int64_t before() const { return std::max<int64_t>(static_cast<int64_t>(significant()) + exponent_, 0); }
  [[nodiscard]] int64_t after() const { return std::max<int64_t>(-exponent_, 0); }
  // In units of the type's last place, if it fits exactly.
  [[nodiscard]] std::optional<arrow::BasicDecimal256> Scaled(const Type& decimal) const;

  bool operator==(const Digits& other) const;

 private:
  bool negative_ = false;
  std::string_view whole_;
  std::string_view fraction_;
  int64_t exponent_ = 0;  // Of the last digit.
};

// Writes out a big-endian two's complement integer times 10^-scale. Throws kDamaged if it has no bytes, or if it or
// its scale is past a few thousand digits.
std::string DecimalText(std::string_view unscaled, int scale);

}  // namespace forebay
