#pragma once

namespace forebay::cli {

// Arrow's allocator takes its settings from the environment alone, as its library is loaded. Unless they are there,
// this sets them and starts the program again in the same process. For a time when there is one thread.
void RestartWithTunedAllocator(char** words);

}  // namespace forebay::cli
