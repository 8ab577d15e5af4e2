#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "catalog/records.h"
#include "change/batch.h"
#include "lake/lake.h"
#include "lake/run_reader.h"

namespace forebay::lake {

// Reads a table as of one commit by merging its runs. It holds a few batches, whatever the size of the table and
// however many runs overlap.
class Scan final {
 public:
  // Throws kNotFound if the table has no whole copy.
  Scan(Lake& lake, const TableName& table, const std::stop_token& stop);

  [[nodiscard]] const Schema& schema() const { return *schema_; }

  // The next current rows, in key order or else as they were appended, each as the change that last wrote it. Null at
  // the end.
  Batch Next();

 private:
  struct Group {
    std::string low;
    std::string high;  // Inclusive.
    size_t run;
    int number;
  };

  [[nodiscard]] Batch NewestOfEachKey(const std::vector<Batch>& batches) const;

  size_t window_bytes_;
  std::shared_ptr<const Schema> schema_;
  std::vector<RunReader> runs_;
  std::vector<Group> groups_;  // Those that reach `from_`, by their lowest key. With no key, the last first.
  std::string from_;
};

}  // namespace forebay::lake
