#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace forebay {

enum class Kind : uint8_t {
  kBool,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kFloat32,
  kFloat64,
  kDecimal,
  kDate,         // Days since 1970, from 1900 to 2299.
  kTime,         // Microseconds since midnight, below 24 hours.
  kTimestamp,    // Microseconds since 1970 on a wall clock, in the years 1 to 9999.
  kTimestampTz,  // The same, in UTC.
  kUuid,
  kText,
  kBinary,
  kList,
};

inline constexpr int kMaxDecimal128Digits = 38;
inline constexpr int kMaxDecimalDigits = 76;

struct Type {
  Kind kind = Kind::kText;
  int precision = 0;  // Of a decimal.
  int scale = 0;
  std::vector<Type> children;  // A list's element, which may always be NULL.

  static Type ListOf(const Type& element) { return {.kind = Kind::kList, .children = {element}}; }
  // For people, such as "list of decimal(12, 2)".
  [[nodiscard]] std::string ToString() const;
  // The bytes that a value takes while it is built, or 0 if they vary.
  [[nodiscard]] int width() const;
};

struct Column {
  int id = 0;  // Stable: files and ClickHouse know a column by this alone.
  std::string name;
  Type type;
  bool nullable = true;
  bool hidden = false;  // Added by Forebay, and not shown to users.

  [[nodiscard]] std::string stored_name() const { return "c" + std::to_string(id); }
};

struct Schema {
  std::vector<Column> columns;
  std::vector<int> key;  // Positions in `columns`. Key columns are never NULL and never lists.

  [[nodiscard]] std::string Serialize() const;
  static Schema Deserialize(std::string_view text);
};

}  // namespace forebay
