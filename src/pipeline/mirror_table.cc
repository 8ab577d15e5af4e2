#include "pipeline/mirror_table.h"

#include <utility>

#include "base/json.h"

namespace forebay::pipeline {
namespace {

TableState StateOf(const MirrorTable& table) {
  switch (table.phase) {
    case Phase::kWaiting:
      return table.obstacle.empty() ? TableState::kWaiting : TableState::kFailed;
    case Phase::kCopying:
    case Phase::kCopied:
      return TableState::kCopying;
    case Phase::kStreaming:
      return TableState::kStreaming;
    case Phase::kRefused:
      return table.has_rows ? TableState::kFailed : TableState::kLeftOut;
    case Phase::kDropped:
      return TableState::kDropped;
  }
  std::unreachable();
}

}  // namespace

TableStatus MirrorTable::Status() const {
  return {.name = name,
          .source = source,
          .state = StateOf(*this),
          .stale = has_rows && phase != Phase::kStreaming,
          .reason = phase == Phase::kWaiting && !obstacle.empty() ? obstacle : reason,
          .notes = notes};
}

std::string MirrorTable::Serialize() const {
  return Dump({{"phase", phase},
               {"source", source},
               {"reason", reason},
               {"notes", notes},
               {"widenings", widenings},
               {"snapshot", snapshot},
               {"facts", shape.facts},
               {"heaps", shape.heaps},
               {"files", shape.files},
               {"column_edits", shape.column_edits},
               {"schema_hash", schema_hash}});
}

MirrorTable MirrorTable::Resume(const catalog::Table& stored) {
  const Json json = Json::parse(stored.source_state);
  MirrorTable table{.name = stored.name,
                    .phase = json.at("phase"),
                    .source = json.at("source"),
                    .reason = json.at("reason"),
                    .notes = json.at("notes"),
                    .widenings = json.at("widenings"),
                    .snapshot = json.at("snapshot"),
                    .shape = {json.at("facts"), json.at("heaps"), json.at("files"), json.at("column_edits")},
                    .schema_hash = json.at("schema_hash"),
                    .in_lake = true,
                    .has_rows = stored.visible != kNoGeneration};
  if (table.phase == Phase::kCopying) table.phase = Phase::kWaiting;
  return table;
}

}  // namespace forebay::pipeline
