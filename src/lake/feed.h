#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "catalog/records.h"
#include "change/batch.h"
#include "lake/lake.h"
#include "lake/run_reader.h"

namespace forebay::lake {

// How far a follower has read one generation. A new generation is a reset: it is read from an empty cursor.
struct FeedCursor {
  Version copied{};
  Version changes{};
};

// The next part of a generation's feed: one run of copied rows, or changes with whole rows. A follower that keeps the
// highest version of each key has the table, in whatever order and however often it applies the pages.
class FeedPage final {
 public:
  // A page holds about one batch at most, and stops before changes that are not resolved yet.
  FeedPage(Lake& lake, catalog::Transaction& transaction, GenerationId generation,
           const std::shared_ptr<const Schema>& schema, FeedCursor from);

  [[nodiscard]] bool empty() const { return runs_.empty(); }
  [[nodiscard]] int64_t copied_rows() const { return next_.copied > from_.copied ? runs_.front().run().rows : 0; }
  [[nodiscard]] FeedCursor next() const { return next_; }
  // The lowest version that remained after this page when it was made, if any did.
  [[nodiscard]] std::optional<Version> remaining() const { return remaining_; }

  // If the page is a file of copied rows, its Parquet bytes as they are stored. Otherwise null.
  Bytes ReadCopiedFile();
  // As changes, with versions for ordinals. They come in one batch, unless the schema has since grown much wider.
  void ReadChanges(const std::function<void(const Batch&)>& take);

 private:
  size_t batch_bytes_;
  std::shared_ptr<const Schema> schema_;
  FeedCursor from_;
  FeedCursor next_;
  std::optional<Version> remaining_;
  std::vector<RunReader> runs_;
};

}  // namespace forebay::lake
