#include "kafka/watcher.h"

#include <utility>

#include "base/error.h"
#include "kafka/position.h"

namespace forebay::kafka {
namespace {

constexpr Duration kSurveyEvery = 3s;
constexpr Duration kMirrorEvery = 1s;
constexpr Duration kPatience = 5s;
constexpr Duration kLastWords = 200ms;

// Leaves out the offsets that belong to another cluster, or to an earlier topic of the same name.
Offsets OffsetsToMirror(const Position& position, const Survey& survey) {
  Offsets offsets;
  if (position.cluster != survey.cluster) return offsets;
  for (const auto& [name, topic] : position.topics) {
    const auto seen = survey.topics.find(name);
    if (seen == survey.topics.end() || seen->second.id != topic.id) continue;
    for (int32_t i = 0; const Cursor& cursor : topic.partitions) offsets[{name, i++}] = cursor.next;
  }
  return offsets;
}

}  // namespace

Watcher::Watcher(const Subscription& subscription, const TopicFilter& filter, Signal& news)
    : filter_(filter),
      news_(news),
      cluster_(subscription, kPatience, stop_.get_token()),
      mirror_(cluster_.client(), subscription.group),
      thread_([this](const std::stop_token& stop) {
        const std::stop_callback forward(stop, [this] { stop_.request_stop(); });
        Run();
      }) {}

Watcher::Finding Watcher::Latest() const {
  const std::scoped_lock lock(mutex_);
  return latest_;
}

uint64_t Watcher::Hurry() {
  const std::scoped_lock lock(mutex_);
  work_.Raise();
  return wanted_ = begun_ + 1;
}

void Watcher::Confirm(const std::string& position) {
  const std::scoped_lock lock(mutex_);
  confirmed_ = position;
}

std::vector<std::string> Watcher::TakeNotes() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(notes_, {});
}

void Watcher::Run() {
  Clock::time_point next_survey;
  while (!stop_.stop_requested()) {
    const uint64_t seen = work_.count();
    std::unique_lock lock(mutex_);
    const bool due = wanted_ > begun_ || Clock::now() >= next_survey;
    if (due) ++begun_;
    lock.unlock();
    if (due) {
      SurveyOnce();
      next_survey = Clock::now() + (Latest().trouble.empty() ? kSurveyEvery : Duration::zero());
    }
    mirror_.Collect(0s);
    MirrorOnce();
    work_.WaitPast(seen, kMirrorEvery, stop_.get_token());
  }
  mirror_.Collect(0s);
  // The first answer may be for an earlier position.
  for (int i = 0; i < 2 && !MirrorOnce(); ++i) mirror_.Collect(kLastWords);
}

void Watcher::SurveyOnce() {
  Finding finding;
  try {
    finding.survey = std::make_shared<const Survey>(cluster_.TakeSurvey(filter_));
    finding.trouble = finding.survey->Shortfall();
  } catch (const std::exception& error) {
    if (stop_.stop_requested()) return;
    finding.trouble = error.what();
  }
  const std::scoped_lock lock(mutex_);
  finding.round = begun_;
  latest_ = std::move(finding);
  news_.Raise();
}

// Returns whether there is nothing to wait for.
bool Watcher::MirrorOnce() {
  std::unique_lock lock(mutex_);
  if (std::string note = mirror_.TakeNote(); !note.empty()) notes_.push_back(std::move(note));
  const std::string position = confirmed_;
  const auto survey = latest_.survey;
  lock.unlock();
  return !survey || mirror_.Offer(OffsetsToMirror(Position::Parse(position), *survey));
}

}  // namespace forebay::kafka
