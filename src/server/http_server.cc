#include "server/http_server.h"

#include <httplib.h>

#include <utility>

#include "base/error.h"
#include "base/json.h"
#include "base/secret.h"
#include "server/data_directory.h"
#include "server/relay.h"

namespace forebay::server {
namespace {

using Handling = httplib::Server::HandlerResponse;

constexpr size_t kLargestBody = size_t{16} << 20;
constexpr size_t kIdleThreads = 2;
constexpr size_t kMostThreads = 512;
constexpr Duration kClientCheck = 100ms;

int StatusOf(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::kInvalid:
      return httplib::BadRequest_400;
    case ErrorKind::kNotFound:
      return httplib::NotFound_404;
    case ErrorKind::kDenied:
      return httplib::Unauthorized_401;
    case ErrorKind::kTimeout:
      return httplib::GatewayTimeout_504;
    case ErrorKind::kUnavailable:
    case ErrorKind::kCancelled:
      return httplib::ServiceUnavailable_503;
    case ErrorKind::kDamaged:
    case ErrorKind::kInternal:
      break;
  }
  return httplib::InternalServerError_500;
}

void SendError(httplib::Response& response, int status, const std::string& message) {
  response.status = status;
  response.set_content(Dump({{"error", message}}), "application/json");
}

Relay::Output NextOutput(Relay& relay, const std::function<bool()>& client_gone, const std::stop_token& stop) {
  while (true) {
    if (auto output = relay.Take(kClientCheck)) return *std::move(output);
    if (stop.stop_requested() || client_gone()) Fail(ErrorKind::kCancelled, "The server is stopping.");
  }
}

void Answer(const Route& route, const httplib::Request& http, httplib::Response& response,
            const std::stop_token& stop) {
  Request request{.parameters = {http.path_params.begin(), http.path_params.end()}, .body = http.body};
  // Not http.params, which takes in the body if curl -d has called it a form.
  httplib::Params query;
  if (const size_t mark = http.target.find('?'); mark != std::string::npos)
    httplib::detail::parse_query_text(http.target.substr(mark + 1), query);
  request.parameters.insert(query.begin(), query.end());
  const auto relay =
      std::make_shared<Relay>([&route, request](const ByteSink& sink, const std::stop_token& own_stop) mutable {
        request.stop = own_stop;
        route.handle(request, sink);
      });
  Relay::Output first = NextOutput(*relay, http.is_connection_closed, stop);
  if (first.last) {
    response.set_content(std::move(first.bytes), route.content_type);
    return;
  }
  response.set_chunked_content_provider(
      route.content_type, [relay, output = std::move(first), gone = http.is_connection_closed, stop](
                              size_t, httplib::DataSink& sink) mutable {
        try {
          while (output.bytes.empty() || sink.write(output.bytes.data(), output.bytes.size())) {
            if (output.last) {
              sink.done();
              return true;
            }
            output = NextOutput(*relay, gone, stop);
          }
        } catch (const std::exception& error) {
          const std::string text = std::format("\n{}\n", error.what());
          sink.write(text.data(), text.size());
        }
        return false;
      });
}

}  // namespace

const std::string& Request::Parameter(const std::string& name) const {
  const auto found = parameters.find(name);
  if (found == parameters.end()) Fail(ErrorKind::kInvalid, "The request needs the parameter '{}'.", name);
  return found->second;
}

HttpServer::HttpServer(const Address& address, const std::string& admin_password)
    : server_(std::make_unique<httplib::Server>()), address_(address) {
  server_->new_task_queue = [] { return new httplib::ThreadPool(kIdleThreads, kMostThreads); };
  // httplib's default lets a second server share the port.
  server_->set_socket_options([](int socket) {
    const int on = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  });
  server_->set_tcp_nodelay(true);
  server_->set_payload_max_length(kLargestBody);
  server_->set_write_timeout(10min);
  server_->set_pre_routing_handler([login = httplib::make_basic_authentication_header(kAdmin, admin_password).second](
                                       const httplib::Request& http, httplib::Response& response) {
    if (http.has_header("Origin")) {
      // A browser that remembers the login would add it to another site's requests too.
      SendError(response, httplib::Forbidden_403, "Requests from web pages are not accepted.");
    } else if (!SecretsMatch(http.get_header_value("Authorization"), login)) {
      response.set_header("WWW-Authenticate", R"(Basic realm="Forebay")");
      SendError(response, httplib::Unauthorized_401,
                "Log in as admin, with the password in the data directory's admin.password.");
    } else {
      return Handling::Unhandled;
    }
    return Handling::Handled;
  });
  server_->set_error_handler([](const httplib::Request&, httplib::Response& response) {
    if (!response.body.empty()) return;
    SendError(response, response.status,
              response.status == httplib::PayloadTooLarge_413
                  ? "The request is larger than 16 MiB. Send data to the SQL port."
                  : httplib::status_message(response.status));
  });

  if (address.port == 0) address_.port = server_->bind_to_any_port(address.host);
  if (address_.port < 0 || (address.port != 0 && !server_->bind_to_port(address.host, address.port))) {
    Fail(ErrorKind::kInvalid, "Cannot listen on {}. Stop what is using it, or choose another address with --listen.",
         address.ToString());
  }
}

HttpServer::~HttpServer() { Stop(); }

void HttpServer::Start(const std::vector<Route>& routes) {
  thread_ = std::jthread([this, routes](const std::stop_token& stop) {
    for (const Route& route : routes) {
      const httplib::Server::Handler handler = [&](const httplib::Request& http, httplib::Response& response) {
        try {
          Answer(route, http, response, stop);
        } catch (const std::exception& error) {
          SendError(response, StatusOf(AsError(error).kind()), error.what());
        }
      };
      if (route.method == "GET") server_->Get(route.path, handler);
      if (route.method == "POST") server_->Post(route.path, handler);
      if (route.method == "DELETE") server_->Delete(route.path, handler);
    }
    server_->listen_after_bind();
  });
  server_->wait_until_ready();
}

void HttpServer::Stop() {
  thread_.request_stop();
  server_->stop();
  thread_ = {};
}

}  // namespace forebay::server
