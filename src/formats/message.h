#pragma once

#include <optional>
#include <string_view>

#include "change/value.h"

namespace forebay::formats {

struct Message {
  std::string_view topic;
  int64_t partition = 0;
  int64_t offset = 0;
  int64_t event_time = 0;  // In microseconds, like the next.
  int64_t ingest_time = 0;
  std::optional<std::string_view> key;
  std::optional<std::string_view> value;
  Value headers;  // A kMap of kBinary. It may be left NULL unless they are kept.
};

}  // namespace forebay::formats
