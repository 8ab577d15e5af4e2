#include "kafka/consumer.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "kafka/advice.h"
#include "kafka/fetcher.h"
#include "kafka/ledger.h"
#include "kafka/watcher.h"

namespace forebay::kafka {
namespace {

constexpr Duration kMarkPatience = 6s;
// Keeps brokers that contradict each other from causing a storm of connections.
constexpr Duration kRestartPause = 200ms;

}  // namespace

class Consumer::State final {
 public:
  State(Subscription subscription, std::string_view position, bool accept_gaps, size_t buffer_bytes,
        std::stop_token stop)
      : subscription_(std::move(subscription)),
        plan_(buffer_bytes),
        stop_(std::move(stop)),
        filter_(subscription_),
        ledger_(kafka::Position::Parse(position), filter_, accept_gaps),
        watcher_(subscription_, filter_, news_) {}

  void Wait(Duration timeout) {
    const uint64_t seen = news_.count();
    if (fetcher_) timeout = std::min(timeout, fetcher_->Slack());
    if (gap_ || timeout <= 0s) return;
    if (watcher_.Latest().round > round_) {
      SleepFor(std::min(timeout, fetcher_ ? Duration::zero() : restart_at_ - Clock::now()), stop_);
    } else {
      news_.WaitPast(seen, timeout, stop_);
    }
  }

  size_t Read(const std::function<void(const Message&)>& visit) {
    if (fetcher_ || Clock::now() >= restart_at_) Follow(watcher_.Latest());
    if (gap_) throw GapError(*gap_);
    if (!fetcher_) return 0;
    const size_t count = fetcher_->Read(visit, moved_);
    if (fetcher_->health() == Fetcher::Health::kStopped) {
      Discard();
      round_ = watcher_.Hurry() - 1;
    } else if (fetcher_->health() == Fetcher::Health::kMissized) {
      Restart();
    }
    return count;
  }

  const std::string& Position() {
    if (std::exchange(moved_, false)) position_text_ = ledger_.position().ToText();
    return position_text_;
  }

  std::function<bool()> MarkEnd() {
    const Watcher::Finding finding = AwaitWholeSurvey();
    Follow(finding);
    return [this, survey = finding.survey] { return HasRead(*survey); };
  }

  [[nodiscard]] std::vector<PartitionProgress> Progress() const {
    std::vector<PartitionProgress> progress;
    for (const auto& [name, states] : ledger_.topics()) {
      for (int32_t i = 0; const Cursor& cursor : ledger_.position().topics.at(name).partitions) {
        progress.push_back({name, i, cursor.next, std::max(cursor.next, states[i].end)});
        ++i;
      }
    }
    return progress;
  }

  [[nodiscard]] std::string Trouble() const {
    for (const auto& [name, states] : ledger_.topics()) {
      for (const PartitionState& state : states) {
        if (!state.trouble.empty()) return state.trouble;
      }
    }
    return watcher_.Latest().trouble;
  }

  std::vector<std::string> TakeNotes() {
    std::vector<std::string> notes = ledger_.TakeNotes();
    for (std::string& note : watcher_.TakeNotes()) notes.push_back(std::move(note));
    return notes;
  }

  Watcher& watcher() { return watcher_; }

 private:
  void Follow(const Watcher::Finding& finding) {
    if (finding.round <= round_ || gap_) return;
    round_ = finding.round;
    if (!finding.survey) return;
    moved_ = true;
    try {
      const bool changed = ledger_.Adopt(*finding.survey);
      if (fetcher_ && !changed && fetcher_->health() == Fetcher::Health::kGood) return;
      Discard();
      ledger_.CheckGaps(*finding.survey);
    } catch (const GapError& error) {
      gap_ = error.what();
      Discard();
      return;
    }
    brokers_ = finding.survey->brokers;
    Restart();
  }

  void Restart() {
    Discard();
    fetcher_ = std::make_unique<Fetcher>(subscription_, ledger_, plan_, brokers_, news_);
    restart_at_ = Clock::now() + kRestartPause;
  }

  // Closing joins librdkafka's threads, and one of them may be looking up a name.
  void Discard() {
    if (fetcher_) closer_ = std::jthread([old = std::move(fetcher_)]() mutable { old.reset(); });
  }

  Watcher::Finding AwaitWholeSurvey() {
    const auto deadline = Clock::now() + kMarkPatience;
    for (uint64_t wanted = watcher_.Hurry();;) {
      const uint64_t seen = news_.count();
      Watcher::Finding finding = watcher_.Latest();
      if (finding.round >= wanted && finding.trouble.empty()) return finding;
      ThrowIfStopped(stop_);
      if (Clock::now() >= deadline) {
        throw Error(ErrorKind::kUnavailable,
                    finding.trouble.empty() ? DescribeOutage(subscription_.brokers, "") : finding.trouble);
      }
      if (finding.round >= wanted) {
        SleepFor(kRestartPause, stop_);
        wanted = watcher_.Hurry();
      } else {
        news_.WaitPast(seen, deadline - Clock::now(), stop_);
      }
    }
  }

  [[nodiscard]] bool HasRead(const Survey& mark) const {
    if (gap_ || !fetcher_) return false;
    for (const auto& [name, seen] : mark.topics) {
      const auto states = ledger_.topics().find(name);
      if (states == ledger_.topics().end()) continue;
      const TopicPosition& topic = ledger_.position().topics.at(name);
      if (topic.id != seen.id) continue;
      for (size_t i = 0; i < std::min(seen.partitions.size(), topic.partitions.size()); ++i) {
        const int64_t ahead = topic.partitions[i].next - seen.partitions[i]->end;
        // A cursor past the end may be in a truncated log, which the leader is about to say.
        if (ahead < 0 || (ahead > 0 && !states->second[i].proven)) return false;
      }
    }
    return true;
  }

  const Subscription subscription_;
  FetchPlan plan_;
  size_t brokers_ = 1;
  const std::stop_token stop_;
  const TopicFilter filter_;
  Ledger ledger_;
  Signal news_;
  Watcher watcher_;
  std::jthread closer_;
  std::unique_ptr<Fetcher> fetcher_;  // Null until there is a survey after `round_`.
  uint64_t round_ = 0;                // The watcher's rounds up to this one are of no more use.
  Clock::time_point restart_at_;
  std::optional<std::string> gap_;
  bool moved_ = true;
  std::string position_text_;
};

Consumer::Consumer(const Subscription& subscription, std::string_view position, bool accept_gaps, size_t buffer_bytes,
                   std::stop_token stop)
    : state_(std::make_unique<State>(subscription, position, accept_gaps, buffer_bytes, std::move(stop))) {}

Consumer::~Consumer() = default;

void Consumer::Wait(Duration timeout) { state_->Wait(timeout); }

size_t Consumer::Read(const std::function<void(const Message&)>& visit) { return state_->Read(visit); }

std::string Consumer::Position() const { return state_->Position(); }

void Consumer::Confirm(const std::string& position) { state_->watcher().Confirm(position); }

std::function<bool()> Consumer::MarkEnd() { return state_->MarkEnd(); }

std::vector<PartitionProgress> Consumer::Progress() const { return state_->Progress(); }

std::string Consumer::Trouble() const { return state_->Trouble(); }

std::vector<std::string> Consumer::TakeNotes() { return state_->TakeNotes(); }

}  // namespace forebay::kafka
