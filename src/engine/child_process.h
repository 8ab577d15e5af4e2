#pragma once

#include <sys/types.h>

#include <chrono>
#include <string>

#include "base/files.h"
#include "engine/lifeline.h"

namespace forebay::engine {

// One run of `forebay engine`, as the supervisor sees it. The destructor kills it.
class ChildProcess final {
 public:
  ChildProcess(const Assignment& assignment, int listener);
  ~ChildProcess();
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] int lifeline() const { return lifeline_.get(); }
  // Readable when the process has printed something, or has ended.
  [[nodiscard]] int output() const { return output_.get(); }

  // Logs what the process has printed. Does not block.
  void RelayOutput();

  // Gives the process `grace` to end by itself, then kills it. Returns how it ended, for a person.
  std::string Reap(std::chrono::milliseconds grace);

 private:
  pid_t pid_ = 0;  // 0 once reaped.
  Descriptor lifeline_;
  Descriptor output_;
  std::string directory_;
  std::string last_words_;
};

}  // namespace forebay::engine
