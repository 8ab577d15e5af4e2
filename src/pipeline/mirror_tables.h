#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "lake/lake.h"
#include "pipeline/copy_round.h"
#include "pipeline/lake_writer.h"
#include "pipeline/mirror_table.h"
#include "postgres/change_decoder.h"
#include "postgres/describe.h"

namespace forebay::pipeline {

// Moves a mirror's tables between their phases, and routes the stream's changes into the writer's draft. A change of
// phase goes into that same draft, so the catalog never has a position past changes that a fed table did not get.
//
// Apart from the ChangeSink's, its methods are for the time between transactions. Not thread-safe.
class MirrorTables final : private postgres::ChangeSink {
 public:
  MirrorTables(std::string mirror, lake::Lake& lake, LakeWriter& writer, postgres::Lsn position, int64_t changes_seen);

  postgres::ChangeDecoder& decoder() { return decoder_; }

  // Every table needs a new copy.
  void Restart(const std::string& reason);
  // Brings the tables in line with the source's catalog. The stream follows none before the first call.
  void Reconcile(postgres::Connection& connection, const postgres::Description& description);
  void RestartDoubtful();
  void SkipCopyDelays();

  // Begins a generation for each table that is due. `description` was read in the snapshot.
  void BeginCopies(const postgres::Description& description, postgres::Lsn snapshot,
                   const postgres::Memberships& published_before);
  // Once those generations are committed.
  std::vector<CopyJob> CopyJobs();
  void FinishCopy(const CopyOutcome& outcome);
  void PostponeCopies(const std::string& reason);
  // Shown for the tables that are waiting.
  void SetCopyHoldUp(const std::string& cause);
  // Publishes the copies whose snapshot the stream has passed.
  void PublishCopies();
  // The copies that are no longer wanted.
  std::vector<TableName> TakeAbandonedCopies() { return std::exchange(abandoned_, {}); }

  // False from the start of a copy to the next Reconcile: its snapshot may be older than the last one's description.
  [[nodiscard]] bool reconciled() const { return reconciled_; }
  // As of the last Reconcile.
  [[nodiscard]] const postgres::Memberships& memberships() const { return memberships_; }
  [[nodiscard]] bool AnyDueForCopy() const;
  [[nodiscard]] bool AnyBlocked() const;
  [[nodiscard]] bool AnyIn(Phase phase) const;
  // No table is on its way to streaming.
  [[nodiscard]] bool settled() const;

  // Whether anything but changes went into the draft since the statuses were last taken, or one of them changed.
  [[nodiscard]] bool edited() const { return edited_; }
  std::vector<TableStatus> TakeStatuses();

 private:
  void OnChanges(const std::shared_ptr<const postgres::TablePlan>& plan, Batch changes) override;
  void OnTruncate(const postgres::TablePlan& plan) override;
  void OnLost(const postgres::TablePlan& plan, const postgres::Misfit& misfit) override;

  MirrorTable& TableOf(const postgres::TablePlan& plan) { return tables_.at(plan.table.name.Target()); }
  MirrorTable& FindOrAdd(const std::string& target);
  void ReconcileFed(postgres::Connection& connection, MirrorTable& table, const postgres::SourceTable& source);
  void Follow(MirrorTable& table, std::shared_ptr<const postgres::TablePlan> plan);
  void Stop(MirrorTable& table, Phase phase, const std::string& reason);
  void CopyAgain(MirrorTable& table, const postgres::Misfit& misfit);
  void Store(const MirrorTable& table);

  const std::string mirror_;
  lake::Lake& lake_;
  LakeWriter& writer_;
  postgres::ChangeDecoder decoder_;
  std::map<std::string, MirrorTable> tables_;
  std::vector<TableStatus> name_clashes_;
  std::vector<TableName> abandoned_;
  postgres::Memberships memberships_;
  std::string copy_hold_up_;
  bool edited_ = true;
  bool reconciled_ = false;
};

}  // namespace forebay::pipeline
