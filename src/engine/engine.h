#pragma once

namespace forebay::engine {

// The body of `forebay engine`, which only a Supervisor starts. Returns the exit code.
int RunEngine();

}  // namespace forebay::engine
