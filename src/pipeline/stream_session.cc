#include "pipeline/stream_session.h"

#include "base/log.h"

namespace forebay::pipeline {
namespace {

// A commit costs the catalog and ClickHouse a sync each, so many streams take longer turns than one.
constexpr Duration kLiveIntervalPerStream = 20ms;
constexpr Duration kLongestLiveInterval = 500ms;
constexpr Duration kBulkInterval = 1s;
constexpr Duration kIdleWait = 50ms;
constexpr Duration kFetchWait = 20ms;
constexpr Duration kStatusInterval = 1s;
constexpr Duration kConfirmInterval = 900ms;
constexpr int64_t kBacklogMessages = 2000;
constexpr size_t kLeastBuffer = size_t{4} << 20;
constexpr size_t kMostNotes = 20;

size_t BufferBytes(const StreamSetting& setting) {
  return std::max(setting.budget.batch_bytes() / std::max<size_t>(setting.streams, 1), kLeastBuffer);
}

}  // namespace

StreamSession::StreamSession(const StreamDefinition& stream, StreamSetting& setting, StreamBoard& board,
                             bool accept_gaps, const std::stop_token& stop)
    : stream_(stream),
      setting_(setting),
      board_(board),
      stop_(stop),
      writer_(std::in_place, stream, setting, board, stop),
      consumer_(stream.subscription, writer_->intake().position().kafka, accept_gaps, BufferBytes(setting), stop) {
  Commit();
  writer_->Drain();
}

void StreamSession::Run() {
  Clock::time_point committed_at;
  std::string committed;
  for (bool more = true;;) {
    ThrowIfStopped(stop_);
    if (!more) {
      writer_->Drain();
      if (barriers_.empty())
        SleepFor(committed_at +
                     std::min<Duration>(kLiveIntervalPerStream * setting_.streams.load(), kLongestLiveInterval) -
                     Clock::now(),
                 stop_);
      consumer_.Wait(kIdleWait);
    }
    const auto started = Clock::now();
    const uint64_t passed = barriers_passed_;
    try {
      more = Fill();
      PassBarriers();
    } catch (const Error&) {
      // What came before an outage or a gap is sound.
      if (!stop_.stop_requested()) {
        Commit();
        writer_->Drain();
      }
      throw;
    }
    if (std::string position = consumer_.Position();
        position != committed || barriers_passed_ > passed || started - committed_at >= kStatusInterval) {
      Commit();
      committed = std::move(position);
      committed_at = started;
    } else {
      writer_->Release();
    }
  }
}

bool StreamSession::Fill() {
  writer_->Reserve();
  const auto deadline = Clock::now() + kBulkInterval;
  StreamIntake& intake = writer_->intake();
  const std::function<void(const kafka::Message&)> add = [&](const kafka::Message& message) { intake.Add(message); };
  while (!writer_->full() && Clock::now() < deadline && !stop_.stop_requested()) {
    if (consumer_.Read(add) > 0) continue;
    if (!Behind()) return false;
    consumer_.Wait(kFetchWait);
  }
  return true;
}

bool StreamSession::Behind() const {
  int64_t lag = 0;
  for (const kafka::PartitionProgress& partition : consumer_.Progress())
    lag += std::max<int64_t>(partition.end - partition.next, 0);
  return lag >= kBacklogMessages && consumer_.Trouble().empty();
}

void StreamSession::PassBarriers() {
  if (const uint64_t requested = board_.barrier_requested.count(); requested > barriers_taken_) {
    barriers_.push_back({.number = requested, .reached = consumer_.MarkEnd()});
    barriers_taken_ = requested;
  }
  for (; !barriers_.empty() && barriers_.front().reached(); barriers_.pop_front())
    barriers_passed_ = barriers_.front().number;
}

void StreamSession::Commit() {
  std::string position = consumer_.Position();
  writer_->intake().position().kafka = position;
  std::vector<std::string> notes = consumer_.TakeNotes();
  for (const std::string& note : notes) LogWarning("{}: {}", stream_.name, note);
  writer_->Commit([this, position = std::move(position), notes = std::move(notes), met = barriers_passed_,
                   partitions = consumer_.Progress(), trouble = consumer_.Trouble()](StreamStatus& status) mutable {
    if (position != confirmed_ && Clock::now() - confirmed_at_ >= kConfirmInterval) {
      consumer_.Confirm(position);
      confirmed_ = position;
      confirmed_at_ = Clock::now();
    }
    status.attached = true;
    status.error = std::move(trouble);
    status.stopped = false;
    status.partitions = std::move(partitions);
    status.barriers_met = std::max(status.barriers_met, met);
    status.notes.insert(status.notes.end(), notes.begin(), notes.end());
    if (status.notes.size() > kMostNotes) status.notes.erase(status.notes.begin(), status.notes.end() - kMostNotes);
  });
}

}  // namespace forebay::pipeline
