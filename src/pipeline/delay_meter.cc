#include "pipeline/delay_meter.h"

#include <algorithm>
#include <cmath>

namespace forebay::pipeline {
namespace {

constexpr size_t kMostSamples = 128;
constexpr size_t kMostUnseen = 1024;
constexpr int64_t kMinutes = 5;
constexpr double kBucketRatio = 1.05;  // Bucket n ends at this to the power of n, in milliseconds.

int64_t ThisMinute() { return Clock::now().time_since_epoch() / 1min; }

}  // namespace

void EventTimes::Keep(int64_t micros) {
  if (sample_.size() == kMostSamples) {
    for (size_t i = 0; i < kMostSamples / 2; ++i) sample_[i] = sample_[2 * i];
    sample_.resize(kMostSamples / 2);
    stride_ *= 2;
  }
  sample_.push_back(micros);
}

void DelayMeter::Committed(Version commit, std::vector<TableName> tables, EventTimes times) {
  const std::scoped_lock lock(mutex_);
  if (times.count() > 0 && unseen_.size() < kMostUnseen)
    unseen_.emplace_back(commit, std::move(tables), std::move(times));
}

void DelayMeter::Observe(const std::function<Version(const TableName&)>& shown_through) {
  const std::scoped_lock lock(mutex_);
  const int64_t now = WallMicros();
  for (; !unseen_.empty(); unseen_.pop_front()) {
    const auto& [commit, tables, times] = unseen_.front();
    if (std::ranges::any_of(tables, [&](const TableName& table) { return shown_through(table) < commit; })) break;
    if (minutes_.empty() || minutes_.back().number != ThisMinute()) minutes_.push_back({ThisMinute()});
    if (std::ssize(minutes_) > kMinutes) minutes_.pop_front();

    for (const int64_t time : times.sample()) {
      const double bucket =
          std::ceil(std::log(std::max(static_cast<double>(now - time) / 1000, 1.0)) / std::log(kBucketRatio));
      minutes_.back().messages[std::min(static_cast<size_t>(bucket), kBuckets - 1)] +=
          static_cast<double>(times.count()) / static_cast<double>(times.sample().size());
    }
  }
}

bool DelayMeter::waiting() const {
  const std::scoped_lock lock(mutex_);
  return !unseen_.empty();
}

Delays DelayMeter::Read() const {
  const std::scoped_lock lock(mutex_);
  std::vector<double> at_most(kBuckets);
  for (size_t bucket = 0; bucket < kBuckets; ++bucket) {
    at_most[bucket] = bucket == 0 ? 0 : at_most[bucket - 1];
    for (const Minute& minute : minutes_)
      at_most[bucket] += ThisMinute() - minute.number < kMinutes ? minute.messages[bucket] : 0;
  }
  if (at_most.back() == 0) return {};
  const auto quantile = [&](double share) {
    return std::round(
        std::pow(kBucketRatio, std::ranges::lower_bound(at_most, at_most.back() * share) - at_most.begin()));
  };
  return {std::llround(at_most.back()), quantile(0.5), quantile(0.9), quantile(0.99), quantile(1)};
}

}  // namespace forebay::pipeline
