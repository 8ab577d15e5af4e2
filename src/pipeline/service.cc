#include "pipeline/service.h"

#include <algorithm>
#include <cctype>
#include <ranges>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "lake/upkeep.h"
#include "pipeline/barrier.h"

namespace forebay::pipeline {
namespace {

using catalog::Transaction;

constexpr size_t kLongestName = 40;  // A slot's name has room for this, with our prefix and suffix.
constexpr int kMostCopyConnections = 64;
// Enough for a command to return with its effect in place, unless something holds that up.
constexpr Duration kCourtesyWait = 2s;

void CheckName(const std::string& name) {
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  if (name.empty() || name.size() > kLongestName || std::isalpha(static_cast<unsigned char>(name[0])) == 0 ||
      !std::ranges::all_of(name, allowed)) {
    // The name is not repeated: with the arguments swapped, it is a URL with a password.
    Fail(ErrorKind::kInvalid,
         "A mirror's name becomes a database in SQL. Begin it with a letter, and use up to {} letters, digits and "
         "underscores.",
         kLongestName);
  }
  if (AsciiLower(name) == "system" || AsciiLower(name) == "information_schema") {
    Fail(ErrorKind::kInvalid, "ClickHouse keeps the name {} for itself. Choose another.", name);
  }
}

void WaitBriefly(const Signal& signal, const std::function<bool()>& done) {
  const auto deadline = Clock::now() + kCourtesyWait;
  for (uint64_t seen = signal.count(); !done() && Clock::now() < deadline; seen = signal.count()) {
    signal.WaitPast(seen, deadline - Clock::now());
  }
}

}  // namespace

Service::Service(lake::Lake& lake, MemoryBudget& budget, const HttpEndpoint& clickhouse)
    : lake_(lake), budget_(budget), follower_(lake, clickhouse) {
  lake::RemoveOrphans(lake);
  caretaker_.emplace(lake);
  for (const catalog::Source& source :
       lake.catalog.Transact([](Transaction& transaction) { return transaction.Sources(); })) {
    mirrors_[source.name] =
        std::make_shared<Mirror>(MirrorDefinition::Deserialize(source.name, source.definition), lake, budget);
  }
}

postgres::Preflight Service::AddMirror(MirrorRequest request, const std::stop_token& stop) {
  CheckName(request.name);
  if (request.copy_connections < 1 || request.copy_connections > kMostCopyConnections) {
    Fail(ErrorKind::kInvalid, "A copy takes from 1 to {} connections.", kMostCopyConnections);
  }
  const std::scoped_lock changing(adding_or_removing_);
  if (lake_.catalog.Transact([&](Transaction& transaction) { return transaction.FindSource(request.name); })) {
    Fail(ErrorKind::kInvalid, "There is already a mirror {0}. Choose another name, or run: forebay mirror remove {0}",
         request.name);
  }
  request.source.name_stem = "forebay_" + AsciiLower(request.name);
  postgres::Preflight preflight = CheckSource(request.source, stop);
  const MirrorDefinition definition{
      .name = request.name, .source = preflight.source, .copy_connections = request.copy_connections};
  lake_.catalog.Transact([&](Transaction& transaction) {
    transaction.PutSource({.name = definition.name, .definition = definition.Serialize()});
  });
  LogInfo("Added the mirror {}.", definition.name);

  const auto mirror = std::make_shared<Mirror>(definition, lake_, budget_);
  {
    const std::scoped_lock lock(mutex_);
    mirrors_[definition.name] = mirror;
  }
  WaitBriefly(mirror->board().changed(), [&] { return mirror->board().Status().attached; });
  return preflight;
}

std::string Service::RemoveMirror(const std::string& name, bool force, const std::stop_token& stop) {
  const std::scoped_lock changing(adding_or_removing_);
  const std::shared_ptr<Mirror> mirror = Find(name);
  const postgres::SourceDefinition& source = mirror->definition().source;
  mirror->Stop();
  std::string left_to_do;
  try {
    try {
      ReleaseSource(source, stop);
    } catch (const Error& error) {
      if (!force) {
        Fail(error.kind(),
             "{} was not removed, because its slot would stay and fill the source's disk. {}\n"
             "Try again when the source answers, or add --force and drop the slot yourself.",
             name, error.what());
      }
      left_to_do = std::format("{}\nA slot that stays fills the source's disk. Run this there:{}", error.what(),
                               ReleaseSourceSql(source));
    }
    lake::RemoveSource(lake_, name);
  } catch (...) {
    mirror->Start();
    throw;
  }
  LogInfo("Removed the mirror {}.", name);
  const std::scoped_lock lock(mutex_);
  mirrors_.erase(name);
  return left_to_do;
}

std::vector<std::shared_ptr<Mirror>> Service::Mirrors() const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::to<std::vector>(mirrors_ | std::views::values);
}

std::shared_ptr<Mirror> Service::Find(const std::string& name) const {
  const std::scoped_lock lock(mutex_);
  const auto found = mirrors_.find(name);
  if (found == mirrors_.end()) Fail(ErrorKind::kNotFound, "There is no mirror {}. See: forebay mirror list", name);
  return found->second;
}

void Service::Wait(const std::string& name, std::optional<Duration> timeout, const std::stop_token& stop) {
  const std::shared_ptr<Mirror> mirror = Find(name);
  WaitUntilVisible(*mirror, lake_, follower_, timeout, [&] {
    if (Find(name) != mirror) Fail(ErrorKind::kNotFound, "The mirror {} was removed.", name);
    ThrowIfStopped(stop);
  });
}

void Service::DropTable(const TableName& name) {
  lake::DropTable(lake_, name);
  const uint64_t survey = follower_.RequestSurvey();
  WaitBriefly(follower_.progressed(), [&] { return follower_.Status().surveyed >= survey; });
}

}  // namespace forebay::pipeline
