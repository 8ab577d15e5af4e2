#include "pipeline/stream_intake.h"

namespace forebay::pipeline {
namespace {

constexpr int64_t kMessagesPerClockReading = 256;
constexpr int64_t kLatestMillis = 253'402'300'799'999;  // The end of the year 9999.

}  // namespace

std::string StreamPosition::Serialize() const {
  return Json{{"kafka", kafka}, {"messages", messages}, {"dead_letters", dead_letters}, {"last_dead_id", last_dead_id}}
      .dump();
}

StreamPosition StreamPosition::Deserialize(std::string_view text) {
  const Json json = Json::parse(text);
  return {json.at("kafka"), json.at("messages"), json.at("dead_letters"), json.at("last_dead_id")};
}

StreamIntake::StreamIntake(const StreamDefinition& stream, StreamPosition position,
                           const formats::Loader::FindSchema& find_schema, const std::stop_token& stop)
    : stream_(stream),
      position_(std::move(position)),
      loader_(stream.plan, find_schema, stop),
      dead_letters_(find_schema(stream.dead_letters().ToString())) {}

Value StreamIntake::ReadHeaders(const kafka::Message& message) {
  const std::vector<kafka::Header> headers = message.ReadHeaders();
  arena_.Clear();
  const std::span<Value> entries = arena_.Values(headers.size());
  std::ranges::transform(headers, entries.begin(), [](const kafka::Header& header) {
    return (header.value ? Value::Text(*header.value, Kind::kBinary) : Value()).Named(header.name);
  });
  return Value::Nested(Kind::kMap, entries);
}

void StreamIntake::Add(const kafka::Message& message) {
  if (event_times_.count() % kMessagesPerClockReading == 0) now_ = WallMicros();
  formats::Message facts{
      .topic = message.topic,
      .partition = message.partition,
      .offset = message.offset,
      .event_time = message.millis < 0 || message.millis > kLatestMillis ? now_ : message.millis * 1000,
      .ingest_time = now_,
      .key = message.key,
      .value = message.value,
      .headers = loader_.keeps_headers() ? ReadHeaders(message) : Value()};
  try {
    loader_.Load(facts);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kDamaged) throw;
    facts.headers = ReadHeaders(message);
    dead_letters_.Put(++position_.last_dead_id, facts, error.what(), loader_.NextOrdinal());
    ++position_.dead_letters;
  }
  ++position_.messages;
  event_times_.Add(facts.event_time);
}

bool StreamIntake::Retry(DeadLetter letter) {
  letter.message.ingest_time = WallMicros();
  try {
    loader_.Load(letter.message);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kDamaged) throw;
    if (letter.reason != error.what())
      dead_letters_.Put(letter.id, letter.message, error.what(), loader_.NextOrdinal());
    return false;
  }
  dead_letters_.Delete(letter.id, loader_.NextOrdinal());
  --position_.dead_letters;
  return true;
}

std::map<std::string, formats::TableChanges> StreamIntake::TakeChanges() {
  auto changes = loader_.Take();
  if (auto dead = dead_letters_.Take()) changes.emplace(stream_.dead_letters().ToString(), *std::move(dead));
  return changes;
}

}  // namespace forebay::pipeline
