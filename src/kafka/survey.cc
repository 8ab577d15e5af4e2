#include "kafka/survey.h"

#include <algorithm>
#include <format>

namespace forebay::kafka {

std::string Survey::Shortfall() const {
  for (const auto& [name, topic] : topics) {
    if (!topic.refusal.empty()) return topic.refusal;
    const auto silent = std::ranges::find_if(topic.partitions, [](const auto& bounds) { return !bounds; });
    if (silent != topic.partitions.end()) {
      return std::format("Partition {} of the topic {} has no leader that answers. Check that its brokers are up.",
                         silent - topic.partitions.begin(), name);
    }
  }
  return "";
}

}  // namespace forebay::kafka
