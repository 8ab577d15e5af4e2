#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "catalog/records.h"
#include "change/batch.h"
#include "change/batch_ops.h"
#include "lake/lake.h"

namespace forebay::lake {

class ParquetFile;

// Reads one run, wherever it is stored, as groups of changes whose ordinals are their versions. A copied row reads as
// an insert. Nothing is read before it is asked for. Not thread-safe.
class RunReader final {
 public:
  // `schema` may have grown since the run was written. `data` is the run's bytes if it has no file.
  RunReader(Lake& lake, std::shared_ptr<const Schema> schema, catalog::Run run, Bytes data);
  // Fetches those bytes, so that the reader stays valid if the run is replaced afterwards.
  RunReader(Lake& lake, std::shared_ptr<const Schema> schema, const catalog::Run& run,
            catalog::Transaction& transaction);

  [[nodiscard]] const catalog::Run& run() const { return run_; }

  // The key of each group's first row.
  const std::vector<std::string>& FirstKeys();
  ArrayPtr ReadColumn(int group, int position);
  arrow::ArrayVector ReadKeyColumns(int group);
  Batch ReadGroup(int group);
  Batch ReadAll();
  // Changes under the schema that they were written with, which may take far less memory. See Conform.
  Batch ReadAllAsWritten();

  // The Parquet file or Arrow stream as it is stored, checked against the catalog's checksum.
  Bytes ReadStoredBytes();

  // Lets go of the file. It is opened again when needed.
  void Close() { file_.reset(); }

 private:
  ParquetFile& File();
  // The rows, if they are in memory.
  const arrow::RecordBatch* Decoded();
  int StoredFields();
  ArrayPtr ReadStored(int group, int position);
  ArrayPtr ToVersions(const ArrayPtr& ordinals) const;
  ArrayPtr MakeMissingColumn(int group, int position);

  Lake* lake_;
  std::shared_ptr<const Schema> schema_;
  catalog::Run run_;
  Bytes data_;
  std::shared_ptr<arrow::Schema> arrow_schema_;
  Batch decoded_;
  std::shared_ptr<ParquetFile> file_;
  bool verified_ = false;
  std::vector<std::string> first_keys_;
};

// What a run takes in memory under a schema that may have grown.
size_t BytesUnder(const Schema& schema, const catalog::Run& run);

}  // namespace forebay::lake
