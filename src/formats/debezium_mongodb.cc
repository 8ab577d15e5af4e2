#include "formats/debezium_mongodb.h"

#include "base/error.h"
#include "change/decimal.h"
#include "change/value_text.h"
#include "formats/conversion.h"
#include "formats/fields.h"
#include "formats/number_conversion.h"

namespace forebay::formats::mongodb {
namespace {

const Type kInt64{.kind = Kind::kInt64, .large = true};
const Type kMoment{Kind::kTimestampTz};
const Type kUuid{Kind::kUuid};

Value Simplify(const Value& value, Arena& arena);

std::optional<Value> ReadDate(const Value& date, Arena& arena) {
  if (date.kind == Kind::kText) return Convert(date, kMoment, arena);
  const Value millis = Simplify(date, arena);
  int64_t micros = 0;
  if (millis.kind != Kind::kInt64 || __builtin_mul_overflow(millis.integer, 1000, &micros)) return std::nullopt;
  return Value::Integer(micros, Kind::kTimestampTz);
}

std::optional<Value> ReadBinary(const Value& base64, std::string_view subtype, Arena& arena) {
  const auto bytes = ParseBase64(base64, arena);
  return bytes && (subtype == "04" || subtype == "4") ? Convert(*bytes, kUuid, arena) : bytes;
}

// An object such as {"$numberLong": "1"}. Those that no plain value stands for, such as $regex, give nothing.
std::optional<Value> ReadWrapper(const Value& wrapper, Arena& arena) {
  const Value& inner = *wrapper.first;
  if (inner.name == "$binary") {
    return inner.has_fields() ? ReadBinary(FieldOf(inner, "base64"), TextOf(inner, "subType"), arena)
                              : ReadBinary(inner, TextOf(wrapper, "$type"), arena);
  }
  if (wrapper.size != 1) return std::nullopt;
  if (inner.name == "$date") return ReadDate(inner, arena);
  if (inner.kind != Kind::kText) return std::nullopt;
  if (inner.name == "$oid" || inner.name == "$symbol") return inner;
  if (inner.name == "$numberLong" || inner.name == "$numberInt") return Convert(inner, kInt64, arena);
  if (inner.name == "$numberDouble") return ToNearestFloat(inner, Kind::kFloat64, arena);
  if (inner.name == "$numberDecimal") {
    return Digits::Parse(inner.text()) ? Value::Text(inner.text(), Kind::kDecimal) : inner;
  }
  return inner.name == "$uuid" ? Convert(inner, kUuid, arena) : std::nullopt;
}

Value Simplify(const Value& value, Arena& arena) {
  if (value.kind < Kind::kList) return value;
  if (value.size > 0 && value.size <= 2 && value.first->name.starts_with('$')) {
    if (auto plain = ReadWrapper(value, arena)) {
      plain->type = nullptr;  // A collection has no schema.
      return *plain;
    }
  }
  return MapChildren(value, arena, [&](const Value& child) { return Simplify(child, arena); });
}

Value ReadDocument(const Value& text, Arena& arena) {
  const auto document = text.kind == Kind::kText ? ParseJsonText(text.text(), arena) : std::nullopt;
  if (!document || !document->has_fields()) {
    Fail(ErrorKind::kDamaged, "Its field '{}' is not a document in JSON text: {}", text.name, Excerpt(text));
  }
  return MapChildren(*document, arena, [&](const Value& field) { return Simplify(field, arena); });
}

Value AsId(const Value& id, Arena& arena) {
  if (id.kind < Kind::kList) return id.Named(kId);
  std::string json;
  WriteJson(id, json);
  return Value::Text(arena.Keep(json)).Named(kId);
}

[[noreturn]] void FailWithoutDocument(std::string_view why) {
  Fail(ErrorKind::kDamaged,
       "It is a MongoDB update without the whole document, and {}. Set capture.mode to change_streams_update_full in "
       "the connector.",
       why);
}

// The fields that an update sets or removes, which is enough only if it does so to whole fields.
Value ReadUpdate(const Value& description, Arena& arena) {
  if (!description.has_fields()) FailWithoutDocument("it does not describe the change");
  if (!ElementsOf(description, "truncatedArrays").empty()) FailWithoutDocument("it shortens an array");
  std::vector<Value> fields;
  if (const Value& updated = FieldOf(description, "updatedFields"); !updated.null()) {
    const std::span<const Value> set = ReadDocument(updated, arena).children();
    fields.assign(set.begin(), set.end());
  }
  for (const Value& removed : ElementsOf(description, "removedFields")) {
    if (removed.kind == Kind::kText) fields.push_back({.name = removed.text()});
  }
  for (const Value& field : fields) {
    if (field.name.contains('.')) {
      FailWithoutDocument(std::format("it changes {}, a part of a field", Excerpt(Value::Text(field.name))));
    }
  }
  return Value::Nested(Kind::kStruct, arena.Keep(fields));
}

Value WithId(const Value& id, const Value& document, Arena& arena) {
  const std::span<Value> room = arena.Values(document.size + 1);
  room.front() = id;
  const auto end = std::ranges::remove_copy(document.children(), room.begin() + 1, kId, &Value::name).out;
  return Value::Nested(Kind::kStruct, {room.begin(), end});
}

}  // namespace

bool IsEvent(const Value& event) {
  return FieldOf(event, "after").kind == Kind::kText || event.Find("updateDescription") != nullptr ||
         TextOf(FieldOf(event, "source"), "connector") == "mongodb";
}

std::optional<Value> DocumentId(const Value& key, Arena& arena) {
  const std::string_view text = TextOf(key, "id");
  // Most keys of other sources are turned away here, where it is cheap.
  const bool plausible = text.starts_with('{') || text.starts_with('"') || text == "true" || text == "false" ||
                         Digits::Parse(text).has_value();
  const auto id = key.size == 1 && plausible ? ParseJsonText(text, arena) : std::nullopt;
  return id ? std::optional(AsId(Simplify(*id, arena), arena)) : std::nullopt;
}

RowChange ReadChange(const Value& key, const Value& event, bool is_delete, Arena& arena) {
  RowChange change{.row = kNoFields};
  const Value& document = FieldOf(event, is_delete ? "before" : "after");
  if (!document.null()) change.row = ReadDocument(document, arena);
  if (is_delete) {
    change.action = Action::kDelete;
  } else if (document.null()) {
    change = {.action = Action::kMerge, .row = ReadUpdate(FieldOf(event, "updateDescription"), arena)};
  }
  const Value id = DocumentId(key, arena).value_or(AsId(FieldOf(change.row, kId), arena));
  if (id.null()) Fail(ErrorKind::kDamaged, "It is a MongoDB event, but neither its key nor its document has an id.");
  change.row = WithId(id, change.row, arena);
  return change;
}

}  // namespace forebay::formats::mongodb
