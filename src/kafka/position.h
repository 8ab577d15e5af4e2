#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace forebay::kafka {

struct Cursor {
  int64_t next = 0;
  int32_t epoch = -1;  // Of the leader that wrote the offset before `next`, if known. It shows a rewritten log.
};

struct TopicPosition {
  std::string id;
  // Its cursors are kept, because a broker that is behind also says that a topic does not exist.
  bool missing = false;
  std::vector<Cursor> partitions;
};

// How far a subscription has been read.
struct Position {
  std::string cluster;
  std::map<std::string, TopicPosition> topics;

  // Empty text means that nothing has been read. Throws kDamaged, or kInvalid for a later version's format.
  static Position Parse(std::string_view text);
  [[nodiscard]] std::string ToText() const;
};

}  // namespace forebay::kafka
