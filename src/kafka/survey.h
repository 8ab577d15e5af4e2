#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace forebay::kafka {

struct Bounds {
  int64_t oldest = 0;
  int64_t end = 0;  // The last stable offset: no transaction is open below it.
};

struct TopicSurvey {
  std::string id;                                 // Empty if the brokers give topics none.
  std::vector<std::optional<Bounds>> partitions;  // Nothing for one whose leader did not answer.
  std::string refusal;                            // If not empty, the topic may exist, but nothing is known of it.
};

// What the brokers said of a subscription's topics. One that is not here does not exist.
struct Survey {
  std::string cluster;
  size_t brokers = 1;
  std::map<std::string, TopicSurvey> topics;

  // What it could not find out, for a person. Empty if nothing.
  [[nodiscard]] std::string Shortfall() const;
};

}  // namespace forebay::kafka
