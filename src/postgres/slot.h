#pragma once

#include <optional>
#include <string>

#include "postgres/connection.h"
#include "postgres/lsn.h"

namespace forebay::postgres {

struct Slot {
  bool usable = false;  // Logical, with pgoutput, in this database, and not two-phase.
  bool invalid = false;
  int active_pid = 0;
  Lsn confirmed{};
};

std::optional<Slot> FindSlot(Connection& connection, const std::string& name);
std::string CreateSlotSql(const std::string& name);
// Ends the session that holds it, if one does. A slot that does not exist is no error.
void DropSlot(Connection& connection, const std::string& name, const std::stop_token& stop);

// The state of the database at `position`. It can be imported until its connection runs another command.
struct Snapshot {
  std::string name;
  Lsn position{};
};

enum class SlotLife : uint8_t { kPermanent, kTemporary };

// On a replication connection. Waits for the transactions that are writing to end.
Snapshot CreateSlot(Connection& replication, const std::string& name, SlotLife life);

// A sentence for the user about the oldest transaction that is writing. Empty if there is none.
std::string WhatSnapshotsWaitFor(Connection& connection);

struct ServerIdentity {
  std::string name;  // Differs between servers, timelines and databases.
  Lsn end{};         // Of its log.
};

ServerIdentity IdentifyServer(Connection& replication);

Lsn FlushedPosition(Connection& connection);

// A position that the stream will reach, above every transaction that has committed.
Lsn PositionAfterCommitted(Connection& connection);

}  // namespace forebay::postgres
