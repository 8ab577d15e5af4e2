#include "base/error.h"
#include "change/decimal.h"
#include "formats/connect_json.h"
#include "formats/debezium_mongodb.h"
#include "formats/debezium_placeholder.h"
#include "formats/envelope.h"
#include "formats/fields.h"

namespace forebay::formats {
namespace {

// Heartbeats, schema changes and the bounds of transactions.
bool IsBookkeeping(const Value& event) {
  const std::string_view status = TextOf(event, "status");
  return (event.size == 1 && event.Find("ts_ms") != nullptr) ||
         (event.Find("source") != nullptr && (event.Find("ddl") != nullptr || event.Find("tableChanges") != nullptr)) ||
         ((status == "BEGIN" || status == "END") && event.Find("id") != nullptr);
}

// What Debezium puts in a column of which the source gave no old value: NULL, or where that is not allowed, a zero.
bool IsFiller(const Value& value) {
  switch (value.kind) {
    case Kind::kUnknown:
      return true;
    case Kind::kFloat64:
      return value.real == 0;
    case Kind::kDecimal:
      return Digits::Parse(value.text())->significant() == 0;
    case Kind::kText:
    case Kind::kBinary:
    case Kind::kUuid:
      // Without a schema, these two are a decimal and a time with a zone.
      return value.text().find_first_not_of(std::string_view("\0"
                                                             "0-.{}",
                                                             6)) == std::string_view::npos ||
             value.text() == "AA==" || value.text().starts_with("1970-01-01T00:00:00");
    case Kind::kList:
    case Kind::kMap:
    case Kind::kStruct:
      return std::ranges::all_of(value.children(), IsFiller);
    default:
      return value.integer == 0;
  }
}

bool IsSameScalar(const Value& one, const Value& other) {
  if (one.kind != other.kind || one.kind >= Kind::kList) return false;
  if (one.kind == Kind::kFloat64) return one.real == other.real;
  return one.size == 0 && other.size == 0 && one.kind < Kind::kUuid ? one.integer == other.integer
                                                                    : one.text() == other.text();
}

// The converters of keys and values are set apart, so either may lack its schema. Where both have a field, the one with
// a schema counts, and otherwise the key's if `prefer_key`.
Value WithKey(const Value& row, const Value& key, bool prefer_key, Arena& arena) {
  if (!key.has_fields()) return row;
  const std::span<Value> fields = arena.Values(row.size + key.size);
  std::ranges::copy(row.children(), fields.begin());
  size_t count = row.size;
  FieldIndex in_row(row);
  for (const Value& part : key.children()) {
    const Value* own = in_row.Find(part.name);
    if (own == nullptr) {
      fields[count++] = part;
      continue;
    }
    const bool alike = (part.type == nullptr) == (own->type == nullptr);
    if (own->null() || IsPlaceholder(*own) || (alike ? prefer_key : part.type != nullptr)) {
      fields[own - row.first] = part;
    }
  }
  return Value::Nested(Kind::kStruct, fields.first(count));
}

class DebeziumEnvelope final : public Envelope {
 public:
  void Unwrap(const Value& message_key, const Value& value, Arena& arena, Unwrapped& out) override {
    const ConnectMessage message = ConnectMessage::Of(value);
    const Value& event = message.payload;
    const std::string_view op = TextOf(event, "op");
    if (op == "t") {
      out.changes.push_back({.action = Action::kTruncate, .row = kNoFields});
      return;
    }
    if (op == "m" || (op.empty() && IsBookkeeping(event))) return;
    const Value key = reader_.Read(ConnectMessage::Of(message_key), arena);
    if (event.null()) return Tombstone(key, arena, out);
    CheckOperation(op);
    if (mongodb::IsEvent(event)) {
      out.changes.push_back(mongodb::ReadChange(key, event, op == "d", arena));
      out.key.push_back(mongodb::kId);
      return;
    }
    NameKey(key, out);
    out.changes.push_back(op == "d" ? Delete(key, message, arena) : Upsert(key, message, op == "u", arena));
  }

 private:
  static void CheckOperation(std::string_view op) {
    if (op == "c" || op == "r" || op == "u" || op == "d") return;
    if (!op.empty()) {
      Fail(ErrorKind::kDamaged, "Its operation is {}, and Debezium's are c, r, u, d, t and m.",
           Excerpt(Value::Text(op)));
    }
    Fail(ErrorKind::kDamaged,
         "It is not a Debezium event, since it has no field 'op'. If the connector flattens its events, use the format "
         "json or avro with --key, and --operation __deleted.");
  }

  static void NameKey(const Value& key, Unwrapped& out) {
    if (!key.has_fields()) return;
    for (const Value& part : key.children()) out.key.push_back(part.name);
  }

  // Nothing in it tells MongoDB's key from that of a table with a text column `id`. Where it could be either, the row
  // has both fields, and the table's own key decides.
  static void Tombstone(const Value& key, Arena& arena, Unwrapped& out) {
    Value row = WithKey(kNoFields, key, true, arena);
    if (const auto id = mongodb::DocumentId(key, arena)) {
      row = WithKey(row, Value::Nested(Kind::kStruct, {&*id, 1}), true, arena);
    } else {
      NameKey(key, out);
    }
    out.changes.push_back({.action = Action::kDelete, .row = row});
  }

  // The old row, without what Debezium made up, which must never pick the row that is deleted.
  Value Before(const Value& key, const ConnectMessage& message, Arena& arena) {
    const Value before = reader_.Read(message.Field("before"), arena);
    if (!before.has_fields()) return kNoFields;
    FieldIndex in_key(key);
    const auto outside_key = [&](const Value& field) { return in_key.Find(field.name) == nullptr; };
    const bool whole = !key.has_fields() || std::ranges::any_of(before.children(), [&](const Value& field) {
      return !IsFiller(field) && outside_key(field);
    });
    return whole ? WithoutFields(before, arena, IsPlaceholder) : WithoutFields(before, arena, outside_key);
  }

  RowChange Delete(const Value& key, const ConnectMessage& message, Arena& arena) {
    return {.action = Action::kDelete, .row = WithKey(Before(key, message, arena), key, true, arena)};
  }

  RowChange Upsert(const Value& key, const ConnectMessage& message, bool is_update, Arena& arena) {
    const Value after = reader_.Read(message.Field("after"), arena);
    if (!after.has_fields()) Fail(ErrorKind::kDamaged, "It is an insert or update with no row in its field 'after'.");
    RowChange change{.row = WithKey(after, key, false, arena)};
    // A changed key arrives as a delete and an insert. There is then no old value to keep, and the placeholder stays
    // to show that.
    if (!is_update) return change;
    for (const Value& field : change.row.children()) {
      if (IsPlaceholder(field)) change.unavailable.push_back(field.name);
    }
    if (!change.unavailable.empty()) change.row = WithoutFields(change.row, arena, IsPlaceholder);
    FieldIndex in_after(after);
    const Value altered = WithoutFields(Before(key, message, arena), arena, [&](const Value& field) {
      const Value* now = in_after.Find(field.name);
      return now == nullptr || IsSameScalar(field, *now);
    });
    if (altered.size > 0) change.old = altered;
    return change;
  }

  ConnectReader reader_;
};

}  // namespace

std::unique_ptr<Envelope> MakeDebeziumEnvelope() { return std::make_unique<DebeziumEnvelope>(); }

}  // namespace forebay::formats
