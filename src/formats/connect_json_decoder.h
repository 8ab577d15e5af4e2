#pragma once

#include <memory>

#include "formats/decoder.h"

namespace forebay::formats {

// Gives what the JSON decoder gives, but parses a Kafka Connect schema only the first time that a message starts with
// it. The schema is most of such a message.
std::unique_ptr<Decoder> MakeConnectJsonDecoder();

}  // namespace forebay::formats
