#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/files.h"
#include "base/waiting.h"
#include "catalog/records.h"
#include "postgres/lsn.h"

namespace forebay::pipeline {

enum class TableState : uint8_t {
  kWaiting,  // For a copy.
  kCopying,
  kStreaming,
  kLeftOut,  // It cannot be mirrored, and never was.
  kFailed,   // It needs the user.
  kDropped,  // At the source.
};

struct TableStatus {
  TableName name;
  std::string source;
  TableState state = TableState::kWaiting;
  bool stale = false;  // It can be read, and no longer follows the source.
  std::string reason;
  std::vector<std::string> notes;
};

struct CopyProgress {
  int64_t rows = 0;
  double fraction = 0;  // An estimate, from sizes on disk.
  double seconds = 0;
};

struct MirrorStatus {
  bool attached = false;  // It holds its slot.
  std::string error;      // Why it is about to connect again.
  postgres::Lsn position{};
  postgres::Lsn source_position{};
  std::optional<CopyProgress> copy;
  std::vector<TableStatus> tables;
  // A barrier is met when the lake has all that the source held at the request. They are numbered from one.
  uint64_t barriers_met = 0;
};

// Where a mirror's threads and its observers meet. It outlives each connection to the source. Thread-safe.
class MirrorBoard final {
 public:
  MirrorBoard();

  template <typename Change>
  void Update(Change change) {
    const std::scoped_lock lock(mutex_);
    change(status_);
    changed_.Raise();
  }
  [[nodiscard]] MirrorStatus Status() const;
  [[nodiscard]] const Signal& changed() const { return changed_; }

  uint64_t RequestBarrier();
  // Its count is the number of the newest request.
  [[nodiscard]] const Signal& barrier_requested() const { return barrier_requested_; }

  // Makes the doorbell readable until it is cleared, to end the mirror's wait on its socket.
  void Ring() const;
  void ClearDoorbell() const;
  [[nodiscard]] int doorbell() const { return doorbell_.get(); }

 private:
  mutable std::mutex mutex_;
  MirrorStatus status_;
  Signal changed_;
  Signal barrier_requested_;
  Descriptor doorbell_;
};

}  // namespace forebay::pipeline
