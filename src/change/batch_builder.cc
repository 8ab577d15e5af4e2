#include "change/batch_builder.h"

#include <arrow/array/data.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <utility>

#include "base/error.h"

namespace forebay {

BatchBuilder::BatchBuilder(const Schema& schema, Layout layout)
    : schema_(ArrowSchema(schema, layout)), first_field_(schema.columns.size()) {
  for (const Column& column : schema.columns) columns_.emplace_back(column.type);
  if (layout == Layout::kChanges) {
    for (const Column& column : ChangeColumns()) columns_.emplace_back(column.type);
  }
}

void BatchBuilder::EndChange(Op op, const ChangeStamp& stamp, std::span<const int32_t> absent_ids) {
  field(ChangeField::kOp).Append(op);
  field(ChangeField::kOrdinal).Append(stamp.ordinal);
  field(ChangeField::kTime).Append(stamp.time);
  field(ChangeField::kTransaction).Append(stamp.transaction);
  ColumnBuilder& absent = field(ChangeField::kAbsent);
  if (absent_ids.empty()) {
    absent.AppendNull();
    return;
  }
  for (const int32_t id : absent_ids) absent.elements().Append(id);
  absent.EndList();
}

void BatchBuilder::Truncate(int32_t rows) {
  for (ColumnBuilder& column : columns_) column.Truncate(rows);
}

size_t BatchBuilder::bytes() const {
  size_t total = 0;
  for (const ColumnBuilder& column : columns_) total += column.bytes();
  return total;
}

void BatchBuilder::Expect(size_t total_bytes) {
  const double factor = static_cast<double>(total_bytes) / static_cast<double>(bytes() + 1);
  for (ColumnBuilder& column : columns_) column.Reserve(factor);
}

Batch BatchBuilder::Finish() {
  arrow::ArrayDataVector arrays;
  for (int i = 0; i < schema_->num_fields(); ++i) {
    arrays.push_back(columns_[i].Finish(schema_->field(i)->type()));
    Ensure(arrays.back()->length == arrays.front()->length);
  }
  const int64_t rows = arrays.front()->length;
  return arrow::RecordBatch::Make(schema_, rows, std::move(arrays));
}

}  // namespace forebay
