#pragma once

#include <map>
#include <string>

namespace forebay::kafka {

// librdkafka's settings, by name.
using Properties = std::map<std::string, std::string>;

// The user's properties, over Forebay's defaults and under the settings that its guarantees rest on. Throws kInvalid,
// naming the property, for one that would break a guarantee, load code or run a command.
Properties WithSafeSettings(const Properties& given);

// Takes the values of `given` out of a text that librdkafka or a broker wrote.
std::string Redact(std::string text, const Properties& given);

}  // namespace forebay::kafka
