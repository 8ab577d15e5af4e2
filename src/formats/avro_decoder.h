#pragma once

#include <memory>
#include <string>

#include "formats/decoder.h"
#include "formats/registry.h"

namespace forebay::formats {

// Reads messages in Confluent's framing, each by its writer's schema. One whose schema is a JSON Schema is read as
// JSON, and with `or_json` so is one that has no framing. An id that the registry lacks is not asked for again within
// a second, unless by a new decoder. The registry must outlive the decoder.
std::unique_ptr<Decoder> MakeAvroDecoder(Registry& registry, bool or_json = false);

// Reads messages that were all written with this schema: bare, in Confluent's framing, or in Avro's single-object
// encoding. Throws kInvalid if the schema is not valid.
std::unique_ptr<Decoder> MakeAvroDecoder(const std::string& schema);

}  // namespace forebay::formats
