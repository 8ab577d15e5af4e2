#include "base/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "base/error.h"

namespace forebay {
namespace {

void SyncParent(const std::filesystem::path& path) {
  const auto parent = std::filesystem::absolute(path).parent_path();
  if (fsync(OpenFile(parent, O_RDONLY | O_DIRECTORY).get()) != 0) FailWithErrno("Cannot sync " + parent.string());
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

Descriptor OpenFile(const std::filesystem::path& path, int flags) {
  const int number = open(path.c_str(), flags | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (number < 0) FailWithErrno("Cannot open " + path.string());
  return Descriptor(number);
}

std::string ReadFile(const std::filesystem::path& path) {
  const Descriptor file = OpenFile(path, O_RDONLY);
  std::string content;
  std::array<char, 4096> chunk;
  while (const ssize_t size = read(file.get(), chunk.data(), chunk.size())) {
    if (size < 0) FailWithErrno("Cannot read " + path.string());
    content.append(chunk.data(), size);
  }
  return content;
}

void WriteFileDurably(const std::filesystem::path& path, std::string_view content) {
  const std::filesystem::path partial = path.string() + ".partial";
  try {
    const Descriptor file = OpenFile(partial, O_WRONLY | O_CREAT | O_TRUNC);
    while (!content.empty()) {
      const ssize_t written = write(file.get(), content.data(), content.size());
      if (written < 0) FailWithErrno("Cannot write " + path.string());
      content.remove_prefix(written);
    }
    if (fdatasync(file.get()) != 0 || rename(partial.c_str(), path.c_str()) != 0) {
      FailWithErrno("Cannot write " + path.string());
    }
  } catch (const Error&) {
    unlink(partial.c_str());
    throw;
  }
  SyncParent(path);
}

void CreateDirectoryDurably(const std::filesystem::path& path) {
  if (path.empty() || access(path.c_str(), F_OK) == 0) return;
  if (path.has_relative_path()) CreateDirectoryDurably(path.parent_path());
  if (mkdir(path.c_str(), S_IRWXU) != 0 && errno != EEXIST) FailWithErrno("Cannot create " + path.string());
  SyncParent(path);
}

}  // namespace forebay
