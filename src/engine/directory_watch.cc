#include "engine/directory_watch.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "base/error.h"

namespace forebay::engine {

DirectoryWatch::DirectoryWatch(const std::filesystem::path& directory) {
  // ClickHouse keeps databases in `metadata` and tables in `store`.
  for (const auto& path : {directory, directory / "metadata", directory / "store"}) {
    if (mkdir(path.c_str(), S_IRWXU) != 0 && errno != EEXIST) FailWithErrno("Cannot create " + path.string());
    Descriptor folder(open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (folder.get() < 0)
      FailWithErrno(std::format("Move {} away: the engine cannot use it as a folder", path.string()));
    folders_.emplace_back(path, std::move(folder));
  }
}

bool DirectoryWatch::Intact() const {
  return std::ranges::all_of(folders_, [](const auto& folder) {
    struct stat named{};
    struct stat held{};
    return stat(folder.first.c_str(), &named) == 0 && fstat(folder.second.get(), &held) == 0 &&
           named.st_dev == held.st_dev && named.st_ino == held.st_ino;
  });
}

}  // namespace forebay::engine
