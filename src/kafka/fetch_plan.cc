#include "kafka/fetch_plan.h"

#include <algorithm>
#include <utility>

namespace forebay::kafka {
namespace {

constexpr double kGrowthUntilMeasured = 1024;
constexpr int64_t kAnswersPerMeasure = 8;

}  // namespace

Properties FetchPlan::Begin(size_t brokers) {
  brokers_ = std::max<size_t>(brokers, 1);
  fetch_bytes_ = BestFetchBytes();
  learned_ = {};
  // Once for the values, and once for the overhead.
  const size_t queue_bytes = std::clamp<size_t>(buffer_bytes_ / 4, 64 << 10, 256 << 20);
  return {
      {"queued.max.messages.kbytes", std::to_string(queue_bytes >> 10)},
      {"queued.min.messages", std::to_string(queue_bytes / kMessageOverhead)},
      {"fetch.max.bytes", std::to_string(fetch_bytes_)},
      {"max.partition.fetch.bytes", std::to_string(fetch_bytes_)},
      {"message.max.bytes", std::to_string(fetch_bytes_)},
      // A broker sends a batch that is larger than a fetch all the same, and this alone limits it.
      {"receive.message.max.bytes", std::to_string(1 << 30)},
      // The pause after the queue was found full. It must end before a fast reader has emptied the queue.
      {"fetch.queue.backoff.ms", std::to_string(std::clamp<size_t>(buffer_bytes_ >> 22, 1, 10))},
      // A broker answers as soon as a message arrives. This only delays the news that a partition has ended, and
      // partitions that were paused when the fetch was sent.
      {"fetch.wait.max.ms", "100"},
      {"fetch.error.backoff.ms", "100"},
      {"check.crcs", "true"},
      {"topic.metadata.refresh.interval.ms", "30000"},
  };
}

bool FetchPlan::Learn(const Traffic& traffic) {
  const int64_t answers = traffic.answers - learned_.answers;
  if (answers < kAnswersPerMeasure) return false;
  const Traffic before = std::exchange(learned_, traffic);
  const int64_t wire_bytes = traffic.wire_bytes - before.wire_bytes;
  const int64_t unpacked_bytes = traffic.unpacked_bytes - before.unpacked_bytes;
  // Only a backlog fills the answers. Those of an idle topic are all framing.
  if (wire_bytes < answers * fetch_bytes_ / 2 || unpacked_bytes < wire_bytes / 4) return false;
  growth_ = std::max(growth_, static_cast<double>(unpacked_bytes) / static_cast<double>(wire_bytes));
  const int64_t best = BestFetchBytes();
  return best >= 2 * fetch_bytes_ || 3 * best <= 2 * fetch_bytes_;
}

int64_t FetchPlan::BestFetchBytes() const {
  const double share = static_cast<double>(buffer_bytes_) / 2 / static_cast<double>(brokers_);
  const double growth = growth_ == 0 ? kGrowthUntilMeasured : std::max(growth_, 2.0);
  return std::clamp<int64_t>(static_cast<int64_t>(share / growth), 1 << 10, 1 << 20);
}

}  // namespace forebay::kafka
