#include "kafka/subscription.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "base/error.h"
#include "base/text.h"
#include "kafka/cluster.h"
#include "kafka/position.h"

namespace forebay::kafka {
namespace {

constexpr Duration kPatience = 8s;
// A topic that was just created takes a moment to reach every broker, and to get its leaders.
constexpr Duration kTopicDelay = 1s;
constexpr Duration kLeaderDelay = 5s;
constexpr size_t kNamesShown = 5;

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::ranges::iota(row, 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({row[j] + 1, row[j - 1] + 1, replaced}));
    }
  }
  return row.back();
}

std::string SuggestTopics(const std::string& wanted, const std::vector<std::string>& existing) {
  const std::string lower = AsciiLower(wanted);
  std::vector<std::pair<size_t, std::string>> similar;
  for (const std::string& name : existing) {
    const std::string other = AsciiLower(name);
    const size_t distance = EditDistance(lower, other);
    if (distance <= 2 || (other.contains(lower) && !IsInternalTopic(name))) similar.emplace_back(distance, name);
  }
  if (similar.empty()) return "Check the name, or create the topic first.";
  std::ranges::sort(similar);
  return std::format("Did you mean {}?", Join(similar | std::views::take(kNamesShown) | std::views::values, " or "));
}

class Checker final {
 public:
  Checker(const Subscription& subscription, const std::stop_token& stop)
      : filter_(subscription), stop_(stop), cluster_(subscription, kPatience, stop) {}

  Preflight Run(const Start& start) && {
    const Survey survey = AwaitTopics();
    Position position{.cluster = survey.cluster};
    for (const auto& [name, topic] : survey.topics) {
      result_.topics.push_back(name);
      position.topics[name].id = topic.id;
      for (int32_t i = 0; const auto& bounds : topic.partitions) {
        oldest_[{name, i}] = bounds->oldest;
        ends_[{name, i++}] = bounds->end;
      }
    }
    if (survey.topics.empty()) {
      result_.warnings.emplace_back(
          "No topic matches the pattern yet. It must match a whole name, as orders\\..* does. Topics that appear later "
          "are read from their start.");
    }
    for (const auto& [place, next] : Resolve(start)) {
      position.topics[place.first].partitions.push_back({.next = next});
      result_.messages += std::max<int64_t>(ends_.at(place) - next, 0);
      ++result_.partitions;
    }
    result_.position = position.ToText();
    return std::move(result_);
  }

 private:
  Survey AwaitTopics() {
    for (std::optional<Clock::time_point> first;; SleepFor(200ms, stop_)) {
      Survey survey = cluster_.TakeSurvey(filter_);
      if (!first) first = Clock::now();
      const Duration waited = Clock::now() - *first;
      const auto absent =
          std::ranges::find_if(filter_.named(), [&](const std::string& name) { return !survey.topics.contains(name); });
      if (absent != filter_.named().end()) {
        if (waited < kTopicDelay) continue;
        Fail(ErrorKind::kInvalid, "There is no topic {}. {}", *absent, SuggestTopics(*absent, cluster_.ListTopics()));
      }
      const std::string shortfall = survey.Shortfall();
      if (shortfall.empty()) return survey;
      if (waited >= kLeaderDelay) throw Error(ErrorKind::kInvalid, shortfall);
    }
  }

  Offsets Resolve(const Start& start) {
    switch (start.at) {
      case Start::At::kOldest:
        return oldest_;
      case Start::At::kNewest:
        return ends_;
      case Start::At::kTime:
        return AtTime(start.millis);
      case Start::At::kGroup:
        return AtGroup(start.group);
    }
    std::unreachable();
  }

  Offsets FindAll(int64_t time, rd_kafka_IsolationLevel_t isolation) {
    Offsets found = cluster_.FindOffsets(WithValue(ends_, time), isolation);
    if (found.size() < ends_.size()) Fail(ErrorKind::kInvalid, "A partition's leader did not answer. Try again.");
    return found;
  }

  Offsets AtTime(int64_t millis) {
    // Negative times mean other things to a broker.
    if (millis <= 0) return oldest_;
    if (millis > WallMicros() / 1000) {
      result_.warnings.emplace_back("The start time is in the future. Messages that arrive before it are read too.");
    }
    Offsets found = FindAll(millis, RD_KAFKA_ISOLATION_LEVEL_READ_COMMITTED);
    // The ends were taken first, so no message can fall between the two answers.
    for (auto& [place, offset] : found) offset = offset < 0 ? ends_.at(place) : offset;
    return found;
  }

  Offsets AtGroup(const std::string& group) {
    const Offsets committed = ends_.empty() || group.empty() ? Offsets() : cluster_.ReadGroup(group, ends_);
    if (committed.empty()) {
      Fail(ErrorKind::kInvalid,
           "The group {} has no offsets for these topics. Check its name, or start from oldest, newest or a time.",
           group);
    }
    const Offsets written = FindAll(RD_KAFKA_OFFSET_SPEC_LATEST, RD_KAFKA_ISOLATION_LEVEL_READ_UNCOMMITTED);
    Offsets found = oldest_;
    size_t expired = 0;
    for (const auto& [place, offset] : committed) {
      if (offset > written.at(place)) {
        Fail(ErrorKind::kInvalid,
             "The group {} is at offset {} of the topic {}, partition {}, which ends at {}. Its offsets may be for an "
             "earlier topic of that name. Start from oldest, newest or a time.",
             group, offset, place.first, place.second, written.at(place));
      }
      expired += offset < found.at(place) ? 1 : 0;
      found.at(place) = std::max(found.at(place), offset);
    }
    if (expired > 0) {
      result_.warnings.push_back(std::format(
          "In {} of {} partitions, Kafka has deleted messages that the group {} had not read. They are read from the "
          "oldest that is left.",
          expired, found.size(), group));
    }
    if (committed.size() < found.size()) {
      result_.warnings.push_back(
          std::format("The group {} has no offset for {} of {} partitions. They are read from their oldest message.",
                      group, found.size() - committed.size(), found.size()));
    }
    return found;
  }

  const TopicFilter filter_;
  const std::stop_token& stop_;
  Cluster cluster_;
  Offsets oldest_;
  Offsets ends_;
  Preflight result_;
};

}  // namespace

Preflight CheckSubscription(const Subscription& subscription, const Start& start, const std::stop_token& stop) {
  try {
    return Checker(subscription, stop).Run(start);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kUnavailable) throw;
    throw Error(ErrorKind::kInvalid, error.what());
  }
}

}  // namespace forebay::kafka
