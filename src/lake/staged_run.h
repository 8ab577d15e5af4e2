#pragma once

#include <memory>

#include "catalog/records.h"
#include "change/batch.h"
#include "change/batch_ops.h"
#include "lake/lake.h"

namespace forebay::lake {

enum class Placement : uint8_t {
  kBySize,  // A small run stays in memory, and goes into the catalog with its commit.
  kFile,
};

// A run that is written and not yet in the catalog. If it is never offered to the catalog, its file is removed.
class StagedRun final {
 public:
  // Takes at least one row, in any order.
  StagedRun(Lake& lake, const Schema& schema, Batch batch, Placement placement = Placement::kBySize);

  // Its version range is that of the batch's ordinals.
  [[nodiscard]] const catalog::Run& run() const { return run_; }
  [[nodiscard]] const Bytes& data() const { return data_; }

  void MarkMerged();

  // Adds `base` to every ordinal; a copied run takes `base` as its place. From here on the file is kept, because a
  // transaction that seems to fail may still land.
  void AddTo(catalog::Transaction& transaction, GenerationId generation, Version base);

 private:
  struct RemoveFile {
    std::string path;
    void operator()(Storage* storage) const;
  };

  catalog::Run run_;
  Bytes data_;
  std::unique_ptr<Storage, RemoveFile> unless_offered_;
};

}  // namespace forebay::lake
