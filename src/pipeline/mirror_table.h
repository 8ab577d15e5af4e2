#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/waiting.h"
#include "catalog/records.h"
#include "pipeline/mirror_board.h"
#include "postgres/lsn.h"
#include "postgres/table_plan.h"

namespace forebay::pipeline {

// These numbers are stored.
enum class Phase : uint8_t {
  kWaiting = 0,
  kCopying = 1,  // The stream already feeds its new generation.
  kCopied = 2,   // It is published once the stream has passed the snapshot.
  kStreaming = 3,
  kRefused = 4,
  kDropped = 5,
};

// What a mirror knows about one of its tables.
struct MirrorTable {
  TableName name;

  // Stored in the catalog, in the same commits as its rows.
  Phase phase = Phase::kWaiting;
  std::string source;
  std::string reason;  // Why it is not streaming.
  std::vector<std::string> notes;
  postgres::Widenings widenings;
  postgres::Lsn snapshot{};
  postgres::Shape shape;
  uint64_t schema_hash = 0;  // Of the generation that the stream feeds.

  bool in_lake = false;
  bool has_rows = false;  // A whole copy is there to be read.
  std::string obstacle;
  std::shared_ptr<const postgres::TablePlan> plan;  // Set while the stream follows it.
  Duration copy_delay{};
  Clock::time_point copy_not_before;

  [[nodiscard]] bool fed() const {
    return phase == Phase::kCopying || phase == Phase::kCopied || phase == Phase::kStreaming;
  }
  [[nodiscard]] TableStatus Status() const;

  [[nodiscard]] std::string Serialize() const;
  // A copy that was under way cannot go on, since its snapshot is gone.
  static MirrorTable Resume(const catalog::Table& stored);
};

}  // namespace forebay::pipeline
