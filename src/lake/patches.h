#pragma once

#include <string>
#include <string_view>

namespace forebay::lake {

// The members of `patch`, after those of `object` that it does not name. Both are JSON objects with members and no
// blanks, and their values are passed on as they are written.
std::string Patched(std::string_view object, std::string_view patch);

}  // namespace forebay::lake
