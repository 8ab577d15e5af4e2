#pragma once

#include <map>
#include <string>
#include <string_view>

#include "engine/query.h"

namespace forebay::engine {

// What ClickHouse's HTTP protocol reads from a request's URL and headers. A header that is absent is empty.
struct Request {
  std::multimap<std::string, std::string> parameters;
  std::string authorization;
  std::string user_header;
  std::string key_header;
  std::string database_header;
  std::string format_header;
  bool read_only = false;

  [[nodiscard]] std::string Parameter(const std::string& name) const;
};

// Throws unless the request carries the login of `admin`.
void Authenticate(const Request& request, std::string_view admin_password);

QueryOptions ReadOptions(const Request& request);

}  // namespace forebay::engine
