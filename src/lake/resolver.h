#pragma once

#include <map>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "catalog/records.h"
#include "lake/lake.h"
#include "lake/run_reader.h"

namespace forebay::lake {

// Replaces runs whose changes depend on earlier rows with runs of whole rows, once, in version order. The caller holds
// Lake::rewriting.
class Resolver final {
 public:
  explicit Resolver(Lake& lake) : lake_(lake) {}

  // Resolves the runs that begin at or below `through`, in a generation whose copy is whole. Throws kDamaged if an
  // earlier row is missing or cannot be read.
  void Resolve(GenerationId generation, Version through, const std::stop_token& stop);

 private:
  // Readers of all runs, kept from one commit to the next while they are small.
  struct OpenRuns {
    std::shared_ptr<const Schema> schema;
    std::string schema_text;
    std::map<RunId, RunReader> readers;
    size_t bytes = 0;
  };

  std::vector<RunReader*> Open(catalog::Transaction& transaction, GenerationId generation, Version through);
  void ResolveRuns(GenerationId generation, const std::vector<RunReader*>& runs, const std::stop_token& stop);

  Lake& lake_;
  std::map<GenerationId, OpenRuns> open_;
};

// Records that a generation cannot be trusted, so that its source copies the table again.
void CastDoubt(Lake& lake, GenerationId generation, const std::string& reason);

}  // namespace forebay::lake
