#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "change/value.h"

// The types of Kafka Connect and Debezium, which annotate plain JSON and Avro types.
namespace forebay::formats {

// For a decimal that declares no limits. Its column widens if a value needs more.
inline const Type kAnyDecimal{.kind = Kind::kDecimal, .precision = kMaxDecimal128Digits, .scale = 9};

// For a `type` in JSON or a `connect.type` in Avro, such as "int16". Nothing for array, map, struct or an unknown name.
std::optional<Type> PlainConnectType(std::string_view name);

// A type that gives a plain one a meaning, such as a count of days.
class SemanticType final {
 public:
  using Parameters = std::map<std::string, std::string, std::less<>>;

  // From `name` and `parameters` in JSON, or `connect.name` and `connect.parameters` in Avro. Gives nothing if the
  // value is best left as it is: the name is unknown, has no better type (Year, Json), or does not go with `plain`.
  static std::optional<SemanticType> Find(std::string_view name, Kind plain, const Parameters& parameters);

  [[nodiscard]] const Type& type() const { return type_; }

  // Converts what was decoded by the plain type alone, with bytes as kBinary, and keeps its name and `type`. NULL and
  // a value that is not what it should be stay as they are, so a result need not fit type(). Infinite dates and times
  // become the extremes of type(). Throws kDamaged for a decimal that is past the limits of DecimalText.
  [[nodiscard]] Value Read(const Value& plain, Arena& arena) const;

 private:
  enum class Encoding : uint8_t { kUnscaled, kScaleAndUnscaled, kDays, kMillis, kMicros, kNanos, kText };

  SemanticType(Encoding encoding, Type type, int scale = 0)
      : encoding_(encoding), type_(std::move(type)), scale_(scale) {}

  [[nodiscard]] std::optional<Value> ReadCount(int64_t count, Arena& arena) const;
  [[nodiscard]] std::optional<Value> Decode(const Value& plain, Arena& arena) const;

  Encoding encoding_;
  Type type_;
  int scale_;  // Of kUnscaled. Unlike a Type's, it can be negative.
};

}  // namespace forebay::formats
