#pragma once

#include <unistd.h>

#include <filesystem>

#include "base/secret.h"

namespace forebay {

// In memory where the system allows, because the code under test syncs every file.
class TemporaryDirectory final {
 public:
  TemporaryDirectory() {
    const std::filesystem::path parent =
        access("/dev/shm", W_OK) == 0 ? "/dev/shm" : std::filesystem::temp_directory_path();
    path_ = parent / ("forebay-test-" + RandomHex(8));
    std::filesystem::create_directory(path_);
  }
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory() { std::filesystem::remove_all(path_); }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace forebay
