#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace forebay::postgres {

// A place in the write-ahead log. As a position, it means: every transaction whose commit record starts below it.
enum class Lsn : uint64_t {};

// PostgreSQL's own spelling, such as 16/B374D848.
std::string ToString(Lsn lsn);
Lsn ParseLsn(std::string_view text);

}  // namespace forebay::postgres
