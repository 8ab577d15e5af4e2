#pragma once

#include <functional>
#include <stop_token>
#include <string>
#include <thread>

#include "clickhouse/follower.h"
#include "lake/lake.h"
#include "lake/resolver.h"

namespace forebay::pipeline {

// The lake's background work, on a thread of its own: it resolves each commit at once, merges small ones, and expires
// what is old.
class Caretaker final {
 public:
  Caretaker(lake::Lake& lake, const clickhouse::Follower& follower);

 private:
  void Run(const std::stop_token& stop);
  void ExpireRows();
  // Returns false if it should be tried again.
  bool Tend(GenerationId generation, const std::function<void()>& work);

  lake::Lake& lake_;
  const clickhouse::Follower& follower_;
  lake::Resolver resolver_;
  std::string last_error_;
  std::jthread thread_;
};

}  // namespace forebay::pipeline
