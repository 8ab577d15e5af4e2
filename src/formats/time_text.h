#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace forebay::formats {

using Nanos = __int128;

inline constexpr int64_t kNanosPerSecond = 1'000'000'000;
inline constexpr int64_t kNanosPerDay = 86'400 * kNanosPerSecond;

// Since 1970 in UTC, from an ISO 8601 date with or without a time, such as "2024-05-01 12:30:00.25+02". One that names
// no zone is in UTC. A leap second and a fraction of a nanosecond give nothing.
std::optional<Nanos> ParseMoment(std::string_view text);

// Since midnight, from "12:30", "12:30:00.25" or "12:30:00Z".
std::optional<Nanos> ParseTimeOfDay(std::string_view text);

}  // namespace forebay::formats
