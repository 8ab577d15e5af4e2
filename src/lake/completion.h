#pragma once

#include <cstddef>
#include <span>

#include "change/batch.h"
#include "lake/run_reader.h"

// What the resolver does to a batch of changes. Each takes them sorted by key, with the runs that came before them,
// oldest first, and keeps their order.
namespace forebay::lake {

// Fills in the columns that were not sent. Returns null if the values filled in would pass `max_bytes`.
Batch CompleteRows(const Schema& schema, const Batch& changes, std::span<RunReader* const> earlier, size_t max_bytes);

// Turns each kDeleteMatch into the delete of one current row.
Batch PickDeletedRows(const Schema& schema, const Batch& changes, std::span<RunReader* const> earlier);

}  // namespace forebay::lake
