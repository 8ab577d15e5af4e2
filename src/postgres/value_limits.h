#pragma once

#include <arrow/util/basic_decimal.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>

#include "change/column_builder.h"
#include "postgres/forms.h"
#include "postgres/wire.h"

// What fits each form, shared by the text and binary decoders.
namespace forebay::postgres {

inline constexpr int64_t kInfinity = std::numeric_limits<int64_t>::max();

template <typename T>
bool AppendBetween(bool infinities, int64_t value, int64_t lowest, int64_t highest, ColumnBuilder& out) {
  const bool fits = infinities ? (value > lowest && value < highest) || value == kInfinity || value == -kInfinity
                               : value >= lowest && value <= highest;
  out.Append(static_cast<T>(std::clamp(value, lowest, highest)));
  return fits;
}

// Microseconds since 1970, or plus or minus kInfinity.
inline bool AppendTimestamp(const Form& form, int64_t micros, ColumnBuilder& out) {
  constexpr int64_t kYear1 = -719'162 * kMicrosPerDay;
  constexpr int64_t kYear10000 = 2'932'897 * kMicrosPerDay;
  return AppendBetween<int64_t>(form.infinities, micros, kYear1, kYear10000 - 1, out);
}

// Days since 1970, or plus or minus kInfinity.
inline bool AppendDate(const Form& form, int64_t days, ColumnBuilder& out) {
  constexpr int64_t kYear1900 = -25'567;
  constexpr int64_t kYear2300 = 120'530;
  if (form.scalar().kind == Kind::kDate)
    return AppendBetween<int32_t>(form.infinities, days, kYear1900, kYear2300 - 1, out);
  if (days == kInfinity || days == -kInfinity) return AppendTimestamp(form, days, out);
  int64_t micros = 0;
  return !__builtin_mul_overflow(days, kMicrosPerDay, &micros) && AppendTimestamp(form, micros, out);
}

inline bool AppendTime(int64_t micros, ColumnBuilder& out) {
  return AppendBetween<int64_t>(false, micros, 0, kMicrosPerDay - 1, out);
}

// Adds up a decimal from groups of digits.
template <typename Integer, int kDigits>
class DecimalSum final {
 public:
  explicit DecimalSum(const Type& type) : precision_(type.precision), scale_(type.scale) {}

  // Adds group × 10^exponent, for a group below 10,000. Returns false if a digit falls outside the type.
  bool Add(int group, int exponent) {
    if (group == 0) return true;
    int place = exponent + scale_;
    for (; place < 0; ++place, group /= 10) {
      if (group % 10 != 0) return false;
    }
    const int room = precision_ - place;
    if (room <= 0 || (room < 4 && !(Integer(group) < kPowers[room]))) return false;
    sum_ += kPowers[place] * Integer(group);
    return true;
  }

  void AppendTo(bool negative, ColumnBuilder& out) const { out.Append(negative ? Integer(-sum_) : sum_); }

 private:
  static inline const std::array<Integer, kDigits> kPowers = [] {
    std::array<Integer, kDigits> powers{Integer(1)};
    for (int i = 1; i < kDigits; ++i) powers[i] = powers[i - 1] * Integer(10);
    return powers;
  }();

  int precision_;
  int scale_;
  Integer sum_{};
};

// `add_digits(sum)` returns whether they all fit.
template <typename AddDigits>
bool AppendDecimal(const Type& type, bool negative, ColumnBuilder& out, AddDigits add_digits) {
  const auto append = [&](auto sum) {
    const bool fits = add_digits(sum);
    sum.AppendTo(negative, out);
    return fits;
  };
  return type.precision > kMaxDecimal128Digits ? append(DecimalSum<arrow::BasicDecimal256, kMaxDecimalDigits>(type))
                                               : append(DecimalSum<__int128, kMaxDecimal128Digits>(type));
}

}  // namespace forebay::postgres
