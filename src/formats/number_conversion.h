#pragma once

#include <optional>

#include "change/value.h"

// Each of these reads a number, a boolean or a number in text, and gives nothing if a digit would be lost.
namespace forebay::formats {

// The number times 10^scale, if that is whole and has at most 38 digits.
std::optional<__int128> ToScaled(const Value& value, int scale, Arena& arena);

// For kFloat32 or kFloat64. The nearest float will do if it rounds back to the digits that were given, as 0.1 does.
std::optional<Value> ToFloat(const Value& value, Kind kind, Arena& arena);

// For a number that is known to have been such a float before it was written out, whatever digits that gave.
std::optional<Value> ToNearestFloat(const Value& value, Kind kind, Arena& arena);

std::optional<Value> ToDecimal(const Value& value, const Type& type, Arena& arena);

}  // namespace forebay::formats
