#include "kafka/fetcher.h"

#include <algorithm>
#include <charconv>

#include "kafka/advice.h"

namespace forebay::kafka {
namespace {

constexpr size_t kBytesPerRead = 1 << 20;
// What librdkafka allocates for each message, beside its bytes.
constexpr size_t kMessageOverhead = 320;

// librdkafka stops fetching while its queue is over a limit, but it unpacks each answer whole. So half of the buffer is
// for the queue, and half for one answer from each broker, which grows by decompression and by the overhead.
Properties Tuning(size_t buffer_bytes, size_t brokers) {
  constexpr size_t kGrowth = 8;
  const size_t queue_bytes = std::max<size_t>(buffer_bytes / 4, 64 << 10);
  const std::string fetch_bytes =
      std::to_string(std::clamp<size_t>(buffer_bytes / 2 / kGrowth / std::max<size_t>(brokers, 1), 32 << 10, 1 << 20));
  return {
      {"queued.max.messages.kbytes", std::to_string(std::min<size_t>(queue_bytes >> 10, 1 << 20))},
      {"queued.min.messages", std::to_string(std::min<size_t>(queue_bytes / kMessageOverhead, 1 << 20))},
      {"fetch.max.bytes", fetch_bytes},
      {"max.partition.fetch.bytes", fetch_bytes},
      {"message.max.bytes", fetch_bytes},
      // A broker sends a batch that is larger than a fetch all the same, and this alone limits it.
      {"receive.message.max.bytes", std::to_string(1 << 30)},
      // The pause after the queue was found full. It must end before a fast reader has emptied the queue.
      {"fetch.queue.backoff.ms", std::to_string(std::clamp<size_t>(buffer_bytes >> 22, 1, 10))},
      // A broker answers as soon as a message arrives. This only delays the news that a partition has ended, and
      // partitions that were paused when the fetch was sent.
      {"fetch.wait.max.ms", "100"},
      {"fetch.error.backoff.ms", "100"},
      {"check.crcs", "true"},
      {"topic.metadata.refresh.interval.ms", "30000"},
      {"debug", "metadata"},  // For ReadLog.
  };
}

std::map<std::string, std::string, std::less<>> IdsOf(const Ledger& ledger) {
  std::map<std::string, std::string, std::less<>> ids;
  for (const auto& [name, states] : ledger.topics()) ids[name] = ledger.position().topics.at(name).id;
  return ids;
}

std::optional<std::string_view> BytesAt(const void* data, size_t size) {
  if (data == nullptr) return std::nullopt;
  return std::string_view(static_cast<const char*>(data), size);
}

Rejection ParseRejection(std::string_view reason) {
  constexpr std::string_view kBefore = "broker end offset is ";
  const size_t at = reason.find(kBefore);
  int64_t offset = -1;
  if (at != std::string_view::npos) std::from_chars(reason.data() + at + kBefore.size(), reason.end(), offset);
  return offset < 0 ? Rejection{} : Rejection{offset};
}

}  // namespace

std::vector<Header> Message::ReadHeaders() const {
  if (handle == nullptr) return {};
  rd_kafka_headers_t* stored = nullptr;
  const auto code = rd_kafka_message_headers(static_cast<const rd_kafka_message_t*>(handle), &stored);
  if (code == RD_KAFKA_RESP_ERR__NOENT) return {};
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) {
    Fail(ErrorKind::kDamaged, "The headers at offset {} of the topic {}, partition {}, cannot be read. {}.", offset,
         topic, partition, rd_kafka_err2str(code));
  }
  std::vector<Header> headers;
  const char* name = nullptr;
  const void* data = nullptr;
  size_t size = 0;
  while (rd_kafka_header_get_all(stored, headers.size(), &name, &data, &size) == 0) {
    headers.push_back({name, BytesAt(data, size)});
  }
  return headers;
}

Fetcher::Topic::~Topic() {
  for (int32_t i = 0; i < started; ++i) rd_kafka_consume_stop(handle.get(), i);
}

Fetcher::Fetcher(const Subscription& subscription, Ledger& ledger, size_t buffer_bytes, size_t brokers, Signal& news)
    : ids_(IdsOf(ledger)),
      client_(subscription, Tuning(buffer_bytes, brokers), [this](std::string_view line) { ReadLog(line); }),
      queue_(rd_kafka_queue_new(client_.get())) {
  rd_kafka_queue_cb_event_enable(
      queue_.get(), [](rd_kafka_t*, void* signal) { static_cast<Signal*>(signal)->Raise(); }, &news);
  for (auto& [name, states] : ledger.topics()) Start(name, ledger.position().topics.at(name), states);
}

Fetcher::~Fetcher() {
  for (; taken_ < filled_; ++taken_) rd_kafka_message_destroy(batch_[taken_]);
}

void Fetcher::Start(const std::string& name, TopicPosition& position, std::vector<PartitionState>& states) {
  Topic& topic = *topics_.emplace_back(std::make_unique<Topic>(name, position.partitions.data(), states.data()));
  rd_kafka_topic_conf_t* config = rd_kafka_default_topic_conf_dup(client_.get());
  rd_kafka_topic_conf_set_opaque(config, &topic);
  topic.handle.reset(rd_kafka_topic_new(client_.get(), name.c_str(), config));
  Ensure(topic.handle != nullptr && rd_kafka_topic_opaque(topic.handle.get()) == &topic);

  const PartitionList to_validate(rd_kafka_topic_partition_list_new(0));
  for (const Cursor& cursor : position.partitions) {
    const int32_t partition = topic.started;
    Ensure(rd_kafka_consume_start_queue(topic.handle.get(), partition, cursor.next, queue_.get()) == 0);
    ++topic.started;
    if (cursor.epoch < 0) continue;
    auto* entry = rd_kafka_topic_partition_list_add(to_validate.get(), name.c_str(), partition);
    entry->offset = cursor.next;
    rd_kafka_topic_partition_set_leader_epoch(entry, cursor.epoch);
  }
  // Only a seek has the leader check the epoch. It also voids whatever was fetched before it.
  if (to_validate->cnt > 0) rd_kafka_error_destroy(rd_kafka_seek_partitions(client_.get(), to_validate.get(), 0));
}

// When a topic is made again, librdkafka goes on in the new one at the old offsets. Its one sign of that is the line
// "Topic NAME changed id from OLD to NEW", which it logs before it fetches by the new id.
void Fetcher::ReadLog(std::string_view line) {
  const size_t end = line.find(" changed id from ");
  if (end == std::string_view::npos) return;
  const std::string_view before = line.substr(0, end);
  const auto expected = ids_.find(before.substr(before.rfind(' ') + 1));
  if (expected != ids_.end() && !line.ends_with(expected->second)) id_changed_ = true;
}

bool Fetcher::HasMessages() const { return taken_ < filled_ || id_changed_ || rd_kafka_queue_length(queue_.get()) > 0; }

size_t Fetcher::Read(const std::function<void(const Message&)>& visit, bool& moved) {
  if (taken_ == filled_) Refill();
  size_t count = 0;
  for (size_t bytes = 0; taken_ < filled_ && bytes < kBytesPerRead && health_ != Health::kStopped;) {
    if (batch_[taken_]->err == RD_KAFKA_RESP_ERR_NO_ERROR) {
      moved = true;
      count += ReadRun(visit, bytes);
    } else {
      moved |= ReadEvent(*batch_[taken_]);
      rd_kafka_message_destroy(batch_[taken_++]);
    }
  }
  return count;
}

void Fetcher::Refill() {
  taken_ = 0;
  filled_ = std::max<ssize_t>(rd_kafka_consume_batch_queue(queue_.get(), 0, batch_.data(), batch_.size()), 0);
  // Looked at after the batch is taken, so that none of it can be from another topic of the same name.
  if (id_changed_) health_ = Health::kStopped;
  // The watcher reports outages, from connections to the same brokers.
  if (filled_ == 0) client_.TakeComplaints();
}

// Passes on the messages at the head of the batch that are of one partition.
size_t Fetcher::ReadRun(const std::function<void(const Message&)>& visit, size_t& bytes) {
  const size_t first = taken_;
  const rd_kafka_topic_t* const handle = batch_[first]->rkt;
  const auto& topic = *static_cast<const Topic*>(rd_kafka_topic_opaque(handle));
  Message message{.topic = topic.name, .partition = batch_[first]->partition};
  Cursor& cursor = topic.cursors[message.partition];
  topic.states[message.partition].proven = true;
  topic.states[message.partition].trouble.clear();
  for (; taken_ < filled_ && bytes < kBytesPerRead; ++taken_) {
    rd_kafka_message_t* const fetched = batch_[taken_];
    if (fetched->rkt != handle || fetched->partition != message.partition || fetched->err != 0) break;
    message.offset = fetched->offset;
    message.millis = rd_kafka_message_timestamp(fetched, nullptr);
    message.key = BytesAt(fetched->key, fetched->key_len);
    message.value = BytesAt(fetched->payload, fetched->len);
    message.handle = fetched;
    visit(message);
    cursor = {.next = fetched->offset + 1, .epoch = rd_kafka_message_leader_epoch(fetched)};
    bytes += fetched->key_len + fetched->len;
    rd_kafka_message_destroy(fetched);
  }
  return taken_ - first;
}

// Returns whether a cursor moved.
bool Fetcher::ReadEvent(const rd_kafka_message_t& event) {
  const auto* topic = event.rkt == nullptr ? nullptr : static_cast<const Topic*>(rd_kafka_topic_opaque(event.rkt));
  const auto reason = [&] { return client_.Redacted(rd_kafka_message_errstr(&event)); };
  if (topic == nullptr || event.partition < 0 || event.partition >= topic->started) {
    Fail(ErrorKind::kUnavailable, "Fetching from Kafka failed: {}", reason());
  }
  Cursor& cursor = topic->cursors[event.partition];
  PartitionState& state = topic->states[event.partition];
  switch (event.err) {
    case RD_KAFKA_RESP_ERR__PARTITION_EOF:
      state.proven = true;
      state.trouble.clear();
      if (event.offset <= cursor.next) return false;
      // What lies between is aborted messages and transaction markers, whose epoch is not told.
      cursor = {.next = event.offset};
      return true;
    case RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET:
      state.rejection = ParseRejection(rd_kafka_message_errstr(&event));
      health_ = Health::kStopped;
      return false;
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
      state.trouble = DescribeDeniedTopic(topic->name);
      return false;
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_ID:
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
    case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
      health_ = Health::kBehind;
      return false;
    default:
      // After a batch that it cannot unpack, librdkafka goes on with the next, which would skip messages.
      Fail(ErrorKind::kUnavailable, "The topic {}, partition {}, cannot be read at offset {}: {}", topic->name,
           event.partition, cursor.next, reason());
  }
}

}  // namespace forebay::kafka
