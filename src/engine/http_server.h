#pragma once

#include <string>

#include "engine/database.h"

namespace forebay::engine {

// Answers ClickHouse's HTTP protocol on a listening socket that does not block. Ends only by throwing.
[[noreturn]] void ServeHttp(int listener, Database& database, const std::string& admin_password);

}  // namespace forebay::engine
