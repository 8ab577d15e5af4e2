#pragma once

#include <string_view>

#include "formats/avro_plan.h"

namespace forebay::formats::avro {

// Reads one datum in the binary encoding, which must fill `body`. The value points into all three arguments. Throws
// kDamaged.
Value ReadDatum(const Plan& plan, std::string_view body, Arena& arena);

}  // namespace forebay::formats::avro
