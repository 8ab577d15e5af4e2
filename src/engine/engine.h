#pragma once

namespace forebay::engine {

// The body of `forebay engine`, which only a Supervisor starts. It ends the process itself.
int RunEngine();

}  // namespace forebay::engine
