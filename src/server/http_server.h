#pragma once

#include <functional>
#include <map>
#include <memory>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "base/address.h"
#include "base/http_client.h"

namespace httplib {
class Server;
}

namespace forebay::server {

struct Request {
  std::map<std::string, std::string> parameters;  // From the path and the query.
  std::string body;
  std::stop_token stop;  // Requested when the client has gone, or the server is stopping.

  // Throws kInvalid if it is missing.
  [[nodiscard]] const std::string& Parameter(const std::string& name) const;
};

struct Route {
  std::string method;
  std::string path;  // A part such as :name is a parameter.
  std::string content_type;
  // An Error becomes {"error": message} with a fitting status. Once output is on its way, it cuts the connection.
  std::function<void(const Request&, const ByteSink&)> handle;
};

// Serves routes to those who log in as the admin.
class HttpServer final {
 public:
  // Binds the address. Clients queue until Start.
  HttpServer(const Address& address, const std::string& admin_password);
  ~HttpServer();

  [[nodiscard]] const Address& address() const { return address_; }

  void Start(const std::vector<Route>& routes);
  // Returns when no handler is running.
  void Stop();

 private:
  std::unique_ptr<httplib::Server> server_;
  Address address_;
  std::jthread thread_;
};

}  // namespace forebay::server
