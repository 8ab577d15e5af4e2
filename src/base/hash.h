#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace forebay {

// XXH3. These values are stored, so the functions never change.
uint64_t Hash64(std::string_view bytes);
std::array<uint8_t, 16> Hash128(std::string_view bytes);

}  // namespace forebay
