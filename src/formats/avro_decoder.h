#pragma once

#include <memory>
#include <string>

#include "formats/decoder.h"
#include "formats/registry.h"

namespace forebay::formats {

// Reads messages in Confluent's framing, each by its writer's schema. The registry must outlive the decoder.
std::unique_ptr<Decoder> MakeAvroDecoder(Registry& registry);

// Reads messages that were all written with this schema: bare, in Confluent's framing, or in Avro's single-object
// encoding. Throws kInvalid if the schema is not valid.
std::unique_ptr<Decoder> MakeAvroDecoder(const std::string& schema);

}  // namespace forebay::formats
