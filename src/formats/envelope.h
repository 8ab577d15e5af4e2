#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "change/value.h"

namespace forebay::formats {

enum class Action : uint8_t {
  kReplace,  // Columns that the row lacks become NULL, but for those in `unavailable`.
  kMerge,    // Columns that the row lacks keep their values.
  kDelete,
  kTruncate,
};

struct RowChange {
  Action action = Action::kReplace;
  Value row;  // A kStruct. A delete needs only the key's fields.
  // If not NULL, the fields that the change altered, as they were. Where one is in the key, the row has moved.
  Value old;
  std::vector<std::string_view> unavailable;  // Fields that the source did not send. They are not in `row`.
};

struct Unwrapped {
  std::vector<RowChange> changes;     // None for a message that changes no row, such as a heartbeat.
  std::vector<std::string_view> key;  // The fields of the source's key, if the message tells.
};

// Finds the changes to rows in a decoded message. Not thread-safe.
class Envelope {
 public:
  virtual ~Envelope() = default;

  // `key` is NULL if the message has none, and `value` is NULL for a tombstone. `out` arrives empty. Throws kDamaged,
  // with the reason for a person, if the message is not of this envelope.
  virtual void Unwrap(const Value& key, const Value& value, Arena& arena, Unwrapped& out) = 0;
};

std::unique_ptr<Envelope> MakeDebeziumEnvelope();
std::unique_ptr<Envelope> MakeCanalEnvelope();
// Whole rows, in which one field says what happened. That field is left out.
std::unique_ptr<Envelope> MakeOperationEnvelope(std::string field);

}  // namespace forebay::formats
