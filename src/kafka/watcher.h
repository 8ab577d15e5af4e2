#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "base/waiting.h"
#include "kafka/cluster.h"
#include "kafka/group_mirror.h"

namespace forebay::kafka {

// A thread that does a consumer's waiting on the network: it surveys the topics every few seconds, and mirrors
// confirmed positions to the group. Thread-safe.
class Watcher final {
 public:
  struct Finding {
    uint64_t round = 0;                    // Counts from 1.
    std::shared_ptr<const Survey> survey;  // Null if the brokers did not answer.
    std::string trouble;
  };

  // Raises `news` after each round. That and `filter` must outlive it.
  Watcher(const Subscription& subscription, const TopicFilter& filter, Signal& news);

  [[nodiscard]] Finding Latest() const;
  // Has a round begin as soon as it can, and returns the number of the first that begins after this call.
  uint64_t Hurry();
  void Confirm(const std::string& position);
  std::vector<std::string> TakeNotes();

 private:
  void Run();
  void SurveyOnce();
  bool MirrorOnce();

  const TopicFilter& filter_;
  Signal& news_;
  Signal work_;
  std::stop_source stop_;
  Cluster cluster_;
  GroupMirror mirror_;

  mutable std::mutex mutex_;
  Finding latest_;
  uint64_t begun_ = 0;
  uint64_t wanted_ = 1;
  std::string confirmed_;
  std::vector<std::string> notes_;

  std::jthread thread_;
};

}  // namespace forebay::kafka
