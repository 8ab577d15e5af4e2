#include "change/decimal.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <format>
#include <ranges>
#include <vector>

#include "base/error.h"

namespace forebay {
namespace {

constexpr size_t kMostBytes = 2048;
constexpr int kLargestScale = 4096;
constexpr uint32_t kLimb = 1'000'000'000;

std::string_view TakeDigits(std::string_view& text) {
  const std::string_view digits(text.begin(), std::ranges::find_if(text, [](char c) { return c < '0' || c > '9'; }));
  text.remove_prefix(digits.size());
  return digits;
}

bool Skip(std::string_view& text, char wanted) {
  if (!text.starts_with(wanted)) return false;
  text.remove_prefix(1);
  return true;
}

size_t DropTrailingZeros(std::string_view& digits) {
  const size_t zeros = digits.size() - (digits.find_last_not_of('0') + 1);
  digits.remove_suffix(zeros);
  return zeros;
}

}  // namespace

std::optional<Digits> Digits::Parse(std::string_view text) {
  Digits number;
  number.negative_ = Skip(text, '-');
  number.whole_ = TakeDigits(text);
  if (number.whole_.empty() || (number.whole_.size() > 1 && number.whole_.front() == '0')) return std::nullopt;
  if (Skip(text, '.')) {
    number.fraction_ = TakeDigits(text);
    if (number.fraction_.empty()) return std::nullopt;
  }
  if (Skip(text, 'e') || Skip(text, 'E')) {
    const bool below = !Skip(text, '+') && Skip(text, '-');
    const std::string_view digits = TakeDigits(text);
    if (digits.empty()) return std::nullopt;
    int32_t exponent = INT32_MAX;
    std::from_chars(digits.begin(), digits.end(), exponent);
    number.exponent_ = below ? -exponent : exponent;
  }
  if (!text.empty()) return std::nullopt;
  DropTrailingZeros(number.fraction_);
  number.exponent_ -= std::ssize(number.fraction_);
  if (number.fraction_.empty()) number.exponent_ += static_cast<int64_t>(DropTrailingZeros(number.whole_));
  if (number.whole_ == "0") {
    number.whole_ = {};
    number.fraction_.remove_prefix(number.fraction_.find_first_not_of('0'));
  }
  if (number.significant() == 0) number.exponent_ = 0;
  return number;
}

bool Digits::operator==(const Digits& other) const {
  return negative_ == other.negative_ && exponent_ == other.exponent_ &&
         std::ranges::equal(std::array{whole_, fraction_} | std::views::join,
                            std::array{other.whole_, other.fraction_} | std::views::join);
}

std::optional<arrow::BasicDecimal256> Digits::Scaled(const Type& decimal) const {
  using arrow::BasicDecimal256;
  if (after() > decimal.scale || before() > decimal.precision - decimal.scale) return std::nullopt;
  BasicDecimal256 sum;
  int64_t group = 0;
  int length = 0;
  for (const std::string_view part : {whole_, fraction_}) {
    for (const char digit : part) {
      group = (group * 10) + (digit - '0');
      if (++length < 18) continue;
      sum = sum.IncreaseScaleBy(std::exchange(length, 0)) + BasicDecimal256(std::exchange(group, 0));
    }
  }
  sum = (sum.IncreaseScaleBy(length) + BasicDecimal256(group))
            .IncreaseScaleBy(static_cast<int32_t>(exponent_ + decimal.scale));
  return negative_ ? -sum : sum;
}

std::string DecimalText(std::string_view unscaled, int scale) {
  if (unscaled.empty() || unscaled.size() > kMostBytes || scale > kLargestScale || scale < -kLargestScale) {
    Fail(ErrorKind::kDamaged, "It holds a decimal of {} bytes with the scale {}, which is past the limit.",
         unscaled.size(), scale);
  }
  const bool negative = static_cast<int8_t>(unscaled.front()) < 0;
  std::vector<uint32_t> limbs{0};
  const auto multiply_and_add = [&](uint64_t factor, uint64_t carry) {
    for (uint32_t& limb : limbs) {
      carry += limb * factor;
      limb = carry % kLimb;
      carry /= kLimb;
    }
    if (carry > 0) limbs.push_back(carry);
  };
  for (const char byte : unscaled) multiply_and_add(256, static_cast<uint8_t>(negative ? ~byte : byte));
  if (negative) multiply_and_add(1, 1);
  std::string text = std::to_string(limbs.back());
  for (size_t i = limbs.size() - 1; i-- > 0;) text += std::format("{:09}", limbs[i]);
  if (scale > 0) {
    text.insert(0, std::max<ptrdiff_t>(scale + 1 - std::ssize(text), 0), '0');
    text.insert(text.size() - scale, ".");
  } else if (text != "0") {
    text.append(-scale, '0');
  }
  return negative ? "-" + text : text;
}

}  // namespace forebay
