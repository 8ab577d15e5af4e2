#include "postgres/slot.h"

#include "base/error.h"

namespace forebay::postgres {

std::optional<Slot> FindSlot(Connection& connection, const std::string& name) {
  auto rows = connection.Query(std::format(
      "SELECT plugin = 'pgoutput' AND database = current_database() AND NOT temporary AND NOT two_phase, "
      "wal_status = 'lost' OR {}, active_pid, coalesce(confirmed_flush_lsn, '0/0') FROM pg_replication_slots WHERE "
      "slot_name = {}",
      connection.server_version() >= 170000 ? "invalidation_reason IS NOT NULL" : "false", QuoteText(name)));
  if (rows.empty()) return std::nullopt;
  Row& row = rows.front();
  return Slot{row.Bool(), row.Bool(), row.Number<int>(), ParseLsn(row.Text())};
}

std::string CreateSlotSql(const std::string& name) {
  return std::format("SELECT pg_create_logical_replication_slot({}, 'pgoutput');", QuoteText(name));
}

void DropSlot(Connection& connection, const std::string& name, const std::stop_token& stop) {
  for (int attempt = 0; const auto slot = FindSlot(connection, name); ++attempt) {
    if (slot->active_pid == 0 || attempt == 100) {
      connection.Query(std::format("SELECT pg_drop_replication_slot({})", QuoteText(name)));
      return;
    }
    // A session that we have just closed is gone within moments. One that lingers has lost its client.
    if (attempt == 10) connection.Query(std::format("SELECT pg_terminate_backend({})", slot->active_pid));
    SleepFor(50ms, stop);
  }
}

Snapshot CreateSlot(Connection& replication, const std::string& name, SlotLife life) {
  Row row = replication.QueryRow(std::format("CREATE_REPLICATION_SLOT {} {}LOGICAL pgoutput EXPORT_SNAPSHOT",
                                             QuoteName(name), life == SlotLife::kTemporary ? "TEMPORARY " : ""));
  row.Text();
  const Lsn position = ParseLsn(row.Text());
  return {.name = row.Text(), .position = position};
}

std::string WhatSnapshotsWaitFor(Connection& connection) {
  auto rows = connection.Query(
      "SELECT holder FROM (SELECT 'process ' || pid, backend_xid FROM pg_stat_activity WHERE backend_xid IS NOT NULL "
      "UNION ALL SELECT 'the prepared transaction ' || quote_literal(gid), transaction FROM pg_prepared_xacts) "
      "writers(holder, id) ORDER BY age(id) DESC LIMIT 1");
  if (rows.empty()) return "";
  return std::format("The copy begins when the source's open transactions end. The oldest is that of {}.",
                     rows.front().Text());
}

ServerIdentity IdentifyServer(Connection& replication) {
  const std::string database =
      replication.QueryRow("SELECT oid FROM pg_database WHERE datname = current_database()").Text();
  Row row = replication.QueryRow("IDENTIFY_SYSTEM");
  const std::string system = row.Text();
  const std::string timeline = row.Text();
  return {.name = std::format("system {} timeline {} database {}", system, timeline, database),
          .end = ParseLsn(row.Text())};
}

Lsn FlushedPosition(Connection& connection) {
  return ParseLsn(connection.QueryRow("SELECT pg_current_wal_flush_lsn()").Text());
}

Lsn PositionAfterCommitted(Connection& connection) {
  // The log is not streamed until it is flushed, and an asynchronous commit is visible before that. Taking a
  // transaction id writes a commit record of our own, after which PostgreSQL soon flushes all before it.
  return ParseLsn(connection
                      .QueryRow("SELECT lsn, CASE WHEN lsn > pg_current_wal_flush_lsn() THEN pg_current_xact_id() END "
                                "FROM pg_current_wal_insert_lsn() lsn")
                      .Text());
}

}  // namespace forebay::postgres
