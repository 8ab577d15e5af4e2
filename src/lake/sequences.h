#pragma once

#include <span>

#include "lake/run_reader.h"

namespace forebay::lake {

// The resolver's first step, for a schema with sequences: values that come late are turned into absent ones. A delete
// that comes late changes nothing, and neither does a change that is older than the delete before it. A change with a
// sequence number names that column as absent, and absent ids are in the columns' order. Takes what CompleteRows takes.
Batch ApplySequences(const Schema& schema, const Batch& changes, std::span<RunReader* const> earlier);

}  // namespace forebay::lake
