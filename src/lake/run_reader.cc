#include "lake/run_reader.h"

#include <arrow/array.h>
#include <arrow/array/util.h>
#include <arrow/io/interfaces.h>
#include <arrow/io/memory.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>

#include <utility>

#include "base/arrow_status.h"
#include "base/error.h"
#include "base/hash.h"
#include "change/conform.h"
#include "change/typing.h"
#include "lake/parquet_file.h"

namespace forebay::lake {

RunReader::RunReader(Lake& lake, std::shared_ptr<const Schema> schema, catalog::Run run, Bytes data)
    : lake_(&lake), schema_(std::move(schema)), run_(std::move(run)), data_(std::move(data)) {}

RunReader::RunReader(Lake& lake, std::shared_ptr<const Schema> schema, const catalog::Run& run,
                     catalog::Transaction& transaction)
    : RunReader(lake, std::move(schema), run,
                run.file.empty() ? arrow::Buffer::FromString(transaction.RunData(run.id)) : nullptr) {}

ParquetFile& RunReader::File() {
  if (file_) return *file_;
  // Parquet's own checksums cover neither its page headers nor its footer.
  const auto file =
      verified_ ? lake_->storage.Open(run_.file) : std::make_shared<arrow::io::BufferReader>(ReadStoredBytes());
  file_ = std::make_shared<ParquetFile>(file, run_.file);
  verified_ = true;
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

const arrow::RecordBatch* RunReader::Decoded() {
  if (data_ && !decoded_) decoded_ = DecodeArrowStream(ReadStoredBytes());
  return decoded_.get();
}

// A column that was added later, or a field that copied rows do not store.
ArrayPtr RunReader::MakeMissingColumn(int group, int position) {
  const int64_t rows = Decoded() != nullptr ? run_.rows : File().RowsIn(group);
  if (position == FieldIndex(*schema_, ChangeField::kOp)) return OpArray(std::vector(rows, Op::kInsert));
  if (position == FieldIndex(*schema_, ChangeField::kOrdinal)) {
    return Int64Array(std::vector<int64_t>(rows, std::to_underlying(run_.base)));
  }
  return Unwrap(arrow::MakeArrayOfNull(arrow_schema_->field(position)->type(), rows));
}

ArrayPtr RunReader::ReadColumn(int group, int position) {
  if (!arrow_schema_) arrow_schema_ = ArrowSchema(*schema_, Layout::kChanges);
  const auto columns = static_cast<int>(schema_->columns.size());
  const int stored_fields = run_.kind == catalog::RunKind::kCopied ? 0 : static_cast<int>(ChangeColumns().size());
  const int stored_columns = StoredFields() - stored_fields;
  Ensure(stored_columns <= columns);
  if (position >= stored_columns && (position < columns || stored_fields == 0))
    return MakeMissingColumn(group, position);
  const int stored = position < columns ? position : position - columns + stored_columns;
  ArrayPtr column = ReadStored(group, stored);
  if (position < columns) return Conform(column, schema_->columns[position].type);
  return position == FieldIndex(*schema_, ChangeField::kOrdinal) ? ToVersions(column) : column;
}

int RunReader::StoredFields() { return Decoded() != nullptr ? decoded_->num_columns() : File().columns(); }

ArrayPtr RunReader::ReadStored(int group, int position) {
  return decoded_ ? decoded_->column(position) : File().ReadColumn(group, position);
}

ArrayPtr RunReader::ToVersions(const ArrayPtr& ordinals) const {
  const auto* first = ordinals->data()->GetValues<int64_t>(1);
  std::vector<int64_t> versions(first, first + ordinals->length());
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
  for (int position = 1; position < arrow_schema_->num_fields(); ++position)
    columns.push_back(ReadColumn(group, position));
  return arrow::RecordBatch::Make(arrow_schema_, rows, std::move(columns));
}

Batch RunReader::ReadAll() { return Conform(ReadAllAsWritten(), *schema_); }

Batch RunReader::ReadAllAsWritten() {
  const bool copied = run_.kind == catalog::RunKind::kCopied;
  Batch rows = copied ? nullptr : Decoded() != nullptr ? decoded_ : lake_->fresh.Take(run_.file);
  if (!rows) {
    std::vector<Batch> groups;
    for (int group = 0; std::cmp_less(group, FirstKeys().size()); ++group)
      groups.push_back(copied ? ReadGroup(group) : File().ReadGroup(group));
    Close();
    rows = Concatenate(groups);
  }
  const int ordinals =
      rows->num_columns() - static_cast<int>(ChangeColumns().size()) + std::to_underlying(ChangeField::kOrdinal);
  return copied ? rows : ReplaceColumn(rows, ordinals, ToVersions(rows->column(ordinals)));
}

size_t BytesUnder(const Schema& schema, const catalog::Run& run) {
  return std::max<size_t>(run.bytes, run.rows * LeastRowBytes(schema));
}

}  // namespace forebay::lake
