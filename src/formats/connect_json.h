#pragma once

#include <memory>
#include <string>
#include <unordered_map>

#include "change/value.h"

namespace forebay::formats {

// A message of Kafka Connect's JsonConverter, which may be {"schema": ..., "payload": ...}.
struct ConnectMessage {
  Value schema;  // NULL if there is none.
  Value payload;

  static ConnectMessage Of(const Value& message);
  // The same for one field of the payload, which is NULL if it is missing.
  [[nodiscard]] ConnectMessage Field(std::string_view name) const;
};

// Gives payloads the types that their schemas declare. Each schema is compiled once. Not thread-safe.
class ConnectReader final {
 public:
  ConnectReader();
  ~ConnectReader();

  // What does not agree with the schema is left as it is. The types of the result's children stay valid while the
  // reader lives. Throws kDamaged if the schema is not one of Connect's.
  Value Read(const ConnectMessage& message, Arena& arena);

 private:
  struct Plan;

  const Plan& PlanFor(const Value& schema);
  Plan Compile(const Value& schema, Type& type);
  Plan CompileChild(const Value& schema);

  std::string fingerprint_;
  std::unordered_map<std::string, std::unique_ptr<Plan>> plans_;  // By fingerprint. Emptied when it grows large.
  size_t plan_bytes_ = 0;
  std::unordered_map<std::string, Type> types_;  // One of each, kept for the values that point to them.
};

}  // namespace forebay::formats
