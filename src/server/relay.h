#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>

#include "base/http_client.h"
#include "base/waiting.h"

namespace forebay::server {

// Runs a request's work on a thread of its own, and passes its output on through a bounded buffer. The connection's
// thread stays free to notice that the client has gone, and destroying the relay stops the work.
class Relay final {
 public:
  using Work = std::function<void(const ByteSink&, const std::stop_token&)>;

  explicit Relay(Work work);

  struct Output {
    std::string bytes;
    bool last = false;
  };
  // A full buffer, or the rest of the output. Nothing on timeout. Throws what the work threw.
  std::optional<Output> Take(Duration timeout);

 private:
  void Put(std::string_view bytes, const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any changed_;
  Output output_;
  std::exception_ptr failure_;
  std::jthread thread_;
};

}  // namespace forebay::server
