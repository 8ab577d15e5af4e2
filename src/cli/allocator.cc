#include "cli/allocator.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>

namespace forebay::cli {

void RestartWithTunedAllocator(char** words) {
  constexpr auto kSettings = "JE_ARROW_MALLOC_CONF";
  if (std::getenv(kSettings) != nullptr) return;
  // Batches are freed by other threads than those that built them. Arrow's default allocator keeps that memory for each
  // builder, which with many streams is several times the budget. One arena of huge pages reuses it.
  setenv("ARROW_DEFAULT_MEMORY_POOL", "jemalloc", /*replace=*/0);
  setenv(kSettings, "narenas:1,dirty_decay_ms:10000,thp:always", /*replace=*/1);
  // If this fails, the program goes on untuned.
  std::error_code ignored;
  execv(std::filesystem::read_symlink("/proc/self/exe", ignored).c_str(), words);
}

}  // namespace forebay::cli
