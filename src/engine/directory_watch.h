#pragma once

#include <filesystem>
#include <utility>
#include <vector>

#include "base/files.h"

namespace forebay::engine {

// Creates the engine's directory if it is missing, and notices when it is deleted, emptied or replaced.
class DirectoryWatch final {
 public:
  explicit DirectoryWatch(const std::filesystem::path& directory);

  [[nodiscard]] bool Intact() const;

 private:
  // Holding a folder open keeps its inode number from passing to a new one.
  std::vector<std::pair<std::filesystem::path, Descriptor>> folders_;
};

}  // namespace forebay::engine
