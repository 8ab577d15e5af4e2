#include "engine/http_server.h"

#include <httplib.h>

#include <atomic>
#include <chrono>
#include <exception>
#include <limits>
#include <thread>

#include "base/error.h"
#include "engine/body_decoder.h"
#include "engine/query.h"
#include "engine/query_error.h"
#include "engine/request.h"

namespace forebay::engine {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kMaxConnections = 4096;
// A result is held back up to this size, so that most failures still get an HTTP status.
constexpr size_t kHeldBytes = size_t{1} << 20U;
constexpr const char* kPlainText = "text/plain; charset=UTF-8";

// httplib gives a connection its thread for as long as it is open, so in a pool the idle and the slow would keep the
// others waiting.
class ThreadPerConnection final : public httplib::TaskQueue {
 public:
  bool enqueue(std::function<void()> serve) override {
    if (*open_ >= kMaxConnections) return false;
    try {
      std::thread([open = open_, serve = std::move(serve)] {
        ++*open;
        serve();
        --*open;
      }).detach();
    } catch (const std::system_error&) {
      return false;
    }
    return true;
  }
  void shutdown() override {}

 private:
  std::shared_ptr<std::atomic<int>> open_ = std::make_shared<std::atomic<int>>(0);
};

class InheritedServer final : public httplib::Server {
 public:
  explicit InheritedServer(int listener) { svr_sock_ = listener; }
};

Request ReadRequest(const httplib::Request& http) {
  return {.parameters = http.params,
          .authorization = http.get_header_value("Authorization"),
          .user_header = http.get_header_value("X-ClickHouse-User"),
          .key_header = http.get_header_value("X-ClickHouse-Key"),
          .database_header = http.get_header_value("X-ClickHouse-Database"),
          .format_header = http.get_header_value("X-ClickHouse-Format"),
          .read_only = http.method != "POST"};
}

void ReadBody(const httplib::Request& http, const httplib::ContentReader& body, Query& query) {
  if (http.is_multipart_form_data()) {
    Refuse(Code::kNotImplemented, "External tables in a multipart body are not supported. Insert them into a table.");
  }
  BodyDecoder decoder(http.get_header_value("Content-Encoding"), [&](std::string_view bytes) { query.Write(bytes); });
  // httplib has no other switch for its own decompression. The request is not a const object.
  const_cast<httplib::Request&>(http).headers.erase("Content-Encoding");  // NOLINT(*-const-cast)
  // After a failure the rest is read and dropped, because most clients send all before they look for a reply.
  std::exception_ptr failure;
  const bool complete = body([&](const char* data, size_t size) {
    try {
      if (!failure) decoder.Write({data, size});
    } catch (...) {
      failure = std::current_exception();
    }
    return true;
  });
  if (failure) std::rethrow_exception(failure);
  if (!complete)
    Refuse(Code::kCannotReadAllData, "The request's body was cut off, so it was cancelled. Send it again.");
  decoder.Finish();
}

std::string SummaryJson(const Summary& summary, Clock::duration elapsed) {
  return std::format(R"({{"read_rows":"{}","read_bytes":"{}","written_rows":"{}","written_bytes":"{}",)"
                     R"("result_rows":"{}","result_bytes":"{}","elapsed_ns":"{}"}})",
                     summary.read_rows, summary.read_bytes, summary.written_rows, summary.written_bytes,
                     summary.result_rows, summary.result_bytes, std::chrono::nanoseconds(elapsed).count());
}

// On a failure the connection is dropped before the last chunk, which no HTTP client takes for a whole response.
bool SendRest(Query& query, std::string_view held, httplib::DataSink& sink) {
  try {
    for (std::string_view part = held; !part.empty(); part = query.Read()) {
      if (!sink.write(part.data(), part.size())) return false;
    }
  } catch (const std::exception& error) {
    const std::string text = std::format("\n{}\n", error.what());
    sink.write(text.data(), text.size());
    return false;
  }
  sink.done();
  return true;
}

void SendResult(const std::shared_ptr<Query>& query, Clock::time_point start, httplib::Response& response) {
  std::string held;
  bool ended = false;
  while (!ended && held.size() < kHeldBytes) {
    const std::string_view part = query->Read();
    held += part;
    ended = part.empty();
  }
  response.status = httplib::OK_200;
  response.set_header("X-ClickHouse-Summary", SummaryJson(query->summary(), Clock::now() - start));
  response.set_header("X-ClickHouse-Timezone", "UTC");
  const OutputFormat* format = query->format();
  if (format != nullptr) response.set_header("X-ClickHouse-Format", format->name());
  const std::string type = format != nullptr ? format->content_type() : kPlainText;
  if (ended) {
    response.set_content(std::move(held), type);
    return;
  }
  response.set_chunked_content_provider(
      type, [query, held = std::move(held)](size_t, httplib::DataSink& sink) { return SendRest(*query, held, sink); });
}

void SendFailure(const httplib::Request& /*http*/, httplib::Response& response, const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const std::exception& error) {
    const int code = CodeOf(error.what());
    response.status = HttpStatusOf(code);
    response.set_header("X-ClickHouse-Exception-Code", std::to_string(code));
    response.set_content(std::format("{}\n", error.what()), kPlainText);
  }
}

void SendOk(const httplib::Request& /*http*/, httplib::Response& response) {
  response.set_content("Ok.\n", kPlainText);
}

}  // namespace

void ServeHttp(int listener, Database& database, const std::string& admin_password) {
  const auto answer = [&](const httplib::Request& http, httplib::Response& response,
                          const httplib::ContentReader* body) {
    const auto start = Clock::now();
    const Request request = ReadRequest(http);
    Authenticate(request, admin_password);
    const auto query = std::make_shared<Query>(database, ReadOptions(request), request.Parameter("query"));
    if (body != nullptr) ReadBody(http, *body, *query);
    query->Start();
    SendResult(query, start, response);
  };

  InheritedServer server(listener);
  server.new_task_queue = [] { return new ThreadPerConnection; };  // NOLINT(*-owning-memory)
  server.set_idle_interval(std::chrono::minutes(1));               // Makes it wait for a client before it accepts.
  server.set_tcp_nodelay(true);
  server.set_keep_alive_max_count(std::numeric_limits<int>::max());
  server.set_keep_alive_timeout(std::chrono::minutes(2));
  server.set_read_timeout(std::chrono::minutes(1));
  server.set_write_timeout(std::chrono::minutes(5));
  server.set_payload_max_length(std::numeric_limits<size_t>::max());
  server.set_exception_handler(SendFailure);
  // Without this, httplib would read the whole body of any other request into memory, with no login.
  server.set_pre_routing_handler([](const httplib::Request& http, httplib::Response& response) {
    const bool reads = (http.method == "GET" || http.method == "HEAD") && !http.has_header("Transfer-Encoding") &&
                       http.get_header_value_u64("Content-Length") == 0;
    if ((reads && http.path == "/ping") || ((reads || http.method == "POST") && http.path == "/")) {
      return httplib::Server::HandlerResponse::Unhandled;
    }
    response.status = httplib::NotFound_404;
    response.set_content("This is Forebay's SQL port. POST a query to /, or GET /?query=… without a body.\n",
                         kPlainText);
    return httplib::Server::HandlerResponse::Handled;
  });
  server.Get("/ping", SendOk);
  server.Get("/", [&](const httplib::Request& http, httplib::Response& response) {
    if (http.params.empty()) {
      SendOk(http, response);
    } else {
      answer(http, response, nullptr);
    }
  });
  server.Post("/", [&](const httplib::Request& http, httplib::Response& response, const httplib::ContentReader& body) {
    answer(http, response, &body);
  });
  server.listen_after_bind();
  FailWithErrno("Cannot accept SQL connections");
}

}  // namespace forebay::engine
