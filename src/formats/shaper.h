#pragma once

#include <functional>

#include "change/value.h"
#include "formats/table_options.h"

namespace forebay::formats {

// The field at a path, or null. A name may itself hold dots.
const Value* Locate(const Value& row, std::string_view path);

// Gives the rows that a message's row becomes, each as its fields.
void ShapeRow(const Shape& shape, const Value& row, Arena& arena,
              const std::function<void(std::span<const Value>)>& emit);

std::string_view Renamed(const Shape& shape, std::string_view name);

}  // namespace forebay::formats
