#include "pipeline/dead_letters.h"

#include <arrow/record_batch.h>

#include "change/conform.h"

namespace forebay::pipeline {
namespace {

enum Position : uint8_t { kId, kTopic, kPartition, kOffset, kKey, kValue, kHeaders, kEventTime, kReason, kColumns };

const Schema& DeadLetterSchema() {
  static const Schema kSchema = [] {
    const Type number{.kind = Kind::kInt64, .large = true};
    Schema schema{.columns = {{.name = "id", .type = number, .nullable = false},
                              {.name = "topic", .type = {Kind::kText}},
                              {.name = "partition", .type = {Kind::kInt32}},
                              {.name = "offset", .type = number},
                              {.name = "key", .type = {Kind::kBinary}},
                              {.name = "value", .type = {Kind::kBinary}},
                              {.name = "headers", .type = Type::MapOf({Kind::kBinary}), .nullable = false},
                              {.name = "event_time", .type = {Kind::kTimestampTz}},
                              {.name = "reason", .type = {Kind::kText}}},
                  .key = {kId}};
    for (int id = 0; Column& column : schema.columns) column.id = ++id;
    return schema;
  }();
  return kSchema;
}

const formats::TableOptions kOptions{.keyed = true};

Value FromBytes(const std::optional<std::string_view>& bytes) {
  return bytes ? Value::Text(*bytes, Kind::kBinary) : Value();
}

std::optional<std::string_view> ToBytes(const Value& value) {
  return value.null() ? std::nullopt : std::optional(value.text());
}

}  // namespace

DeadLetters::DeadLetters(std::optional<Schema> stored) : table_(kOptions, std::move(stored)) {
  table_.Create(DeadLetterSchema());
}

void DeadLetters::Put(int64_t id, const formats::Message& message, std::string_view reason, int64_t ordinal) {
  std::array<Value, kColumns> fields{Value::Integer(id),
                                     Value::Text(message.topic),
                                     Value::Integer(message.partition),
                                     Value::Integer(message.offset),
                                     FromBytes(message.key),
                                     FromBytes(message.value),
                                     message.headers,
                                     Value::Integer(message.event_time, Kind::kTimestampTz),
                                     Value::Text(reason)};
  for (size_t i = 0; i < fields.size(); ++i) fields[i].name = DeadLetterSchema().columns[i].name;
  table_.Add({.fields = fields}, message, ordinal, arena_);
}

void DeadLetters::Delete(int64_t id, int64_t ordinal) {
  const Value key = Value::Integer(id).Named(DeadLetterSchema().columns[kId].name);
  table_.Add({.action = formats::Action::kDelete, .fields = {&key, 1}}, {}, ordinal, arena_);
}

DeadLetter DeadLetter::Read(const arrow::RecordBatch& rows, int64_t row, Arena& arena) {
  const auto at = [&](Position position) { return ValueAt(*rows.column(position), row, arena); };
  return {.id = at(kId).integer,
          .message = {.topic = at(kTopic).text(),
                      .partition = at(kPartition).integer,
                      .offset = at(kOffset).integer,
                      .event_time = at(kEventTime).integer,
                      .key = ToBytes(at(kKey)),
                      .value = ToBytes(at(kValue)),
                      .headers = at(kHeaders)},
          .reason = at(kReason).text()};
}

}  // namespace forebay::pipeline
