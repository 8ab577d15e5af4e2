#pragma once

#include <cstdint>
#include <vector>

#include "change/schema.h"
#include "postgres/connection.h"

namespace forebay::postgres {

// How PostgreSQL writes a value.
enum class Wire : uint8_t {
  kBool,
  kInt2,
  kInt4,
  kInt8,
  kOid,
  kFloat4,
  kFloat8,
  kNumeric,
  kMoney,
  kDate,
  kTime,
  kTimestamp,
  kUuid,
  kBytea,
  kText,     // Its binary form is its text.
  kJsonb,    // Its binary form is a version byte and its text.
  kPrinted,  // We know only its text.
};

// A column's type, seen through its domains.
struct SourceType {
  Oid oid = 0;  // Of the elements, for an array.
  int32_t modifier = -1;
  bool is_enum = false;
  bool is_array = false;
  char delimiter = ',';
  int money_scale = 2;
};

// One way to hold a PostgreSQL type.
struct Form {
  Wire wire = Wire::kPrinted;  // Of the elements, for a list.
  Type type;
  bool infinities = false;  // The type's two extremes stand for -infinity and infinity, and not for themselves.
  char delimiter = ',';

  [[nodiscard]] const Type& scalar() const { return type.kind == Kind::kList ? type.children.front() : type; }
};

// The forms that a column may take, best first. A value that does not fit moves the column on. The last holds anything.
std::vector<Form> FormsOf(const SourceType& type, bool in_key);

}  // namespace forebay::postgres
