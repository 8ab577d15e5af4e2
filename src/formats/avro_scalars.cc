#include "formats/avro_scalars.h"

#include <array>
#include <cmath>
#include <utility>

namespace forebay::formats::avro {
namespace {

struct Meaning {
  std::string_view base;
  std::string_view logical;
  Op op;
  Kind kind;
};

constexpr auto kMeanings = std::to_array<Meaning>({
    {"null", "", Op::kNull, Kind::kUnknown},
    {"boolean", "", Op::kBool, Kind::kBool},
    {"int", "", Op::kInteger, Kind::kInt32},
    {"long", "", Op::kInteger, Kind::kInt64},
    {"float", "", Op::kFloat, Kind::kFloat32},
    {"double", "", Op::kDouble, Kind::kFloat64},
    {"string", "", Op::kString, Kind::kText},
    {"bytes", "", Op::kBytes, Kind::kBinary},
    {"string", "uuid", Op::kUuidText, Kind::kUuid},
    {"int", "date", Op::kInteger, Kind::kDate},
    {"int", "time-millis", Op::kMillis, Kind::kTime},
    {"long", "time-micros", Op::kInteger, Kind::kTime},
    {"long", "timestamp-millis", Op::kMillis, Kind::kTimestampTz},
    {"long", "timestamp-micros", Op::kInteger, Kind::kTimestampTz},
    {"long", "timestamp-nanos", Op::kInteger, Kind::kTimestampNs},
    {"long", "local-timestamp-millis", Op::kMillis, Kind::kTimestamp},
    {"long", "local-timestamp-micros", Op::kInteger, Kind::kTimestamp},
    {"long", "local-timestamp-nanos", Op::kInteger, Kind::kTimestampNs},
});

std::optional<Scalar> Find(std::string_view base, std::string_view logical) {
  for (const Meaning& meaning : kMeanings) {
    if (meaning.base == base && meaning.logical == logical) return Scalar{meaning.op, {meaning.kind}};
  }
  return std::nullopt;
}

// Nothing unless it is a valid decimal of at most so many digits.
std::optional<Scalar> DecimalOf(const Json& schema, double most_digits) {
  if (TextAttribute(schema, "logicalType") != "decimal") return std::nullopt;
  const int precision = CountAttribute(schema, "precision").value_or(0);
  const std::optional<int> scale = schema.contains("scale") ? CountAttribute(schema, "scale") : 0;
  if (precision == 0 || precision > most_digits || !scale || *scale > precision) return std::nullopt;
  const Type type = precision > kMaxDecimalDigits ? Type{Kind::kText} : Type{Kind::kDecimal, precision, *scale};
  return Scalar{Op::kDecimal, type, *scale};
}

}  // namespace

std::optional<Scalar> PrimitiveOf(std::string_view base, const Json& schema) {
  const std::string_view logical = TextAttribute(schema, "logicalType");
  if (base == "bytes") {
    if (auto decimal = DecimalOf(schema, HUGE_VAL)) return decimal;
    if (logical == "big-decimal") return Scalar{Op::kBigDecimal, {Kind::kDecimal, kMaxDecimal128Digits, 9}};
  }
  if (base == "int" && logical.empty()) {
    const auto narrow = PlainConnectType(TextAttribute(schema, "connect.type"));
    if (narrow && (narrow->kind == Kind::kInt8 || narrow->kind == Kind::kInt16)) return Scalar{Op::kInteger, *narrow};
  }
  return Find(base, logical).or_else([&] { return Find(base, ""); });
}

Scalar FixedOf(int size, const Json& schema) {
  const std::string_view logical = TextAttribute(schema, "logicalType");
  if (logical == "uuid" && size == 16) return {Op::kBytes, {Kind::kUuid}};
  if (logical == "duration" && size == 12) {
    const Type count{Kind::kInt64};
    return {Op::kDuration,
            {.kind = Kind::kStruct, .children = {count, count, count}, .names = {"months", "days", "milliseconds"}}};
  }
  return DecimalOf(schema, ((8.0 * size) - 1) * std::log10(2.0)).value_or(Scalar{Op::kBytes, {Kind::kBinary}});
}

std::optional<SemanticType> SemanticOf(Kind plain, const Json& schema) {
  const std::string_view name = TextAttribute(schema, "connect.name");
  if (name.empty()) return std::nullopt;
  SemanticType::Parameters parameters;
  if (const auto given = schema.find("connect.parameters"); given != schema.end() && given->is_object()) {
    for (const auto& [key, value] : given->items()) {
      if (value.is_string()) parameters[key] = value;
    }
  }
  return SemanticType::Find(name, plain, parameters);
}

std::string_view TextAttribute(const Json& schema, std::string_view name) {
  const auto found = schema.find(name);
  return found != schema.end() && found->is_string() ? found->get_ref<const std::string&>() : std::string_view();
}

std::optional<int> CountAttribute(const Json& schema, std::string_view name) {
  const auto found = schema.find(name);
  if (found == schema.end() || !found->is_number_unsigned() || !std::in_range<int>(found->get<uint64_t>())) {
    return std::nullopt;
  }
  return found->get<int>();
}

}  // namespace forebay::formats::avro
