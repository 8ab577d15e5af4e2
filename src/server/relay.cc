#include "server/relay.h"

#include <utility>

namespace forebay::server {
namespace {

constexpr size_t kBufferBytes = size_t{1} << 20;

}  // namespace

Relay::Relay(Work work)
    : thread_([this, work = std::move(work)](const std::stop_token& stop) {
        std::exception_ptr failure;
        try {
          work([&](std::string_view bytes) { Put(bytes, stop); }, stop);
        } catch (...) {
          failure = std::current_exception();
        }
        const std::scoped_lock lock(mutex_);
        failure_ = failure;
        output_.last = true;
        changed_.notify_all();
      }) {}

void Relay::Put(std::string_view bytes, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, stop, [&] { return output_.bytes.size() < kBufferBytes; });
  ThrowIfStopped(stop);
  output_.bytes += bytes;
  if (output_.bytes.size() >= kBufferBytes) changed_.notify_all();
}

std::optional<Relay::Output> Relay::Take(Duration timeout) {
  std::unique_lock lock(mutex_);
  if (!changed_.wait_for(lock, timeout, [&] { return output_.last || output_.bytes.size() >= kBufferBytes; }))
    return std::nullopt;
  if (failure_) std::rethrow_exception(failure_);
  changed_.notify_all();
  return Output{.bytes = std::exchange(output_.bytes, {}), .last = output_.last};
}

}  // namespace forebay::server
