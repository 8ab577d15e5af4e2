#include "base/secret.h"

#include <openssl/crypto.h>
#include <openssl/rand.h>

#include <vector>

#include "base/error.h"

namespace forebay {

std::string RandomHex(size_t bytes) {
  std::vector<unsigned char> random(bytes);
  Ensure(RAND_bytes(random.data(), static_cast<int>(bytes)) == 1);
  std::string hex;
  for (const unsigned char byte : random) hex += std::format("{:02x}", byte);
  return hex;
}

bool SecretsMatch(std::string_view given, std::string_view expected) {
  return given.size() == expected.size() && CRYPTO_memcmp(given.data(), expected.data(), given.size()) == 0;
}

}  // namespace forebay
