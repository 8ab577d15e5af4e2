#include "lake/completion.h"

#include <arrow/array.h>
#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "base/arrow_status.h"
#include "base/error.h"
#include "lake/keys.h"
#include "lake/lookup.h"

namespace forebay::lake {
namespace {

// A row with absent columns, and where its previous state is: a row of the same batch, or else a key to look up.
struct Partial {
  int32_t row;
  int32_t previous_row = -1;
  std::string previous_key;
};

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

// In version order.
std::vector<Partial> FindPartials(const Schema& schema, const arrow::RecordBatch& changes, const arrow::Array& absent) {
  const auto ops = Ops(schema, changes);
  const KeyEncoder key_of(schema, changes);
  const RowIndexes order = InVersionOrder(schema, changes);
  std::vector<Partial> partials;
  for (size_t i = 0; i < order.size(); ++i) {
    const int32_t row = order[i];
    if (absent.IsNull(row)) continue;
    // A moved row continues from the state that its old key had just before the delete.
    const int32_t anchor = ops[row] == Op::kMove ? order.at(i - 1) : row;
    std::string key = key_of(anchor);
    if (anchor == 0 || key_of(anchor - 1) != key) {
      partials.push_back({.row = row, .previous_key = std::move(key)});
    } else if (ops[anchor - 1] == Op::kDelete) {
      Fail(ErrorKind::kDamaged, "The source changed a row that it had deleted.");
    } else {
      partials.push_back({.row = row, .previous_row = anchor - 1});
    }
  }
  return partials;
}

std::span<const int32_t> AbsentIds(const arrow::ListArray& absent, int32_t row) {
  return {absent.values()->data()->GetValues<int32_t>(1) + absent.value_offset(row),
          static_cast<size_t>(absent.value_length(row))};
}

std::vector<int> AbsentPositions(const Schema& schema, const arrow::ListArray& absent,
                                 const std::vector<Partial>& partials) {
  std::vector<int> positions;
  for (const Partial& partial : partials) {
    for (const int32_t id : AbsentIds(absent, partial.row)) {
      const auto position =
          static_cast<int>(std::ranges::find(schema.columns, id, &Column::id) - schema.columns.begin());
      if (!std::ranges::contains(positions, position)) positions.push_back(position);
    }
  }
  return positions;
}

std::vector<std::string> KeysToLookUp(const std::vector<Partial>& partials) {
  std::vector<std::string> keys;
  for (const Partial& partial : partials) {
    if (partial.previous_row < 0) keys.push_back(partial.previous_key);
  }
  // Only a key's first change looks outside the batch, so these are distinct.
  std::ranges::sort(keys);
  return keys;
}

}  // namespace

Batch CompleteRows(const Schema& schema, const Batch& changes, std::span<RunReader* const> earlier, size_t max_bytes) {
  const int absent_position = FieldIndex(schema, ChangeField::kAbsent);
  const auto absent = std::static_pointer_cast<arrow::ListArray>(changes->column(absent_position));
  if (absent->null_count() == absent->length()) return changes;

  const auto rows = static_cast<int32_t>(changes->num_rows());
  const std::vector<Partial> partials = FindPartials(schema, *changes, *absent);
  const std::vector<int> positions = AbsentPositions(schema, *absent, partials);
  const std::vector<std::string> keys = KeysToLookUp(partials);
  const auto found = FindRows(schema, earlier, keys, positions, max_bytes);
  if (!found) return nullptr;

  Batch completed = ReplaceColumn(changes, absent_position, Unwrap(arrow::MakeArrayOfNull(absent->type(), rows)));
  size_t bytes = 0;
  for (size_t i = 0; i < positions.size(); ++i) {
    // The column's own values, followed by those that were looked up.
    ArrayPtr values = changes->column(positions[i]);
    if (!keys.empty()) values = Unwrap(arrow::Concatenate({values, found->columns[i]}));
    RowIndexes source = AllRows(rows);
    for (const auto& [row, previous_row, previous_key] : partials) {
      if (!std::ranges::contains(AbsentIds(*absent, row), schema.columns[positions[i]].id)) continue;
      source[row] = previous_row >= 0
                        ? source[previous_row]
                        : rows + found->row_of_key[std::ranges::lower_bound(keys, previous_key) - keys.begin()];
      bytes += BytesOf(*values, source[row], source[row] + 1);
    }
    if (bytes > max_bytes) return nullptr;
    completed = ReplaceColumn(completed, positions[i], TakeRows(values, source));
  }
  return completed;
}

Batch PickDeletedRows(const Schema& schema, const Batch& changes, std::span<RunReader* const> earlier) {
  const auto given_ops = Ops(schema, *changes);
  if (!std::ranges::contains(given_ops, Op::kDeleteMatch)) return changes;
  const auto* given = changes->column_data()[schema.key.back()]->GetValues<int64_t>(1);
  std::vector<int64_t> occurrences(given, given + changes->num_rows());
  std::vector<Op> ops(given_ops.begin(), given_ops.end());

  struct EqualRows {
    std::vector<int64_t> inserted_here;
    RowIndexes deletes_of_earlier;
  };
  std::map<std::string, EqualRows> by_prefix;
  const KeyEncoder key_of(schema, *changes);
  for (const int32_t row : InVersionOrder(schema, *changes)) {
    std::string prefix = key_of(row);
    prefix.resize(prefix.size() - sizeof(int64_t));
    EqualRows& equal = by_prefix[std::move(prefix)];
    if (ops[row] != Op::kDeleteMatch) {
      Ensure(ops[row] != Op::kDelete);
      equal.inserted_here.push_back(occurrences[row]);
      continue;
    }
    ops[row] = Op::kDelete;
    if (equal.inserted_here.empty()) {
      equal.deletes_of_earlier.push_back(row);
    } else {
      occurrences[row] = equal.inserted_here.back();
      equal.inserted_here.pop_back();
    }
  }

  std::erase_if(by_prefix, [](const auto& entry) { return entry.second.deletes_of_earlier.empty(); });
  std::vector<std::string> prefixes;
  std::vector<size_t> counts;
  for (const auto& [prefix, equal] : by_prefix) {
    prefixes.push_back(prefix);
    counts.push_back(equal.deletes_of_earlier.size());
  }
  const auto found = FindOccurrences(schema, earlier, prefixes, counts);
  for (auto picked = found.begin(); const auto& [prefix, equal] : by_prefix) {
    for (size_t i = 0; i < picked->size(); ++i) occurrences[equal.deletes_of_earlier[i]] = (*picked)[i];
    ++picked;
  }

  const auto op_column =
      std::make_shared<arrow::Int8Array>(changes->num_rows(), arrow::Buffer::FromVector(std::move(ops)));
  return ReplaceColumn(ReplaceColumn(changes, FieldIndex(schema, ChangeField::kOp), op_column), schema.key.back(),
                       Int64Array(std::move(occurrences)));
}

}  // namespace forebay::lake
