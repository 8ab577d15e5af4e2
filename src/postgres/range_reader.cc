#include "postgres/range_reader.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "postgres/wire.h"

namespace forebay::postgres {
namespace {

constexpr std::string_view kUnlock = "ROLLBACK TO SAVEPOINT unlocked";
constexpr std::string_view kSignature{"PGCOPY\n\377\r\n\0", 11};

// The server sends 8 kB at a time, and waking for each costs both sides more than the rows do.
constexpr int kWakeBytes = 1 << 19;
constexpr Duration kWakeInterval = 3ms;

std::string Source(const SourceTable& table) { return (table.partitioned ? "" : "ONLY ") + table.name.Quoted(); }

std::string Heaps(const SourceTable& table) {
  return std::format("unnest('{{{}}}'::oid[], '{{{}}}'::oid[]) heaps(oid, file)",
                     Join(table.heaps, ",", [](const Heap& heap) { return std::to_string(heap.oid); }),
                     Join(table.heaps, ",", [](const Heap& heap) { return std::to_string(heap.file); }));
}

std::string Expression(const SourceTable& table, const ColumnPlan& column) {
  std::string name = QuoteName(column.source.name);
  if (!column.copied_as_text) return name;
  // format() calls the output function, as the stream does; a cast to text may not. IS NULL would look into composites.
  const std::string text = std::format("CASE WHEN num_nulls({0}) = 0 THEN format('%s', {0}) END", name);
  return table.code_page ? std::format("convert_to({}, getdatabaseencoding())", text) : text;
}

// Returns false at the end of the data.
bool AddRow(const TablePlan& plan, WireReader& in, RowBuilder& rows) {
  const auto count = in.Read<int16_t>();
  if (count == -1) return false;
  if (count != std::ssize(plan.columns)) FailMalformed();
  for (size_t column = 0; column < plan.columns.size(); ++column) {
    const auto size = in.Read<int32_t>();
    if (size < 0) {
      rows.AddNull(column);
    } else if (plan.columns[column].copied_as_text) {
      rows.AddText(column, in.Bytes(size));
    } else {
      rows.AddBinary(column, in.Bytes(size));
    }
  }
  return true;
}

}  // namespace

RangeReader::RangeReader(const std::string& url, const Snapshot& snapshot, std::stop_token stop)
    : connection_(url, Connection::Mode::kSql, stop), stop_(std::move(stop)) {
  connection_.Query("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT " +
                    QuoteText(snapshot.name) + "; SET enable_tidscan = on; SAVEPOINT unlocked");
}

void RangeReader::Lock(const SourceTable& table) {
  // A rewrite moves rows to other blocks, and some rewrites hide them from older snapshots altogether.
  Row intact =
      connection_.QueryRow(std::format("LOCK TABLE {} IN ACCESS SHARE MODE; SET LOCAL enable_seqscan = off; "
                                       "SELECT {}::regclass = {}::oid AND NOT EXISTS (SELECT FROM {} WHERE "
                                       "pg_relation_filenode(oid) IS DISTINCT FROM file)",
                                       Source(table), QuoteText(table.name.Quoted()), table.oid, Heaps(table)));
  if (!intact.Bool()) Fail(ErrorKind::kUnavailable, "It was rewritten or replaced at the source during the copy.");
}

std::vector<BlockRange> RangeReader::Divide(const TablePlan& plan, size_t bytes) {
  Lock(plan.table);
  Row sizes = connection_.QueryRow(
      "SELECT max(pg_relation_size(oid)) / current_setting('block_size')::int8, sum(pg_table_size(oid)) FROM " +
      Heaps(plan.table));
  connection_.Query(std::string(kUnlock));
  // Blocks that are added after this hold nothing that the snapshot sees.
  const int64_t blocks = sizes.Number();
  const int64_t total = sizes.Number();
  const int64_t count = std::min(blocks, (total / static_cast<int64_t>(bytes)) + 1);
  std::vector<BlockRange> ranges;
  ranges.reserve(count);
  for (int64_t i = 0; i < count; ++i) {
    ranges.push_back(
        {.begin = blocks * i / count, .end = blocks * (i + 1) / count, .estimated_bytes = total / count, .number = i});
  }
  return ranges;
}

std::optional<std::string_view> RangeReader::NextMessage() {
  while (!connection_.copy_ended()) {
    if (const auto message = connection_.TryReadCopyData()) return message;
    if (!connection_.copy_ended()) connection_.WaitReadable(kWakeInterval);
  }
  return std::nullopt;
}

std::optional<Misfit> RangeReader::Read(const TablePlan& plan, const BlockRange& range, size_t batch_bytes,
                                        const std::function<void(Batch)>& sink) {
  Lock(plan.table);
  connection_.BeginCopy(
      std::format("COPY (SELECT {} FROM {} WHERE ctid >= '({},0)' AND ctid < '({},0)') TO STDOUT (FORMAT binary)",
                  Join(plan.columns, ", ", std::bind_front(Expression, std::cref(plan.table))), Source(plan.table),
                  range.begin, range.end));
  if (range.estimated_bytes > kWakeBytes) connection_.SetWakeThreshold(kWakeBytes);

  RowBuilder rows(plan, Layout::kRows);
  // Negative, since the stream counts up from one.
  int64_t occurrence = -(range.number << 32);
  size_t unchecked_bytes = 0;
  bool sized = false;
  for (bool first = true; const auto message = NextMessage();) {
    WireReader in(*message);
    if (std::exchange(first, false)) {
      if (in.Bytes(kSignature.size()) != kSignature) FailMalformed();
      in.Read<uint32_t>();
      in.Bytes(in.Read<uint32_t>());
    }
    // Once a batch of rows has been searched for misfits, the rest of the range is only drained.
    if (!rows.fits() && rows.batch().bytes() >= batch_bytes) continue;
    if (!AddRow(plan, in, rows)) continue;
    if (plan.keyless()) rows.AddHiddenKey(--occurrence);
    unchecked_bytes += message->size();
 if (unchecked_bytes < batch_bytes / 64) continue;
    unchecked_bytes = 0;
    ThrowIfStopped(stop_);
    if (!std::exchange(sized, true)) rows.batch().Expect(std::min<size_t>(range.estimated_bytes, batch_bytes) / 8 * 9);
    if (rows.fits() && rows.batch().bytes() >= batch_bytes) sink(rows.batch().Finish());
  }
  connection_.Query(std::string(kUnlock));
  if (!rows.fits()) return rows.misfit();
  if (rows.batch().bytes() > 0) sink(rows.batch().Finish());
  return std::nullopt;
}

bool RangeReader::Recover() noexcept {
  try {
    while (NextMessage()) {
    }
    connection_.Query(std::string(kUnlock));
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace forebay::postgres
