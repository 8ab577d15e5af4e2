#include "formats/number_conversion.h"

#include <charconv>
#include <cmath>
#include <format>
#include <limits>

#include "base/text.h"
#include "change/decimal.h"

namespace forebay::formats {
namespace {

constexpr size_t kMostFloatDigits = 800;  // No float64 takes more to write out in full.

bool IsDigit(char c) { return c >= '0' && c <= '9'; }

// Takes "+1", "007", ".5" and "5." to what JSON allows.
std::string_view Regularize(std::string_view text, Arena& arena) {
  text = Trim(text);
  if (Digits::Parse(text) || !std::ranges::any_of(text.substr(0, 3), IsDigit)) return text;
  std::string number = text.starts_with('-') ? "-" : "";
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  while (text.size() > 1 && text[0] == '0' && IsDigit(text[1])) text.remove_prefix(1);
  if (text.starts_with('.')) {
    number += '0';
  } else if (!IsDigit(text.front())) {
    return {};
  } else if (text.find('.') == text.size() - 1) {
    text.remove_suffix(1);
  }
  return arena.Keep(number.append(text));
}

template <typename T>
std::string_view Write(T number, Arena& arena) {
  const std::span<char> room = arena.Chars(32);
  return {room.data(), std::to_chars(room.data(), room.data() + room.size(), number).ptr};
}

// As JSON writes it, if it is a number at all.
std::string_view NumberText(const Value& value, Arena& arena) {
  switch (value.kind) {
    case Kind::kBool:
    case Kind::kInt64:
      return Write(value.integer, arena);
    case Kind::kFloat64:
      if (value.type != nullptr && value.type->kind == Kind::kFloat32) {
        return Write(static_cast<float>(value.real), arena);
      }
      return Write(value.real, arena);
    case Kind::kDecimal:
      return value.text();
    case Kind::kText:
      return Regularize(value.text(), arena);
    default:
      return {};
  }
}

std::string SignificantDigits(std::string_view number) {
  std::string digits;
  for (const char c : number.substr(0, number.find_first_of("eE"))) {
    if (IsDigit(c) && (c != '0' || !digits.empty())) digits.push_back(c);
  }
  return digits.erase(digits.find_last_not_of('0') + 1);
}

template <typename T>
std::optional<T> ParseFloat(std::string_view text) {
  T real = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), real);
  return error == std::errc() && end == text.end() ? std::optional(real) : std::nullopt;
}

template <typename T>
std::optional<Value> ParseFloatExactly(std::string_view text) {
  const std::optional<T> real = ParseFloat<T>(text);
  if (!real) return std::nullopt;
  if (!std::isfinite(*real) || *real == 0) return Value::Real(*real);
  const auto digits = Digits::Parse(text);
  if (!digits || digits->significant() > kMostFloatDigits) return std::nullopt;
  const size_t count = digits->significant();
  const bool same = (count <= std::numeric_limits<T>::digits10 && std::isnormal(*real)) ||
                    SignificantDigits(text) == SignificantDigits(std::format("{}", *real)) ||
                    SignificantDigits(text) == SignificantDigits(std::format("{:.{}e}", *real, count - 1));
  return same ? std::optional(Value::Real(*real)) : std::nullopt;
}

}  // namespace

std::optional<__int128> ToScaled(const Value& value, int scale, Arena& arena) {
  if (scale == 0 && value.kind == Kind::kInt64) return value.integer;
  const auto digits = Digits::Parse(NumberText(value, arena));
  if (!digits) return std::nullopt;
  const auto scaled = digits->Scaled({.kind = Kind::kDecimal, .precision = kMaxDecimal128Digits, .scale = scale});
  if (!scaled) return std::nullopt;
  const auto words = scaled->little_endian_array();
  return static_cast<__int128>((static_cast<unsigned __int128>(words[1]) << 64) | words[0]);
}

std::optional<Value> ToFloat(const Value& value, Kind kind, Arena& arena) {
  if (value.kind == Kind::kFloat64 && (kind == Kind::kFloat64 || static_cast<float>(value.real) == value.real)) {
    return Value::Real(value.real);
  }
  const std::string_view text = NumberText(value, arena);
  return kind == Kind::kFloat32 ? ParseFloatExactly<float>(text) : ParseFloatExactly<double>(text);
}

std::optional<Value> ToNearestFloat(const Value& value, Kind kind, Arena& arena) {
  if (value.kind == Kind::kFloat64 && kind == Kind::kFloat64) return Value::Real(value.real);
  const std::string_view text = NumberText(value, arena);
  return kind == Kind::kFloat32 ? ParseFloat<float>(text).transform(Value::Real)
                                : ParseFloat<double>(text).transform(Value::Real);
}

std::optional<Value> ToDecimal(const Value& value, const Type& type, Arena& arena) {
  const std::string_view text = NumberText(value, arena);
  const auto digits = Digits::Parse(text);
  if (!digits || digits->after() > type.scale || digits->before() > type.precision - type.scale) return std::nullopt;
  return Value::Text(text, Kind::kDecimal);
}

}  // namespace forebay::formats
