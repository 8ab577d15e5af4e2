#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace forebay {

using Json = nlohmann::json;

// Bytes that are not UTF-8, which a source's error message may hold, become U+FFFD.
inline std::string Dump(const Json& value, int indent = -1) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace forebay
