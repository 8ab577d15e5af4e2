#pragma once

#include <arrow/io/type_fwd.h>

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "change/batch.h"
#include "change/batch_ops.h"

namespace parquet::arrow {
class FileReader;
}

namespace forebay::lake {

// Takes rows that are sorted by key.
Bytes EncodeParquet(const Schema& schema, const Batch& batch);

// Reads what EncodeParquet wrote. Not thread-safe.
class ParquetFile final {
 public:
  // Any failure to read is thrown as kDamaged, with `name`.
  ParquetFile(std::shared_ptr<arrow::io::RandomAccessFile> file, std::string name);
  ~ParquetFile();

  // The key of each row group's first row.
  [[nodiscard]] const std::vector<std::string>& first_keys() const { return first_keys_; }

  [[nodiscard]] int columns() const;
  [[nodiscard]] int64_t RowsIn(int group) const;
  ArrayPtr ReadColumn(int group, int position);
  Batch ReadGroup(int group);

 private:
  template <typename Read>
  auto Reading(Read read);

  std::string name_;
  std::unique_ptr<parquet::arrow::FileReader> reader_;
  std::vector<std::string> first_keys_;
};

}  // namespace forebay::lake
