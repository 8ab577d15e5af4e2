#pragma once

#include <string_view>
#include <vector>

#include "change/schema.h"

namespace forebay {

// Reads columns as ClickHouse declares them, such as "id Int64, `a b` Array(String)". They get no ids. Throws kInvalid
// with the place and the types that there are.
std::vector<Column> ParseColumns(std::string_view text);

}  // namespace forebay
