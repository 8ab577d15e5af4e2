#include "engine/supervisor.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <mutex>
#include <optional>
#include <thread>

#include "base/error.h"
#include "base/log.h"
#include "engine/child_process.h"
#include "engine/directory_watch.h"
#include "engine/lifeline.h"
#include "engine/listener.h"

namespace forebay::engine {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

constexpr milliseconds kTick{100};
constexpr milliseconds kLongestBackOff{5000};
constexpr milliseconds kHealthyRun{1000};      // A run this long resets the back-off.
constexpr milliseconds kClientPatience{5000};  // How long clients may queue for an engine that is starting.
constexpr milliseconds kStopGrace{3000};
constexpr milliseconds kDeletionGrace{2000};

}  // namespace

class Supervisor::Impl {
 public:
  explicit Impl(EngineOptions options)
      : assignment_{.directory = (std::filesystem::absolute(options.directory) / "").lexically_normal().parent_path(),
                    .admin_password = std::move(options.admin_password)},
        listener_(std::move(options.listen)),
        stop_(eventfd(0, EFD_CLOEXEC)) {
    if (stop_.get() < 0) FailWithErrno("Cannot start the engine");
    std::error_code reported_by_the_first_run;
    std::filesystem::create_directories(assignment_.directory.parent_path(), reported_by_the_first_run);
    thread_ = std::jthread([this] { Supervise(); });
  }

  ~Impl() { eventfd_write(stop_.get(), 1); }
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;

  [[nodiscard]] const Address& address() const { return listener_.address(); }

  [[nodiscard]] EngineStatus Status() const {
    const std::scoped_lock lock(mutex_);
    return status_;
  }

 private:
  void Supervise() {
    milliseconds back_off{0};
    while (true) {
      const std::string ending = TryRun();
      if (stopping_) return;
      if (ready_since_ && Clock::now() - *ready_since_ >= kHealthyRun) back_off = {};
      turn_away_from_ = ready_since_ ? Clock::now() + kClientPatience : Clock::now();
      LogWarning("{} Starting it again.", ending);
      Update([&](EngineStatus& status) { status = {.restarts = status.restarts + 1, .error = ending}; });
      for (const auto until = Clock::now() + back_off; !stopping_ && Clock::now() < until;) Wait(nullptr);
      if (stopping_) return;
      back_off = std::clamp(back_off * 2, kTick, kLongestBackOff);
    }
  }

  // Runs the engine once, and returns why it stopped.
  std::string TryRun() {
    ready_since_.reset();
    try {
      return Run();
    } catch (const std::exception& error) {
      return error.what();
    }
  }

  std::string Run() {
    const DirectoryWatch directory(assignment_.directory);
    ChildProcess child(assignment_, listener_.fd());
    Update([&](EngineStatus& status) { status.pid = child.pid(); });
    while (directory.Intact()) {
      const bool signalled = Wait(&child);
      if (stopping_) {
        SendSignal(child.lifeline(), kStop);
        return child.Reap(kStopGrace);
      }
      if (!signalled) continue;
      if (ReceiveSignal(child.lifeline()) != kReady) return child.Reap(kStopGrace);
      ready_since_ = Clock::now();
      turn_away_from_ = Clock::time_point::max();
      Update([](EngineStatus& status) {
        status.running = true;
        status.error.clear();
      });
    }
    child.Reap({});
    const std::string ending = std::format("The engine's directory {} was deleted.", assignment_.directory.string());
    Update([&](EngineStatus& status) { status = {.restarts = status.restarts, .error = ending}; });
    AwaitDeletion();
    return ending;
  }

  // A new engine that started under a running `rm -r` would lose some of its files, and make the command fail.
  void AwaitDeletion() {
    const auto until = Clock::now() + kDeletionGrace;
    std::error_code gone;
    while (!stopping_ && Clock::now() < until && !std::filesystem::is_empty(assignment_.directory, gone) && !gone) {
      Wait(nullptr);
    }
  }

  // Waits for up to one tick, and does the chores that come up. Returns whether the child's lifeline is readable.
  bool Wait(ChildProcess* child) {
    std::array<pollfd, 4> events = {{
        {.fd = stop_.get(), .events = POLLIN},
        {.fd = Clock::now() >= turn_away_from_ ? listener_.fd() : -1, .events = POLLIN},
        {.fd = child != nullptr ? child->output() : -1, .events = POLLIN},
        {.fd = child != nullptr ? child->lifeline() : -1, .events = POLLIN},
    }};
    poll(events.data(), events.size(), kTick.count());
    const auto& [stop, clients, output, lifeline] = events;
    stopping_ = stopping_ || stop.revents != 0;
    if (child != nullptr && output.revents != 0) child->RelayOutput();
    if (clients.revents != 0 && lifeline.revents == 0) listener_.TurnAway();
    return lifeline.revents != 0;
  }

  void Update(const auto& change) {
    const std::scoped_lock lock(mutex_);
    change(status_);
  }

  const Assignment assignment_;
  const Listener listener_;
  const Descriptor stop_;

  mutable std::mutex mutex_;
  EngineStatus status_;

  // These belong to the thread.
  bool stopping_ = false;
  std::optional<Clock::time_point> ready_since_;
  Clock::time_point turn_away_from_ = Clock::now() + kClientPatience;

  std::jthread thread_;
};

Supervisor::Supervisor(EngineOptions options) : impl_(std::make_unique<Impl>(std::move(options))) {}
Supervisor::~Supervisor() = default;
Address Supervisor::address() const { return impl_->address(); }
EngineStatus Supervisor::Status() const { return impl_->Status(); }

}  // namespace forebay::engine
