#pragma once

#include <string_view>

#include "change/column_builder.h"
#include "postgres/forms.h"

// The two decoders give the same result for the same value. Each returns false if the value does not fit the form,
// and the builder is then of no further use. They throw kDamaged on bytes that PostgreSQL never sends.
namespace forebay::postgres {

// As the type's output function writes it, under a Connection's settings. The stream sends these.
[[nodiscard]] bool AppendText(const Form& form, std::string_view text, ColumnBuilder& out);

// As the type's send function writes it. Not for Wire::kPrinted.
[[nodiscard]] bool AppendBinary(const Form& form, std::string_view bytes, ColumnBuilder& out);

}  // namespace forebay::postgres
