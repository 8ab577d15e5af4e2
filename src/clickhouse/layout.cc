#include "clickhouse/layout.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <format>
#include <utility>
#include <vector>

#include "base/text.h"
#include "change/batch_ops.h"
#include "clickhouse/client.h"

namespace forebay::clickhouse {
namespace {

// A cursor moves only after a durable insert, and a merge must not put rows at risk again. Merged parts being durable,
// their inputs need not be kept for long.
constexpr std::string_view kTableSettings =
    "fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 10";

// Until a table is shown nobody reads it, and merging a few parts at a time would write its rows again and again.
constexpr std::string_view kWhileLoading = "min_parts_to_merge_at_once";
constexpr int kPartsToMergeWhileLoading = 64;

std::string TypeName(const Type& type, bool nullable) {
  if (type.kind == Kind::kList) return std::format("Array({})", TypeName(type.children.front(), true));
  if (nullable) return std::format("Nullable({})", TypeName(type, false));
  switch (type.kind) {
    case Kind::kBool:
      return "Bool";
    case Kind::kInt8:
    case Kind::kInt16:
    case Kind::kInt32:
    case Kind::kInt64:
      return std::format("Int{}", type.width() * 8);
    case Kind::kFloat32:
    case Kind::kFloat64:
      return std::format("Float{}", type.width() * 8);
    case Kind::kDecimal:
      return std::format("Decimal({}, {})", type.precision, type.scale);
    case Kind::kDate:
      return "Date32";
    case Kind::kTime:
      return "Time64(6)";
    case Kind::kTimestamp:
    case Kind::kTimestampTz:
      return "DateTime64(6, 'UTC')";
    case Kind::kTimestampNs:
      return "DateTime64(9, 'UTC')";
    case Kind::kUuid:
      return "UUID";
    case Kind::kText:
    case Kind::kBinary:
    case Kind::kUnknown:
    case Kind::kList:
    case Kind::kMap:
    case Kind::kStruct:
      break;
  }
  return "String";
}

bool HasNullFlag(const Column& column) { return column.type.kind == Kind::kList && column.nullable; }

std::string NullFlag(const Column& column) { return column.stored_name() + "_null"; }

template <typename Predicate>
ArrayPtr Flags(int64_t rows, Predicate is_set) {
  std::vector<uint8_t> flags(rows);
  for (int64_t row = 0; row < rows; ++row) flags[row] = is_set(row) ? 1 : 0;
  return std::make_shared<arrow::UInt8Array>(rows, arrow::Buffer::FromVector(std::move(flags)));
}

}  // namespace

std::string OwnerMark(const std::string& lake_id) { return std::format("Kept by Forebay for lake {}:", lake_id); }

std::string HiddenName(const std::string& lake_id, GenerationId generation) {
  return std::format("g{}_{}", std::to_underlying(generation), lake_id);
}

std::string Qualified(const TableName& name) { return QuoteName(name.database) + "." + QuoteName(name.table); }

std::string CreateHiddenSql(const TableName& hidden, const Schema& schema, const std::string& comment) {
  std::string columns;
  for (const Column& column : schema.columns) {
    columns += std::format("{} {}, ", column.stored_name(), TypeName(column.type, column.nullable));
    if (HasNullFlag(column)) columns += NullFlag(column) + " UInt8, ";
  }
  // Copied files have neither of the last two columns. Zero is right for both: their rows are the oldest, and alive.
  return std::format(
      "CREATE TABLE {} ({}_version UInt64, _deleted UInt8) ENGINE = ReplacingMergeTree(_version, _deleted) "
      "ORDER BY ({}) SETTINGS {}, {} = {} COMMENT {}",
      Qualified(hidden), columns,
      Join(schema.key, ", ", [&](int position) { return schema.columns[position].stored_name(); }), kTableSettings,
      kWhileLoading, kPartsToMergeWhileLoading, QuoteText(comment));
}

std::string EndLoadingSql(const TableName& hidden) {
  return std::format("ALTER TABLE {} RESET SETTING {}", Qualified(hidden), kWhileLoading);
}

std::string CreateViewSql(const TableName& view, const TableName& hidden, const Schema& schema,
                          const NullLists& null_lists, const std::string& comment) {
  std::vector<std::string> columns;
  for (const Column& column : schema.columns) {
    if (column.hidden) continue;
    // Qualified, or a user's column that is called c2 would stand in for ours.
    std::string value = "stored." + column.stored_name();
    if (null_lists.contains(column.id)) {
      value = std::format("if(stored.{} = 1, NULL, CAST({}, {}))", NullFlag(column), value,
                          QuoteText(std::format("Variant({})", TypeName(column.type, false))));
    }
    columns.push_back(std::format("{} AS {}", value, QuoteName(column.name)));
  }
  return std::format("CREATE OR REPLACE VIEW {} AS (SELECT {} FROM {} AS stored FINAL) COMMENT {}", Qualified(view),
                     Join(columns, ", "), Qualified(hidden), QuoteText(comment));
}

bool TakesCopiedFiles(const Schema& schema) { return std::ranges::none_of(schema.columns, HasNullFlag); }

Batch ToHiddenRows(const Schema& schema, const Batch& changes, NullLists& null_lists) {
  arrow::FieldVector fields;
  arrow::ArrayVector arrays;
  const auto add = [&](const std::string& name, const ArrayPtr& array) {
    fields.push_back(arrow::field(name, array->type(), array->null_count() > 0));
    arrays.push_back(array);
  };
  const int64_t rows = changes->num_rows();
  const auto ops = Ops(schema, *changes);
  for (int position = 0; const Column& column : schema.columns) {
    const ArrayPtr values = changes->column(position++);
    add(column.stored_name(), values);
    if (!HasNullFlag(column)) continue;
    add(NullFlag(column), Flags(rows, [&](int64_t row) {
          const bool null = values->IsNull(row) && ops[row] != Op::kDelete;
          if (null) null_lists.insert(column.id);
          return null;
        }));
  }
  add("_version", changes->column(FieldIndex(schema, ChangeField::kOrdinal)));
  add("_deleted", Flags(rows, [&](int64_t row) { return ops[row] == Op::kDelete; }));
  return arrow::RecordBatch::Make(arrow::schema(std::move(fields)), rows, std::move(arrays));
}

}  // namespace forebay::clickhouse
