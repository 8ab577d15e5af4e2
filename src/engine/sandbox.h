#pragma once

#include <filesystem>

namespace forebay::engine {

// Confines this thread and those that it starts later, for good. They may change only what is inside `own`, read only
// that, the libraries already loaded and a few system files, and run no program. Nothing else inside `hidden` can be
// read, wherever it lies. Returns false, having done nothing, if the kernel has no Landlock.
[[nodiscard]] bool Confine(const std::filesystem::path& own, const std::filesystem::path& hidden);

}  // namespace forebay::engine
