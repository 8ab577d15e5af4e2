#pragma once

#include "change/value.h"

namespace forebay::formats {

// Whether this is what Debezium writes, by default, for a value that the source did not send, such as one that
// PostgreSQL keeps in TOAST and an UPDATE left alone.
bool IsPlaceholder(const Value& value);

}  // namespace forebay::formats
