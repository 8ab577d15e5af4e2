#pragma once

#include <string>

#include "base/json.h"
#include "catalog/records.h"
#include "formats/loader.h"
#include "kafka/subscription.h"

namespace forebay::pipeline {

struct StreamDefinition {
  std::string name;
  kafka::Subscription subscription;
  kafka::Start start;
  formats::LoadPlan plan;

  // Takes the API's form, which the catalog stores too. Throws kInvalid, naming the command line's option and never a
  // secret.
  static StreamDefinition Parse(const std::string& name, const Json& json);
  [[nodiscard]] TableName dead_letters() const;
};

}  // namespace forebay::pipeline
