#include "server/api.h"

#include <charconv>
#include <optional>
#include <utility>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "lake/export.h"
#include "server/reports.h"

namespace forebay::server {
namespace {

constexpr double kLongestTimeout = 1e9;
constexpr int kDeepestJson = 8;

Route JsonRoute(std::string method, const std::string& path, std::function<Json(const Request&)> answer) {
  return {.method = std::move(method),
          .path = "/api/v1/" + path,
          .content_type = "application/json",
          .handle = [answer = std::move(answer)](const Request& request, const ByteSink& sink) {
            sink(Dump(answer(request)));
          }};
}

pipeline::MirrorRequest ReadMirrorRequest(const std::string& body) {
  try {
    const Json json = Json::parse(body, [](int depth, Json::parse_event_t, Json&) {
      if (depth > kDeepestJson) Fail(ErrorKind::kInvalid, "The body is nested more than {} levels deep.", kDeepestJson);
      return true;
    });
    return {.name = json.at("name"),
            .source = {.url = json.at("url"),
                       .tables = json.value("tables", std::vector<std::string>()),
                       .publication = json.value("publication", ""),
                       .slot = json.value("slot", "")},
            .copy_connections = json.value("copy_connections", pipeline::kDefaultCopyConnections)};
  } catch (const Json::exception&) {
    // The parser's own message quotes the body, which holds a password.
    Fail(ErrorKind::kInvalid,
         "The body must be a JSON object with the texts name and url, and optionally tables (a list), publication, "
         "slot and copy_connections.");
  }
}

std::optional<Duration> ReadTimeout(const Request& request) {
  if (!request.parameters.contains("timeout")) return std::nullopt;
  const std::string_view text = request.Parameter("timeout");
  double seconds = -1;
  if (std::from_chars(text.begin(), text.end(), seconds).ptr != text.end() || !(seconds >= 0)) {
    Fail(ErrorKind::kInvalid, "The timeout must be a number of seconds.");
  }
  return std::chrono::duration_cast<Duration>(std::chrono::duration<double>(std::min(seconds, kLongestTimeout)));
}

// A database's name has no dot, and a table's may.
TableName ReadTableName(const Request& request) {
  const std::string& name = request.Parameter("name");
  const size_t dot = name.find('.');
  if (dot == std::string::npos)
    Fail(ErrorKind::kInvalid, "'{}' is not a table's name. Write it as DATABASE.TABLE.", name);
  return {name.substr(0, dot), name.substr(dot + 1)};
}

void RunSql(const HttpEndpoint& clickhouse, const Request& request, const ByteSink& sink) {
  const HttpResponse response = HttpClient(clickhouse)
                                    .Send({.parameters = {request.parameters.begin(), request.parameters.end()},
                                           .body = request.body,
                                           .sink = sink},
                                          request.stop);
  if (!response.ok())
    throw Error(response.status == 503 ? ErrorKind::kUnavailable : ErrorKind::kInvalid,
                std::string(Trim(response.body)));
}

}  // namespace

std::vector<Route> ApiRoutes(pipeline::Service& service, const engine::Supervisor* engine,
                             const HttpEndpoint& clickhouse) {
  return {
      JsonRoute("GET", "status",
                [&service, engine, url = clickhouse.url](const Request&) {
                  return Json{{"engine", engine == nullptr ? Json() : ReportEngine(engine->Status())},
                              {"clickhouse", {{"url", url}, {"error", service.follower().Status().error}}},
                              {"mirrors", ReportMirrors(service)}};
                }),
      JsonRoute("GET", "mirrors", [&](const Request&) { return ReportMirrors(service); }),
      JsonRoute("POST", "mirrors",
                [&](const Request& request) {
                  const pipeline::MirrorRequest mirror = ReadMirrorRequest(request.body);
                  return ReportNewMirror(mirror.name, service.AddMirror(mirror, request.stop));
                }),
      JsonRoute("DELETE", "mirrors/:name",
                [&](const Request& request) {
                  const bool force = request.parameters.contains("force") && request.Parameter("force") == "true";
                  return Json{{"left_to_do", service.RemoveMirror(request.Parameter("name"), force, request.stop)}};
                }),
      JsonRoute("POST", "mirrors/:name/wait",
                [&](const Request& request) {
                  service.Wait(request.Parameter("name"), ReadTimeout(request), request.stop);
                  return Json::object();
                }),
      JsonRoute("GET", "tables", [&](const Request&) { return ReportTables(service.lake()); }),
      JsonRoute("DELETE", "table",
                [&](const Request& request) {
                  service.DropTable(ReadTableName(request));
                  return Json::object();
                }),
      {"GET", "/api/v1/table/rows", "application/vnd.apache.parquet",
       [&](const Request& request, const ByteSink& sink) {
         lake::Scan scan(service.lake(), ReadTableName(request), request.stop);
         ExportParquet(scan, sink);
       }},
      {"POST", "/api/v1/sql", "application/octet-stream", std::bind_front(RunSql, clickhouse)},
  };
}

}  // namespace forebay::server
