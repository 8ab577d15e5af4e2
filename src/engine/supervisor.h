#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "base/address.h"

namespace forebay::engine {

struct EngineOptions {
  std::filesystem::path directory;  // All that the engine stores. It may be deleted at any time.
  Address listen;
  std::string admin_password;
};

struct EngineStatus {
  bool running = false;  // It is accepting queries.
  int pid = 0;
  int restarts = 0;
  std::string error;  // Why it last stopped, while it is not running.
};

// Keeps `forebay engine` running as a child process, which ends when this object or this process does. Thread-safe.
class Supervisor final {
 public:
  // Throws if the address cannot be bound. Does not wait for the engine to start.
  explicit Supervisor(EngineOptions options);
  ~Supervisor();
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;

  // The port is the real one, and stays the same across restarts.
  [[nodiscard]] Address address() const;
  [[nodiscard]] EngineStatus Status() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace forebay::engine
