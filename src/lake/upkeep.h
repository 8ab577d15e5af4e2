#pragma once

#include <cstdint>

#include "catalog/records.h"
#include "lake/lake.h"

namespace forebay::lake {

// Merges the generation's small commits: into a file once they add up to one, and otherwise, when they are many, into
// one entry of the catalog. Every change is kept.
void MergeSmallCommits(Lake& lake, GenerationId generation);

// Deletes generations that were replaced over ten days before `now`, those that nobody ever saw, and files that have
// been out of the catalog for longer than a reader could need them.
void Expire(Lake& lake, int64_t now);

// Deletes the runs, up to `through`, in which every row is older than its table keeps rows.
void ExpireRows(Lake& lake, GenerationId generation, Version through, int64_t now);

// Deletes the files of commits that never landed. Only for a time when nothing can be staged.
void RemoveOrphans(Lake& lake);

// Its tables keep their rows. Copies that it had not finished are given up.
void RemoveSource(Lake& lake, const std::string& name);

// Throws if a source feeds the table.
void DropTable(Lake& lake, const TableName& name);

}  // namespace forebay::lake
