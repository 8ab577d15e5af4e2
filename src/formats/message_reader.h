#pragma once

#include <array>
#include <memory>
#include <stop_token>
#include <string>

#include "formats/decoder.h"
#include "formats/registry.h"

namespace forebay::formats {

enum class Format : uint8_t { kAvro, kJson, kRaw, kDebezium, kCanal };
inline constexpr std::array<std::string_view, 5> kFormatNames{"avro", "json", "raw", "debezium", "canal"};

struct Encoding {
  Format format = Format::kJson;
  RegistryAddress registry;
  std::string schema;  // Avro's, in place of a registry.
};

// Decodes the keys and values of messages. Not thread-safe.
class MessageReader final {
 public:
  MessageReader(const Encoding& encoding, const std::stop_token& stop);

  // As Decoder::Decode.
  Value ReadValue(std::string_view bytes, Arena& arena);
  // Producers often write keys in another way than values, so a key that cannot be decoded is taken as it is.
  Value ReadKey(std::string_view bytes, Arena& arena);

 private:
  bool avro_;  // By a schema file.
  std::unique_ptr<Registry> registry_;
  std::unique_ptr<Decoder> values_;  // Null for raw messages.
  std::unique_ptr<Decoder> framed_keys_;
  std::unique_ptr<Decoder> json_keys_;
};

}  // namespace forebay::formats
