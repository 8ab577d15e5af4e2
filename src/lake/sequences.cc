#include "lake/sequences.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>

#include <algorithm>

#include "change/column_builder.h"
#include "lake/lookup.h"
#include "lake/partials.h"

namespace forebay::lake {
namespace {

constexpr int64_t kNever = INT64_MIN;

struct RowState {
  bool exists = false;
  std::vector<int64_t> numbers;  // By column. After a delete, that delete's number alone.
};

std::vector<int64_t> NumbersAt(const arrow::Array& column, int32_t row) {
  const auto& lists = static_cast<const arrow::ListArray&>(column);
  if (lists.value_length(row) == 0) return {};
  const int64_t* first = lists.values()->data()->GetValues<int64_t>(1) + lists.value_offset(row);
  return {first, first + lists.value_length(row)};
}

// Returns the ids of the columns that keep their values.
std::vector<int32_t> Advance(const Schema& schema, RowState& state, Op op, const std::vector<int64_t>& given,
                             std::span<const int32_t> absent) {
  const int64_t number = given.at(0);
  const int64_t known_columns = given.at(1);
  const int64_t newest = state.numbers.empty() ? kNever : std::ranges::max(state.numbers);
  const bool late = number < newest;
  if (op == Op::kDelete && !(late && state.exists)) {
    state = {.numbers = {std::max(number, newest)}};
    return {};
  }
  if (!state.exists && late) return {};
  // What was older than the last delete stays out. The place of the sequences themselves remembers that.
  const int64_t floor = state.exists && !state.numbers.empty() ? state.numbers[schema.sequences] : newest;
  state.exists = true;
  state.numbers.resize(schema.columns.size(), floor);
  std::vector<int32_t> kept;
  auto next_absent = absent.begin();
  for (int position = 0; position < std::ssize(schema.columns); ++position) {
    const int32_t id = schema.columns[position].id;
    const bool sent = next_absent == absent.end() || *next_absent != id;
    if (!sent) ++next_absent;
    if (position == schema.sequences) continue;
    if (sent && position < known_columns && op != Op::kDelete && number >= state.numbers[position]) {
      state.numbers[position] = number;
    } else if (!std::ranges::contains(schema.key, position)) {
      kept.push_back(id);
    }
  }
  return kept;
}

template <typename T>
void AppendList(const std::vector<T>& elements, ColumnBuilder& out) {
  if (elements.empty()) {
    out.AppendNull();
    return;
  }
  for (const T element : elements) out.elements().Append(element);
  out.EndList();
}

Batch Replace(const Batch& batch, int position, ColumnBuilder& values) {
  return ReplaceColumn(batch, position, arrow::MakeArray(values.Finish(batch->column(position)->type())));
}

}  // namespace

Batch ApplySequences(const Schema& schema, const Batch& changes, std::span<RunReader* const> earlier) {
  if (schema.sequences < 0) return changes;
  const Partials partials(schema, *changes);
  const FoundRows found = *FindRows(schema, earlier, partials.keys(), std::span(&schema.sequences, 1), SIZE_MAX);
  std::vector<const Partial*> partial_at(changes->num_rows());
  for (const Partial& partial : partials.rows()) partial_at[partial.row] = &partial;

  const auto given_ops = Ops(schema, *changes);
  const ArrayPtr given_numbers = changes->column(schema.sequences);
  std::vector<Op> ops(given_ops.begin(), given_ops.end());
  ColumnBuilder numbers(Type::ListOf({Kind::kInt64}));
  ColumnBuilder absent(Type::ListOf({Kind::kInt32}));
  RowState state;
  for (int32_t row = 0; row < changes->num_rows(); ++row) {
    std::vector<int32_t> kept;
    if (const Partial* partial = partial_at[row]) {
      if (partial->key >= 0) {
        const int32_t at = found.row_of_key[partial->key];
        state = at < 0 ? RowState() : RowState{!found.deleted[at], NumbersAt(*found.columns.front(), at)};
      }
      kept = Advance(schema, state, ops[row], NumbersAt(*given_numbers, row), partials.AbsentIds(row));
      ops[row] = state.exists ? Op::kUpsert : Op::kDelete;
    } else {
      state = {.exists = ops[row] != Op::kDelete, .numbers = NumbersAt(*given_numbers, row)};
    }
    AppendList(state.numbers, numbers);
    AppendList(kept, absent);
  }
  const Batch with_ops = ReplaceColumn(changes, FieldIndex(schema, ChangeField::kOp), OpArray(std::move(ops)));
  return Replace(Replace(with_ops, schema.sequences, numbers), FieldIndex(schema, ChangeField::kAbsent), absent);
}

}  // namespace forebay::lake
