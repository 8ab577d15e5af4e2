#include "server/api.h"

#include <charconv>
#include <optional>
#include <utility>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "lake/export.h"
#include "pipeline/names.h"
#include "pipeline/stream_preview.h"
#include "server/reports.h"
#include "server/stream_reports.h"

namespace forebay::server {
namespace {

constexpr double kLongestTimeout = 1e9;
constexpr int kDeepestJson = 8;
constexpr size_t kPreviewRows = 5;
constexpr size_t kMostPreviewRows = 1000;

Route JsonRoute(std::string method, const std::string& path, std::function<Json(const Request&)> answer) {
  return {.method = std::move(method),
          .path = "/api/v1/" + path,
          .content_type = "application/json",
          .handle = [answer = std::move(answer)](const Request& request, const ByteSink& sink) {
            sink(Dump(answer(request)));
          }};
}

// A discarded value if it is not JSON. The parser's own message would quote the body, which holds passwords.
Json ReadJson(const std::string& body) {
  return Json::parse(
      body,
      [](int depth, Json::parse_event_t, Json&) {
        if (depth > kDeepestJson)
          Fail(ErrorKind::kInvalid, "The body is nested more than {} levels deep.", kDeepestJson);
        return true;
      },
      /*allow_exceptions=*/false);
}

pipeline::MirrorRequest ReadMirrorRequest(const std::string& body) {
  const Json json = ReadJson(body);
  try {
    return {.name = json.at("name"),
            .source = {.url = json.at("url"),
                       .tables = json.value("tables", std::vector<std::string>()),
                       .publication = json.value("publication", ""),
                       .slot = json.value("slot", "")},
            .copy_connections = json.value("copy_connections", pipeline::kDefaultCopyConnections)};
  } catch (const Json::exception&) {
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

TableName ReadTableName(const Request& request) { return pipeline::ParseTableName(request.Parameter("name")); }

bool ReadFlag(const Request& request, const std::string& name) {
  return request.parameters.contains(name) && request.Parameter(name) == "true";
}

size_t ReadRowCount(const Request& request) {
  if (!request.parameters.contains("rows")) return kPreviewRows;
  const std::string_view text = request.Parameter("rows");
  size_t rows = SIZE_MAX;
  if (std::from_chars(text.begin(), text.end(), rows).ptr != text.end() || rows > kMostPreviewRows) {
    Fail(ErrorKind::kInvalid, "A preview shows from 0 to {} rows.", kMostPreviewRows);
  }
  return rows;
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
                              {"mirrors", ReportMirrors(service)},
                              {"streams", ReportStreams(service)}};
                }),
      JsonRoute("GET", "mirrors", [&](const Request&) { return ReportMirrors(service); }),
      JsonRoute("POST", "mirrors",
                [&](const Request& request) {
                  const pipeline::MirrorRequest mirror = ReadMirrorRequest(request.body);
                  return ReportNewMirror(mirror.name, service.AddMirror(mirror, request.stop));
                }),
      JsonRoute("DELETE", "mirrors/:name",
                [&](const Request& request) {
                  const bool force = ReadFlag(request, "force");
                  return Json{{"left_to_do", service.RemoveMirror(request.Parameter("name"), force, request.stop)}};
                }),
      JsonRoute("GET", "streams", [&](const Request&) { return ReportStreams(service); }),
      JsonRoute("POST", "streams/:name",
                [&](const Request& request) {
                  return ReportNewStream(service.streams().Add(request.Parameter("name"), ReadJson(request.body),
                                                               ReadFlag(request, "replace"), request.stop));
                }),
      JsonRoute("DELETE", "streams/:name",
                [&](const Request& request) {
                  service.streams().Remove(request.Parameter("name"));
                  return Json::object();
                }),
      JsonRoute("POST", "streams/:name/resume",
                [&](const Request& request) {
                  service.streams().Resume(request.Parameter("name"));
                  return Json::object();
                }),
      JsonRoute("POST", "streams/:name/replay",
                [&](const Request& request) {
                  const pipeline::Replayed replayed =
                      service.streams().Replay(request.Parameter("name"), ReadFlag(request, "overwrite"), request.stop);
                  return Json{{"loaded", replayed.loaded}, {"still_bad", replayed.still_bad}};
                }),
      JsonRoute("POST", "peek",
                [](const Request& request) {
                  const size_t rows = ReadRowCount(request);
                  return ReportPreview(
                      PreviewStream(pipeline::StreamDefinition::Parse("peek", ReadJson(request.body)), request.stop),
                      rows);
                }),
      JsonRoute("POST", "wait/:name",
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
