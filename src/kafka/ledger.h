#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "kafka/position.h"
#include "kafka/survey.h"
#include "kafka/topic_filter.h"

namespace forebay::kafka {

// A leader's word that a partition cannot be read from its cursor.
struct Rejection {
  std::optional<int64_t> diverges_at;  // Where the log stops being the one that was read, if the leader said.
};

struct PartitionState {
  int64_t end = 0;
  bool proven = false;     // The leader has served it from its cursor.
  bool forgiving = false;  // Until it is proven, a gap is a note and not an error.
  std::optional<Rejection> rejection;
  std::string trouble;
};

// Keeps a position true to what the brokers say: it decides what is new, what was made again, and what is lost. It
// does no I/O.
class Ledger final {
 public:
  // Its partitions match those of the topic's position.
  using Topics = std::map<std::string, std::vector<PartitionState>>;

  // `filter` must outlive it.
  Ledger(Position position, const TopicFilter& filter, bool accept_gaps);

  [[nodiscard]] Position& position() { return position_; }
  [[nodiscard]] const Position& position() const { return position_; }
  // The topics to read.
  [[nodiscard]] Topics& topics() { return topics_; }
  [[nodiscard]] const Topics& topics() const { return topics_; }

  // Returns whether the partitions to read have changed. Only then are references to cursors and states void. Throws
  // GapError for another cluster.
  bool Adopt(const Survey& survey);
  // For when no fetched messages are held, and the survey is newer than every rejection. Throws GapError that names
  // all the gaps that are not forgiven.
  void CheckGaps(const Survey& survey);

  std::vector<std::string> TakeNotes();

 private:
  bool AdoptCluster(const std::string& cluster);
  bool AdoptTopic(const std::string& name, const TopicSurvey& seen);
  bool DropMissing(const Survey& survey);

  Position position_;
  const TopicFilter& filter_;
  bool accept_gaps_;
  Topics topics_;
  std::set<std::string> retired_ids_;  // A broker that is behind may still name them.
  std::vector<std::string> notes_;
};

}  // namespace forebay::kafka
