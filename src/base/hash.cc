#include "base/hash.h"

#include <xxhash.h>

#include <bit>

namespace forebay {

uint64_t Hash64(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

std::array<uint8_t, 16> Hash128(std::string_view bytes) {
  XXH128_canonical_t canonical;
  XXH128_canonicalFromHash(&canonical, XXH3_128bits(bytes.data(), bytes.size()));
  return std::bit_cast<std::array<uint8_t, 16>>(canonical);
}

}  // namespace forebay
