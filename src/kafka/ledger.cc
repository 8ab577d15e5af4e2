#include "kafka/ledger.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "kafka/consumer.h"

namespace forebay::kafka {
namespace {

constexpr size_t kGapsNamed = 20;

struct Gap {
  std::string text;
  int64_t resume_at = 0;
};

std::optional<Gap> FindGap(const std::string& topic, size_t partition, int64_t next, const Bounds& bounds,
                           const std::optional<Rejection>& rejection) {
  if (next < bounds.oldest) {
    return Gap{std::format("Offsets {} to {} of the topic {}, partition {}, are lost: Kafka deleted them before they "
                           "were read.",
                           next, bounds.oldest - 1, topic, partition),
               bounds.oldest};
  }
  if (!rejection) return std::nullopt;
  // Without the leader's word, any of the log may be new, and reading twice is better than skipping.
  const int64_t resume_at = std::max(rejection->diverges_at.value_or(0), bounds.oldest);
  return Gap{std::format("The log of the topic {}, partition {}, was truncated after it had been read up to offset {}. "
                         "Rows already stored may no longer be in Kafka, and reading can only go on from offset {}.",
                         topic, partition, next, resume_at),
             resume_at};
}

std::string JoinFirst(std::vector<std::string> gaps) {
  if (const size_t count = gaps.size(); count > kGapsNamed) {
    gaps.resize(kGapsNamed);
    gaps.push_back(std::format("There are gaps in {} more partitions.", count - kGapsNamed));
  }
  return Join(gaps, "\n");
}

}  // namespace

Ledger::Ledger(Position position, const TopicFilter& filter, bool accept_gaps)
    : position_(std::move(position)), filter_(filter), accept_gaps_(accept_gaps) {
  for (const auto& [name, topic] : position_.topics) {
    if (topic.missing || !filter_.Covers(name)) continue;
    topics_[name].resize(topic.partitions.size(), {.forgiving = accept_gaps});
  }
}

bool Ledger::Adopt(const Survey& survey) {
  bool changed = AdoptCluster(survey.cluster);
  for (const auto& [name, seen] : survey.topics) {
    if (seen.refusal.empty() && !retired_ids_.contains(seen.id)) changed |= AdoptTopic(name, seen);
  }
  changed |= DropMissing(survey);
  accept_gaps_ = false;
  return changed;
}

bool Ledger::AdoptCluster(const std::string& cluster) {
  if (cluster.empty() || cluster == position_.cluster) return false;
  if (!position_.cluster.empty()) {
    const std::string text = std::format(
        "The brokers are the cluster {}, but the stream has been reading the cluster {}. Its offsets mean nothing "
        "here, so reading can only go on from the start of each topic.",
        cluster, position_.cluster);
    if (!accept_gaps_) throw GapError(text);
    notes_.push_back(text);
    position_.topics.clear();
    topics_.clear();
  }
  position_.cluster = cluster;
  return true;
}

bool Ledger::AdoptTopic(const std::string& name, const TopicSurvey& seen) {
  auto [entry, fresh] = position_.topics.try_emplace(name);
  TopicPosition& topic = entry->second;
  const bool has_ids = !topic.id.empty() && !seen.id.empty();
  if (has_ids ? topic.id != seen.id : topic.missing) {
    notes_.push_back(std::format(
        "The topic {} was deleted and created again. The new one is read from its start, and the rows of the old one "
        "are kept.",
        name));
    if (has_ids) retired_ids_.insert(topic.id);
    topic = {};
    topics_.erase(name);
    fresh = true;
  } else if (topic.missing) {
    notes_.push_back(std::format("The topic {} is back, and is read from where it was left.", name));
  }
  const bool renamed = !seen.id.empty() && std::exchange(topic.id, seen.id) != seen.id;
  topic.missing = false;

  const auto [reading, added] = topics_.try_emplace(name);
  std::vector<PartitionState>& states = reading->second;
  const size_t before = states.size();
  const size_t width = std::max(topic.partitions.size(), seen.partitions.size());
  topic.partitions.resize(width);
  states.resize(width, {.forgiving = fresh || accept_gaps_});
  for (size_t i = 0; i < seen.partitions.size(); ++i) {
    if (seen.partitions[i]) states[i].end = seen.partitions[i]->end;
  }
  return added || renamed || width != before;
}

bool Ledger::DropMissing(const Survey& survey) {
  return 0 < std::erase_if(topics_, [&](const auto& entry) {
           const std::string& name = entry.first;
           if (survey.topics.contains(name)) return false;
           position_.topics.at(name).missing = true;
           notes_.push_back(std::format(
               "The topic {} was deleted, or is hidden from this login. Its rows are kept, and it is read again if it "
               "comes back.",
               name));
           return true;
         });
}

void Ledger::CheckGaps(const Survey& survey) {
  std::vector<std::string> refused;
  std::vector<std::string> forgiven;
  for (auto& [name, states] : topics_) {
    TopicPosition& topic = position_.topics.at(name);
    const auto seen = survey.topics.find(name);
    const size_t width =
        seen == survey.topics.end() || seen->second.id != topic.id ? 0 : seen->second.partitions.size();
    for (size_t i = 0; i < states.size(); ++i) {
      // If it cannot be judged now, the leader will reject the cursor again.
      const auto rejection = std::exchange(states[i].rejection, std::nullopt);
      if (i >= width || !seen->second.partitions[i]) continue;
      const auto gap = FindGap(name, i, topic.partitions[i].next, *seen->second.partitions[i], rejection);
      if (!gap) continue;
      const bool forgive = states[i].forgiving && !states[i].proven;
      (forgive ? forgiven : refused).push_back(gap->text);
      if (forgive) topic.partitions[i] = {.next = gap->resume_at};
    }
  }
  if (!forgiven.empty()) notes_.push_back(JoinFirst(std::move(forgiven)));
  if (!refused.empty()) throw GapError(JoinFirst(std::move(refused)));
}

std::vector<std::string> Ledger::TakeNotes() { return std::exchange(notes_, {}); }

}  // namespace forebay::kafka
