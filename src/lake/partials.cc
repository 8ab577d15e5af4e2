#include "lake/partials.h"

#include <arrow/array/array_nested.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <numeric>

#include "lake/keys.h"

namespace forebay::lake {

RowIndexes AllRows(int64_t count) {
  RowIndexes rows(count);
  std::ranges::iota(rows, 0);
  return rows;
}

RowIndexes InVersionOrder(const Schema& schema, const arrow::RecordBatch& changes) {
  const auto versions = Ordinals(schema, changes);
  RowIndexes order = AllRows(changes.num_rows());
  std::ranges::sort(order, {}, [&](int32_t row) { return versions[row]; });
  return order;
}

Partials::Partials(const Schema& schema, const arrow::RecordBatch& changes)
    : absent_(std::static_pointer_cast<arrow::ListArray>(changes.column(FieldIndex(schema, ChangeField::kAbsent)))) {
  const auto ops = Ops(schema, changes);
  const KeyEncoder key_of(schema, changes);
  const RowIndexes order = InVersionOrder(schema, changes);
  std::vector<std::pair<int32_t, size_t>> first_of_their_keys;
  for (size_t i = 0; i < order.size(); ++i) {
    const int32_t row = order[i];
    if (absent_->IsNull(row)) continue;
    // A moved row continues from the state that its old key had just before the delete.
    const int32_t anchor = ops[row] == Op::kMove ? order.at(i - 1) : row;
    const bool first = anchor == 0 || key_of(anchor - 1) != key_of(anchor);
    if (first) first_of_their_keys.emplace_back(anchor, rows_.size());
    rows_.push_back({.row = row, .previous_row = first ? -1 : anchor - 1});
  }
  std::ranges::sort(first_of_their_keys);
  for (const auto& [anchor, partial] : first_of_their_keys) {
    rows_[partial].key = static_cast<int32_t>(keys_.size());
    keys_.push_back(key_of(anchor));
  }
}

std::span<const int32_t> Partials::AbsentIds(int32_t row) const {
  return {absent_->values()->data()->GetValues<int32_t>(1) + absent_->value_offset(row),
          static_cast<size_t>(absent_->value_length(row))};
}

}  // namespace forebay::lake
