#pragma once

#include <optional>

#include "formats/envelope.h"

// Debezium's events for MongoDB, whose documents are Extended JSON in text.
namespace forebay::formats::mongodb {

bool IsEvent(const Value& event);

// The field `_id` that a message's key stands for, if it could be MongoDB's. A compound one is JSON text.
std::optional<Value> DocumentId(const Value& key, Arena& arena);

// For an insert, update or delete. Throws kDamaged if the event does not say what the document now is.
RowChange ReadChange(const Value& key, const Value& event, bool is_delete, Arena& arena);

inline constexpr std::string_view kId = "_id";

}  // namespace forebay::formats::mongodb
