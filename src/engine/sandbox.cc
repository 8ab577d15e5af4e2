#include "engine/sandbox.h"

#include <fcntl.h>
#include <link.h>
#include <linux/landlock.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "base/error.h"
#include "base/files.h"

namespace forebay::engine {
namespace {

namespace fs = std::filesystem;

// The kernel headers that we build against describe only Landlock's first version.
constexpr uint64_t kFirstVersionRights = (LANDLOCK_ACCESS_FS_MAKE_SYM << 1U) - 1;
constexpr uint64_t kRefer = 1U << 13U;               // Since version 2.
constexpr uint64_t kTruncate = 1U << 14U;            // Since version 3.
constexpr uint64_t kScopeSocketsAndSignals = 0b11U;  // Since version 6.
struct RulesetAttributes {
  uint64_t files;
  uint64_t network;
  uint64_t scoped;
};

constexpr uint64_t kRead = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR;
constexpr uint64_t kNever = LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_BLOCK;

constexpr std::array kSystemPaths = {
    // Name resolution, which loads modules of the C library.
    "/lib", "/lib64", "/usr/lib", "/usr/lib64", "/etc/ld.so.cache", "/etc/nsswitch.conf", "/etc/resolv.conf",
    "/etc/hosts", "/etc/host.conf", "/etc/gai.conf", "/etc/services",
    // Time zones and certificate authorities.
    "/usr/share/zoneinfo", "/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/openssl.cnf", "/etc/pki/tls/certs",
    "/etc/pki/ca-trust", "/usr/share/ca-certificates", "/usr/local/share/ca-certificates",
    // The machine's size, and this process's use of it.
    "/proc/self", "/proc/self/exe", "/proc/cpuinfo", "/proc/meminfo", "/proc/stat", "/proc/sys/vm",
    "/sys/devices/system/cpu", "/sys/devices/system/node", "/sys/fs/cgroup", "/sys/kernel/mm/transparent_hugepage",
    "/dev/null", "/dev/random", "/dev/urandom"};

std::vector<fs::path> LoadedLibraries() {
  std::vector<fs::path> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t, void* found) {
        static_cast<std::vector<fs::path>*>(found)->emplace_back(library->dlpi_name);
        return 0;
      },
      &paths);
  return paths;
}

bool Contains(const fs::path& outer, const fs::path& inner) {
  return std::ranges::mismatch(outer, inner).in1 == outer.end();
}

void Allow(const Descriptor& ruleset, const fs::path& path, uint64_t rights) {
  const int target = open(path.c_str(), O_PATH | O_CLOEXEC);
  if (target < 0) return;
  // A rule holds for an inode, and /proc makes new ones for entries that nobody keeps open.
  const Descriptor closer(Contains("/proc", path) ? -1 : target);
  const landlock_path_beneath_attr rule{
      .allowed_access = fs::is_directory(path) ? rights : LANDLOCK_ACCESS_FS_READ_FILE, .parent_fd = target};
  if (syscall(SYS_landlock_add_rule, ruleset.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0) != 0) {
    FailWithErrno("Cannot let the engine use " + path.string());
  }
}

// Landlock has no rule that denies, so a folder above `hidden` is allowed entry by entry.
void AllowReadingAround(const Descriptor& ruleset, const fs::path& path, const fs::path& hidden) {
  if (!Contains(path, hidden)) {
    Allow(ruleset, path, kRead);
  } else if (path != hidden) {
    std::error_code unreadable;
    for (const auto& entry : fs::directory_iterator(path, unreadable)) {
      if (!entry.is_symlink()) AllowReadingAround(ruleset, entry.path(), hidden);
    }
  }
}

}  // namespace

bool Confine(const fs::path& own, const fs::path& hidden) {
  const auto version = syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION);
  // The first version forbids all renames between folders, which MergeTree cannot do without.
  if (version < 2) return false;
  const RulesetAttributes handled{.files = kFirstVersionRights | kRefer | (version >= 3 ? kTruncate : 0),
                                  .scoped = version >= 6 ? kScopeSocketsAndSignals : 0};
  const Descriptor ruleset(static_cast<int>(syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0)));
  if (ruleset.get() < 0) FailWithErrno("Cannot confine the engine");

  Allow(ruleset, own, handled.files & ~kNever);
  std::vector<fs::path> readable = LoadedLibraries();
  readable.insert(readable.end(), kSystemPaths.begin(), kSystemPaths.end());
  const fs::path real_hidden = fs::canonical(hidden);
  for (const fs::path& path : readable) {
    std::error_code missing;
    const fs::path real = fs::canonical(path, missing);
    if (!missing) AllowReadingAround(ruleset, real, real_hidden);
  }

  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || syscall(SYS_landlock_restrict_self, ruleset.get(), 0) != 0) {
    FailWithErrno("Cannot confine the engine");
  }
  return true;
}

}  // namespace forebay::engine
