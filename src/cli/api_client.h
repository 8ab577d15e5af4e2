#pragma once

#include <filesystem>
#include <stop_token>
#include <string>

#include "base/http_client.h"
#include "base/json.h"

namespace forebay::cli {

// How a command finds the running server.
struct ServerLocation {
  std::filesystem::path data = "forebay-data";
  std::string url;  // If not empty, it wins.
};

// Throws the server's own message when it refuses. Not thread-safe.
class ApiClient final {
 public:
  explicit ApiClient(const ServerLocation& location);

  // `request.path` is under /api/v1/. Returns the body, unless the request has a sink.
  std::string Send(HttpRequest request, const std::stop_token& stop = {});
  Json Call(const std::string& method, const std::string& path, const HttpParameters& parameters = {},
            const Json& body = {});

 private:
  HttpClient http_;
};

}  // namespace forebay::cli
