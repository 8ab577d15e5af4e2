#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

namespace forebay {

// Owns an open file descriptor.
class Descriptor final {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  [[nodiscard]] int get() const { return number_; }

 private:
  int number_;
};

// Takes the flags of open(2). A new file is private to its owner.
Descriptor OpenFile(const std::filesystem::path& path, int flags);

std::string ReadFile(const std::filesystem::path& path);

// After a crash or a loss of power, the file has its old content or all of the new.
void WriteFileDurably(const std::filesystem::path& path, std::string_view content);

// Makes the missing folders, private to their owner, so that they survive a loss of power.
void CreateDirectoryDurably(const std::filesystem::path& path);

}  // namespace forebay
