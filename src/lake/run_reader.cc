#include "lake/run_reader.h"

#include <arrow/array.h>
#include <arrow/array/util.h>
#include <arrow/io/interfaces.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>

#include <utility>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/hash.h"
#include "lake/parquet_file.h"

namespace forebay::lake {

RunReader::RunReader(Lake& lake, std::shared_ptr<const Schema> schema, catalog::Run run, Bytes data)
    : lake_(&lake), schema_(std::move(schema)), run_(std::move(run)), data_(std::move(data)) {}

RunReader::RunReader(Lake& lake, std::shared_ptr<const Schema> schema, const catalog::Run& run,
                     catalog::Transaction& transaction)
    : RunReader(lake, std::move(schema), run,
                run.file.empty() ? arrow::Buffer::FromString(transaction.RunData(run.id)) : nullptr) {}

ParquetFile& RunReader::File() {
  if (!file_) file_ = std::make_shared<ParquetFile>(lake_->storage.Open(run_.file), run_.file);
  return *file_;
}

const std::vector<std::string>& RunReader::FirstKeys() {
  if (first_keys_.empty()) first_keys_ = data_ ? std::vector{run_.min_key} : File().first_keys();
  return first_keys_;
}

Bytes RunReader::ReadStoredBytes() {
  Bytes bytes = data_;
  if (!bytes) {
    const auto file = lake_->storage.Open(run_.file);
    bytes = Unwrap(file->ReadAt(0, Unwrap(file->GetSize())));
  }
  if (Hash64(std::string_view(*bytes)) != run_.checksum) {
    Fail(ErrorKind::kDamaged, "{} has changed since it was written.",
         data_ ? "A commit in the catalog" : "The lake's file " + run_.file);
  }
  return bytes;
}

ArrayPtr RunReader::ReadStoredColumn(int group, int position) {
  if (!data_) return File().ReadColumn(group, position, arrow_schema_->field(position)->type());
  if (!decoded_) decoded_ = DecodeArrowStream(ReadStoredBytes());
  return decoded_->column(position);
}

ArrayPtr RunReader::FieldOfCopiedRows(int position, int64_t rows) const {
  if (position == FieldIndex(*schema_, ChangeField::kOp)) {
    return Unwrap(arrow::MakeArrayFromScalar(arrow::Int8Scalar(std::to_underlying(Op::kInsert)), rows));
  }
  if (position == FieldIndex(*schema_, ChangeField::kOrdinal)) {
    return Int64Array(std::vector<int64_t>(rows, std::to_underlying(run_.base)));
  }
  return Unwrap(arrow::MakeArrayOfNull(arrow_schema_->field(position)->type(), rows));
}

ArrayPtr RunReader::ReadColumn(int group, int position) {
  if (!arrow_schema_) arrow_schema_ = ArrowSchema(*schema_, Layout::kChanges);
  if (run_.kind == catalog::RunKind::kCopied && std::cmp_greater_equal(position, schema_->columns.size())) {
    return FieldOfCopiedRows(position, ReadStoredColumn(group, schema_->key.front())->length());
  }
  ArrayPtr column = ReadStoredColumn(group, position);
  if (position != FieldIndex(*schema_, ChangeField::kOrdinal)) return column;
  const auto* ordinals = column->data()->GetValues<int64_t>(1);
  std::vector<int64_t> versions(ordinals, ordinals + column->length());
  for (int64_t& version : versions) version += std::to_underlying(run_.base);
  return Int64Array(std::move(versions));
}

arrow::ArrayVector RunReader::ReadKeyColumns(int group) {
  arrow::ArrayVector columns;
  for (const int position : schema_->key) columns.push_back(ReadColumn(group, position));
  return columns;
}

Batch RunReader::ReadGroup(int group) {
  arrow::ArrayVector columns{ReadColumn(group, 0)};
  const int64_t rows = columns.front()->length();
  for (int position = 1; position < arrow_schema_->num_fields(); ++position) {
    const bool stored = run_.kind != catalog::RunKind::kCopied || std::cmp_less(position, schema_->columns.size());
    columns.push_back(stored ? ReadColumn(group, position) : FieldOfCopiedRows(position, rows));
  }
  return arrow::RecordBatch::Make(arrow_schema_, rows, std::move(columns));
}

Batch RunReader::ReadAll() {
  std::vector<Batch> groups;
  for (int group = 0; std::cmp_less(group, FirstKeys().size()); ++group) groups.push_back(ReadGroup(group));
  Close();
  return Concatenate(groups);
}

}  // namespace forebay::lake
