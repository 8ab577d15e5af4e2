#include "server/serve.h"

#include <sys/resource.h>

#include <csignal>
#include <optional>

#include "base/error.h"
#include "base/log.h"
#include "catalog/catalog.h"
#include "engine/supervisor.h"
#include "pipeline/service.h"
#include "server/api.h"
#include "server/data_directory.h"
#include "server/http_server.h"

namespace forebay::server {
namespace {

namespace fs = std::filesystem;

constexpr size_t kLeastMemory = size_t{8} << 20;

fs::path LocalPath(std::string_view option, std::string_view scheme, const std::string& given,
                   const fs::path& otherwise) {
  if (given.empty()) return otherwise;
  if (given.starts_with(scheme)) return given.substr(scheme.size());
  if (given.contains("://")) Fail(ErrorKind::kInvalid, "{} takes a local path, or a {} URL.", option, scheme);
  return given;
}

// Threads inherit the mask, so these reach only the one that waits for them.
sigset_t BlockStopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

void RaiseFileLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

void Serve(const ServeOptions& options) {
  if (options.memory < kLeastMemory)
    Fail(ErrorKind::kInvalid, "--memory must be at least 8MB. Write it with its unit, such as 512MB.");
  const sigset_t stop_signals = BlockStopSignals();

  RaiseFileLimit();

  const DataDirectory data(options.data);
  HttpServer http(Address::Parse(options.listen), data.admin_password());
  const fs::path lake_path = LocalPath("--lake", "file://", options.lake, data.path() / "lake");
  catalog::Catalog catalog(
      catalog::OpenSqlite(LocalPath("--catalog", "sqlite://", options.catalog, data.path() / "catalog.db")));
  const auto storage = OpenDirectoryStorage(lake_path);

  std::optional<engine::Supervisor> engine;
  HttpEndpoint clickhouse;
  if (options.clickhouse.empty()) {
    engine.emplace(engine::EngineOptions{.directory = data.path() / "engine",
                                         .listen = Address::Parse(options.sql_listen),
                                         .admin_password = data.admin_password()});
    clickhouse = {.url = engine->address().LocalUrl(), .user = kAdmin, .password = data.admin_password()};
  } else {
    clickhouse = HttpEndpoint::Parse(options.clickhouse);
  }

  MemoryBudget budget(options.memory);
  lake::Lake lake{.catalog = catalog, .storage = *storage, .batch_bytes = budget.batch_bytes()};
  pipeline::Service service(lake, budget, clickhouse);
  data.Announce(http.address().LocalUrl(), clickhouse.url);
  http.Start(ApiRoutes(service, engine ? &*engine : nullptr, clickhouse));
  LogInfo("Ready. SQL is at {} and the API at {}. The password of admin is in {}.", clickhouse.url,
          http.address().LocalUrl(), (data.path() / "admin.password").string());

  int signal = 0;
  sigwait(&stop_signals, &signal);
  // A second signal ends the process at once, which is safe at any moment.
  pthread_sigmask(SIG_UNBLOCK, &stop_signals, nullptr);
  LogInfo("Stopping.");
  http.Stop();
}

}  // namespace forebay::server
