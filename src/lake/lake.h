#pragma once

#include <cstddef>
#include <mutex>
#include <string>

#include "base/storage.h"
#include "base/waiting.h"
#include "catalog/catalog.h"
#include "lake/fresh_files.h"

namespace forebay::lake {

// What all parts of one lake share. Thread-safe.
struct Lake {
  catalog::Catalog& catalog;
  Storage& storage;
  // The size of a full batch. Every other size in the lake is a fraction or a multiple of it.
  size_t batch_bytes;
  // Raised after a table has changed.
  Signal changed;
  // Held by whoever replaces or deletes runs, and by whoever needs a list of runs to stay valid.
  std::mutex rewriting;
  FreshFiles fresh;

  // Files are kept under the lake's id, so that a new catalog never takes an older one's files for orphans.
  [[nodiscard]] const std::string& folder() const { return catalog.lake_id(); }
};

}  // namespace forebay::lake
