#pragma once

#include <functional>
#include <string_view>

#include "lake/scan.h"

namespace forebay::lake {

// Writes the scan's rows as one Parquet file, with the columns and names that users know.
void ExportParquet(Scan& scan, const std::function<void(std::string_view)>& sink);

}  // namespace forebay::lake
