#pragma once

#include <optional>
#include <string_view>

#include "base/json.h"
#include "formats/avro_plan.h"

namespace forebay::formats::avro {

// What a primitive or a fixed means, once its annotations are taken into account.
struct Scalar {
  Op op = Op::kNull;
  Type type;
  int scale = 0;
};

// Nothing if `base` is not the name of a primitive type.
std::optional<Scalar> PrimitiveOf(std::string_view base, const Json& schema);
Scalar FixedOf(int size, const Json& schema);
// What Kafka Connect's annotations make of a schema whose plain type is of this kind.
std::optional<SemanticType> SemanticOf(Kind plain, const Json& schema);

// Empty unless `schema` is an object with such an attribute, and that is a string.
std::string_view TextAttribute(const Json& schema, std::string_view name);
// Nothing unless it is a whole number from 0 to the largest int.
std::optional<int> CountAttribute(const Json& schema, std::string_view name);

}  // namespace forebay::formats::avro
