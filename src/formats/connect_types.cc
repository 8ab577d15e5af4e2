#include "formats/connect_types.h"

#include <array>
#include <charconv>
#include <chrono>
#include <climits>
#include <format>

#include "change/decimal.h"
#include "change/time_range.h"
#include "formats/conversion.h"

namespace forebay::formats {
namespace {

// What Debezium writes for PostgreSQL's infinity, and for minus infinity. A count of any unit is at or past these.
constexpr int64_t kInfiniteCount = 9'223'372'036'825'200'000;
constexpr int64_t kMinusInfiniteCount = -9'223'372'036'832'400'000;
constexpr auto kInfiniteDays = std::to_array<int64_t>({2'146'033'979, -2'147'472'692});  // By its version.
constexpr int64_t kMinusInfiniteDays = -2'147'472'691;
constexpr auto kInfiniteTexts =
    std::to_array<std::string_view>({"infinity", "+5877611-06-21Z", "+292278994-08-16T23:00:00Z"});
constexpr auto kMinusInfiniteTexts =
    std::to_array<std::string_view>({"-infinity", "-5877611-06-22Z", "-292275055-05-16T23:00:00Z"});

std::optional<int> IntegerParameter(const SemanticType::Parameters& parameters, std::string_view name) {
  const auto found = parameters.find(name);
  if (found == parameters.end()) return std::nullopt;
  const std::string_view text = found->second;
  int16_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional<int>(number) : std::nullopt;
}

Type DecimalType(std::optional<int> precision, int scale) {
  const int after = std::max(scale, 0);
  const int digits = std::max(precision ? *precision - scale + after : kMaxDecimal128Digits, std::max(after, 1));
  if (digits > kMaxDecimalDigits) return {Kind::kText};
  return {.kind = Kind::kDecimal, .precision = digits, .scale = after};
}

Value Extreme(Kind kind, bool last) {
  return Value::Integer(last ? TimeRange::Of(kind).last : TimeRange::Of(kind).first, kind);
}

std::optional<Value> ReadUnscaled(const Value& bytes, int scale, Arena& arena) {
  if (bytes.kind != Kind::kBinary) return std::nullopt;
  return Value::Text(arena.Keep(DecimalText(bytes.text(), scale)), Kind::kDecimal);
}

}  // namespace

std::optional<Type> PlainConnectType(std::string_view name) {
  static const std::map<std::string_view, Kind> kKinds = {
      {"boolean", Kind::kBool},    {"int8", Kind::kInt8},     {"int16", Kind::kInt16},     {"int32", Kind::kInt32},
      {"int64", Kind::kInt64},     {"float", Kind::kFloat32}, {"float32", Kind::kFloat32}, {"double", Kind::kFloat64},
      {"float64", Kind::kFloat64}, {"string", Kind::kText},   {"bytes", Kind::kBinary}};
  const auto found = kKinds.find(name);
  if (found == kKinds.end()) return std::nullopt;
  return Type{.kind = found->second, .large = found->second == Kind::kInt64};
}

std::optional<SemanticType> SemanticType::Find(std::string_view name, Kind plain, const Parameters& parameters) {
  struct Known {
    std::string_view name;
    Kind plain;
    Encoding encoding;
    Kind kind;
  };
  using enum Kind;
  static constexpr auto kKnown = std::to_array<Known>({
      {"org.apache.kafka.connect.data.Decimal", kBinary, Encoding::kUnscaled, kDecimal},
      {"org.apache.kafka.connect.data.Date", kInt32, Encoding::kDays, kDate},
      {"org.apache.kafka.connect.data.Time", kInt32, Encoding::kMillis, kTime},
      {"org.apache.kafka.connect.data.Timestamp", kInt64, Encoding::kMillis, kTimestampTz},
      {"io.debezium.data.VariableScaleDecimal", kStruct, Encoding::kScaleAndUnscaled, kDecimal},
      {"io.debezium.data.Uuid", kText, Encoding::kText, kUuid},
      {"io.debezium.time.Date", kInt32, Encoding::kDays, kDate},
      {"io.debezium.time.Time", kInt32, Encoding::kMillis, kTime},
      {"io.debezium.time.MicroTime", kInt64, Encoding::kMicros, kTime},
      {"io.debezium.time.NanoTime", kInt64, Encoding::kNanos, kTime},
      {"io.debezium.time.Timestamp", kInt64, Encoding::kMillis, kTimestamp},
      {"io.debezium.time.MicroTimestamp", kInt64, Encoding::kMicros, kTimestamp},
      {"io.debezium.time.NanoTimestamp", kInt64, Encoding::kNanos, kTimestampNs},
      {"io.debezium.time.ZonedTimestamp", kText, Encoding::kText, kTimestampTz},
      {"io.debezium.time.IsoDate", kText, Encoding::kText, kDate},
      {"io.debezium.time.IsoTime", kText, Encoding::kText, kTime},
      {"io.debezium.time.IsoTimestamp", kText, Encoding::kText, kTimestamp},
  });
  const auto* known = std::ranges::find(kKnown, name, &Known::name);
  if (known == kKnown.end() || known->plain != plain) return std::nullopt;
  if (known->encoding == Encoding::kScaleAndUnscaled) return SemanticType(known->encoding, kAnyDecimal);
  if (known->encoding != Encoding::kUnscaled) return SemanticType(known->encoding, {known->kind});
  const auto scale = IntegerParameter(parameters, "scale");
  if (!scale) return std::nullopt;
  return SemanticType(known->encoding, DecimalType(IntegerParameter(parameters, "connect.decimal.precision"), *scale),
                      *scale);
}

Value SemanticType::Read(const Value& plain, Arena& arena) const {
  Value value = Decode(plain, arena).value_or(plain).Named(plain.name);
  value.type = plain.type;
  return value;
}

std::optional<Value> SemanticType::Decode(const Value& plain, Arena& arena) const {
  switch (encoding_) {
    case Encoding::kUnscaled:
      return ReadUnscaled(plain, scale_, arena);
    case Encoding::kScaleAndUnscaled: {
      const Value* scale = plain.Find("scale");
      const Value* unscaled = plain.Find("value");
      if (scale == nullptr || unscaled == nullptr || scale->kind != Kind::kInt64) return std::nullopt;
      return ReadUnscaled(*unscaled, static_cast<int>(std::clamp<int64_t>(scale->integer, INT_MIN, INT_MAX)), arena);
    }
    case Encoding::kText:
      if (plain.kind != Kind::kText) return std::nullopt;
      if (type_.kind != Kind::kUuid) {
        if (std::ranges::contains(kInfiniteTexts, plain.text())) return Extreme(type_.kind, true);
        if (std::ranges::contains(kMinusInfiniteTexts, plain.text())) return Extreme(type_.kind, false);
      }
      return Convert(plain, type_, arena);
    default:
      return plain.kind == Kind::kInt64 ? ReadCount(plain.integer, arena) : std::nullopt;
  }
}

std::optional<Value> SemanticType::ReadCount(int64_t count, Arena& arena) const {
  const bool days = encoding_ == Encoding::kDays;
  if (days ? std::ranges::contains(kInfiniteDays, count) : count >= kInfiniteCount) return Extreme(type_.kind, true);
  if (days ? count == kMinusInfiniteDays : count <= kMinusInfiniteCount) return Extreme(type_.kind, false);
  if (encoding_ == Encoding::kMillis && __builtin_mul_overflow(count, 1000, &count)) return std::nullopt;
  if (encoding_ == Encoding::kNanos && type_.kind == Kind::kTime) {
    if (count % 1000 != 0) return Value::Text(arena.Keep(std::format("{:%T}", std::chrono::nanoseconds(count))));
    count /= 1000;
  }
  return Value::Integer(count, type_.kind);
}

}  // namespace forebay::formats
