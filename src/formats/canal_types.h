#pragma once

#include <map>
#include <utility>

#include "change/value.h"

// Canal writes every value as text, and names the columns' types beside them.
namespace forebay::formats {

class CanalTypes final {
 public:
  // From a column's entry in `mysqlType`, or failing that in `sqlType`. Either may be null, and the result is if they
  // say nothing. It is valid while this object lives.
  const Type* Find(const Value* mysql_type, const Value* sql_type);

 private:
  const Type* FindDecimal(std::string_view arguments);

  std::map<std::pair<int, int>, Type> decimals_;
};

// A value that the type cannot stand for, such as the date 0000-00-00, stays as it is.
Value ReadCanalValue(const Value& text, const Type& type, Arena& arena);

}  // namespace forebay::formats
