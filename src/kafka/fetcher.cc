#include "kafka/fetcher.h"

#include <algorithm>
#include <charconv>

#include "kafka/advice.h"

namespace forebay::kafka {
namespace {

constexpr int64_t kBytesPerRead = 1 << 20;
constexpr int64_t kBuffersPerTurn = 4;

Properties WithMetadataLog(Properties tuning) {
  tuning["debug"] = "metadata";
  return tuning;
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

Fetcher::Fetcher(const Subscription& subscription, Ledger& ledger, FetchPlan& plan, size_t brokers, Signal& news)
    : plan_(plan),
      rota_(kBuffersPerTurn * plan.buffer_bytes(), Clock::now()),
      ids_(IdsOf(ledger)),
      client_(subscription, WithMetadataLog(plan.Begin(brokers)),
              {.logged = [this](std::string_view line) { ReadLog(line); },
               .fetched =
                   [this](size_t bytes) {
                     wire_bytes_ += bytes;
                     ++answers_;
                   }}),
      queue_(rd_kafka_queue_new(client_.get())) {
  rd_kafka_queue_cb_event_enable(
      queue_.get(), [](rd_kafka_t*, void* signal) { static_cast<Signal*>(signal)->Raise(); }, &news);
  for (auto& [name, states] : ledger.topics()) AddTopic(name, ledger.position().topics.at(name), states);
  for (Partition& partition : partitions_) Toggle(partition);
}

Fetcher::~Fetcher() {
  for (; taken_ < filled_; ++taken_) rd_kafka_message_destroy(batch_[taken_]);
  for (Partition& partition : partitions_) {
    if (partition.fetched) Toggle(partition);
  }
}

void Fetcher::AddTopic(const std::string& name, TopicPosition& position, std::vector<PartitionState>& states) {
  Topic& topic = topics_.emplace_back(name, partitions_.size(), states.size());
  rd_kafka_topic_conf_t* config = rd_kafka_default_topic_conf_dup(client_.get());
  rd_kafka_topic_conf_set_opaque(config, &topic);
  topic.handle.reset(rd_kafka_topic_new(client_.get(), name.c_str(), config));
  Ensure(topic.handle != nullptr && rd_kafka_topic_opaque(topic.handle.get()) == &topic);
  for (size_t i = 0; i < states.size(); ++i) {
    partitions_.push_back({topic, static_cast<int32_t>(i), position.partitions[i], states[i]});
    rota_.Add(position.partitions[i], states[i]);
  }
}

// Starts fetching from the cursor, or stops and voids what is queued. Neither waits for a broker.
void Fetcher::Toggle(Partition& partition) {
  rd_kafka_topic_t* const topic = partition.topic.handle.get();
  partition.fetched = !partition.fetched;
  if (!partition.fetched) {
    rd_kafka_consume_stop(topic, partition.number);
    return;
  }
  Ensure(rd_kafka_consume_start_queue(topic, partition.number, partition.cursor.next, queue_.get()) == 0);
  if (partition.cursor.epoch < 0) return;
  // Only a seek has the leader check the epoch. It also voids whatever was fetched before it.
  const PartitionList list(rd_kafka_topic_partition_list_new(1));
  auto* entry = rd_kafka_topic_partition_list_add(list.get(), partition.topic.name.c_str(), partition.number);
  entry->offset = partition.cursor.next;
  rd_kafka_topic_partition_set_leader_epoch(entry, partition.cursor.epoch);
  rd_kafka_error_destroy(rd_kafka_seek_partitions(client_.get(), list.get(), 0));
}

Fetcher::Partition* Fetcher::PartitionOf(const rd_kafka_message_t& message) {
  const auto* topic = message.rkt == nullptr ? nullptr : static_cast<const Topic*>(rd_kafka_topic_opaque(message.rkt));
  if (topic == nullptr || static_cast<size_t>(message.partition) >= topic->width) return nullptr;
  return &partitions_[topic->first + message.partition];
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

Duration Fetcher::Slack() const {
  if (taken_ < filled_ || id_changed_ || rd_kafka_queue_length(queue_.get()) > 0) return 0s;
  return rota_.has_resting() ? 50ms : Duration::max();
}

size_t Fetcher::Read(const std::function<void(const Message&)>& visit, bool& moved) {
  if (taken_ == filled_) {
    Steer();
    Refill();
  }
  size_t count = 0;
  const int64_t byte_limit = bytes_read_ + kBytesPerRead;
  while (taken_ < filled_ && bytes_read_ < byte_limit && health_ != Health::kStopped) {
    if (batch_[taken_]->err == RD_KAFKA_RESP_ERR_NO_ERROR) {
      moved = true;
      count += ReadRun(visit, byte_limit);
    } else {
      moved |= ReadEvent(*batch_[taken_]);
      rd_kafka_message_destroy(batch_[taken_++]);
    }
  }
  return count;
}

void Fetcher::Steer() {
  const auto queued = static_cast<int64_t>(rd_kafka_queue_length(queue_.get()));
  if (messages_read_ > 0) {
    const Traffic traffic{answers_, wire_bytes_, bytes_read_ + queued * (bytes_read_ / messages_read_)};
    if (plan_.Learn(traffic)) health_ = std::max(health_, Health::kMissized);
  }
  for (const size_t index : rota_.Turn(Clock::now(), bytes_read_, queued > 0)) Toggle(partitions_[index]);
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
size_t Fetcher::ReadRun(const std::function<void(const Message&)>& visit, int64_t byte_limit) {
  const size_t first = taken_;
  Partition* const partition = PartitionOf(*batch_[first]);
  Ensure(partition != nullptr && batch_[first]->offset >= partition->cursor.next);
  partition->state.proven = true;
  partition->state.trouble.clear();
  const rd_kafka_topic_t* const handle = batch_[first]->rkt;
  Cursor& cursor = partition->cursor;
  Message message{.topic = partition->topic.name, .partition = partition->number};
  for (; taken_ < filled_ && bytes_read_ < byte_limit; ++taken_) {
    rd_kafka_message_t* const fetched = batch_[taken_];
    if (fetched->rkt != handle || fetched->partition != message.partition || fetched->err != 0) break;
    message.offset = fetched->offset;
    message.millis = rd_kafka_message_timestamp(fetched, nullptr);
    message.key = BytesAt(fetched->key, fetched->key_len);
    message.value = BytesAt(fetched->payload, fetched->len);
    message.handle = fetched;
    visit(message);
    cursor = {.next = fetched->offset + 1, .epoch = rd_kafka_message_leader_epoch(fetched)};
    bytes_read_ += fetched->key_len + fetched->len + kMessageOverhead;
    rd_kafka_message_destroy(fetched);
  }
  messages_read_ += taken_ - first;
  return taken_ - first;
}

// Returns whether a cursor moved.
bool Fetcher::ReadEvent(const rd_kafka_message_t& event) {
  const auto reason = [&] { return client_.Redacted(rd_kafka_message_errstr(&event)); };
  Partition* const partition = PartitionOf(event);
  if (partition == nullptr) Fail(ErrorKind::kUnavailable, "Fetching from Kafka failed: {}", reason());
  const auto& [topic, number, cursor, state, fetched] = *partition;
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
      state.trouble = DescribeDeniedTopic(topic.name);
      return false;
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_ID:
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
    case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
      health_ = Health::kBehind;
      return false;
    default:
      // After a batch that it cannot unpack, librdkafka goes on with the next, which would skip messages.
      Fail(ErrorKind::kUnavailable, "The topic {}, partition {}, cannot be read at offset {}: {}", topic.name, number,
           cursor.next, reason());
  }
}

}  // namespace forebay::kafka
