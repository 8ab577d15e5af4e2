#include "kafka/cluster.h"

#include <algorithm>
#include <span>

#include "base/error.h"
#include "kafka/advice.h"

namespace forebay::kafka {
namespace {

// How long to go on after every address has failed once. A name's next address may still work.
constexpr Duration kSecondChance = 1500ms;
constexpr int kPollMillis = 100;

int Millis(Duration duration) { return static_cast<int>(duration / 1ms); }

std::string IdText(const rd_kafka_Uuid_t* id) {
  const bool none = rd_kafka_Uuid_most_significant_bits(id) == 0 && rd_kafka_Uuid_least_significant_bits(id) == 0;
  return none ? "" : rd_kafka_Uuid_base64str(id);
}

}  // namespace

Offsets WithValue(Offsets offsets, int64_t value) {
  for (auto& each : offsets) each.second = value;
  return offsets;
}

PartitionList ToPartitionList(const Offsets& offsets) {
  PartitionList list(rd_kafka_topic_partition_list_new(static_cast<int>(offsets.size())));
  for (const auto& [place, offset] : offsets) {
    rd_kafka_topic_partition_list_add(list.get(), place.first.c_str(), place.second)->offset = offset;
  }
  return list;
}

Cluster::Cluster(const Subscription& subscription, Duration patience, std::stop_token stop)
    : brokers_(subscription.brokers),
      patience_(patience),
      stop_(std::move(stop)),
      client_(subscription, {{"socket.timeout.ms", "10000"}}) {}

Survey Cluster::TakeSurvey(const TopicFilter& filter) {
  if (informant_ < 0) ListTopics();
  Survey survey;
  const Event event =
      AskInformant([&](auto* options, auto* queue) { rd_kafka_DescribeCluster(client_.get(), options, queue); });
  const auto* result = rd_kafka_event_DescribeCluster_result(event.get());
  if (const char* id = rd_kafka_DescribeCluster_result_cluster_id(result)) survey.cluster = id;
  rd_kafka_DescribeCluster_result_nodes(result, &survey.brokers);

  std::set<std::string> names = filter.named();
  if (filter.has_pattern()) {
    for (std::string& name : ListTopics()) {
      if (filter.Covers(name)) names.insert(std::move(name));
    }
  }
  Offsets led;
  DescribeTopics(names, survey, led);
  const Offsets oldest = FindOffsets(WithValue(led, RD_KAFKA_OFFSET_SPEC_EARLIEST));
  for (const auto& [place, end] : FindOffsets(WithValue(oldest, RD_KAFKA_OFFSET_SPEC_LATEST))) {
    const int64_t first = oldest.at(place);
    if (first >= 0 && end >= 0) survey.topics.at(place.first).partitions.at(place.second) = Bounds{first, end};
  }
  return survey;
}

std::vector<std::string> Cluster::ListTopics() {
  auto deadline = Clock::now() + patience_;
  const rd_kafka_metadata_t* answer = nullptr;
  // This call cannot be interrupted, so it gets a long time only when a short one was not enough.
  for (Duration slice = 200ms;;) {
    const auto code = rd_kafka_metadata(client_.get(), 1, nullptr, &answer, Millis(slice));
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) break;
    if (code == RD_KAFKA_RESP_ERR__TIMED_OUT) {
      slice *= 2;
    } else {
      SleepFor(10ms, stop_);
    }
    Listen(deadline);
    if (Clock::now() + slice > deadline) FailAsOutage();
  }
  const Owned<const rd_kafka_metadata_t, rd_kafka_metadata_destroy> metadata(answer);
  if (informant_ < 0) informant_ = metadata->orig_broker_id;
  // The answer came over a bootstrap connection. Any of the brokers will do, and another is tried after a failure.
  if (informant_ < 0 && metadata->broker_cnt > 0) informant_ = metadata->brokers[failures_ % metadata->broker_cnt].id;
  std::vector<std::string> names;
  for (const auto& topic : std::span(metadata->topics, metadata->topic_cnt)) names.emplace_back(topic.topic);
  return names;
}

// Adds the partitions that have a leader to `led`.
void Cluster::DescribeTopics(const std::set<std::string>& names, Survey& survey, Offsets& led) {
  if (names.empty()) return;
  std::vector<const char*> texts;
  texts.reserve(names.size());
  for (const std::string& name : names) texts.push_back(name.c_str());
  const Owned<rd_kafka_TopicCollection_t, rd_kafka_TopicCollection_destroy> collection(
      rd_kafka_TopicCollection_of_topic_names(texts.data(), texts.size()));
  const Event event = AskInformant(
      [&](auto* options, auto* queue) { rd_kafka_DescribeTopics(client_.get(), collection.get(), options, queue); });

  size_t count = 0;
  const auto* topics = rd_kafka_DescribeTopics_result_topics(rd_kafka_event_DescribeTopics_result(event.get()), &count);
  for (const auto* described : std::span(topics, count)) {
    const std::string name = rd_kafka_TopicDescription_name(described);
    const auto code = rd_kafka_error_code(rd_kafka_TopicDescription_error(described));
    if (code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) continue;
    TopicSurvey& topic = survey.topics[name];
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR) {
      topic.refusal = code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED
                          ? DescribeDeniedTopic(name)
                          : std::format("The topic {} cannot be read just now. {}.", name, rd_kafka_err2str(code));
      continue;
    }
    topic.id = IdText(rd_kafka_TopicDescription_topic_id(described));
    size_t width = 0;
    const auto* partitions = rd_kafka_TopicDescription_partitions(described, &width);
    topic.partitions.resize(width);
    for (const auto* partition : std::span(partitions, width)) {
      const rd_kafka_Node_t* leader = rd_kafka_TopicPartitionInfo_leader(partition);
      if (leader != nullptr && rd_kafka_Node_id(leader) >= 0) {
        led[{name, rd_kafka_TopicPartitionInfo_partition(partition)}] = 0;
      }
    }
  }
}

Offsets Cluster::FindOffsets(const Offsets& times, rd_kafka_IsolationLevel_t isolation) {
  if (times.empty()) return {};
  const PartitionList list = ToPartitionList(times);
  const Event event = Ask([&](auto* options, auto* queue) {
    Ensure(rd_kafka_AdminOptions_set_isolation_level(options, isolation) == nullptr);
    rd_kafka_ListOffsets(client_.get(), list.get(), options, queue);
  });
  size_t count = 0;
  const auto* infos = rd_kafka_ListOffsets_result_infos(rd_kafka_event_ListOffsets_result(event.get()), &count);
  Offsets found;
  for (const auto* info : std::span(infos, count)) {
    const auto* each = rd_kafka_ListOffsetsResultInfo_topic_partition(info);
    if (each->err == 0 && each->offset >= -1) found[{each->topic, each->partition}] = each->offset;
  }
  return found;
}

Offsets Cluster::ReadGroup(const std::string& group, const Offsets& partitions) {
  const Owned<rd_kafka_ListConsumerGroupOffsets_t, rd_kafka_ListConsumerGroupOffsets_destroy> request(
      rd_kafka_ListConsumerGroupOffsets_new(group.c_str(), ToPartitionList(partitions).get()));
  const Event event = Ask([&](auto* options, auto* queue) {
    auto* only = request.get();
    rd_kafka_ListConsumerGroupOffsets(client_.get(), &only, 1, options, queue);
  });
  const auto refuse = [&](rd_kafka_resp_err_t code) {
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR || code == RD_KAFKA_RESP_ERR_GROUP_ID_NOT_FOUND) return;
    Fail(ErrorKind::kUnavailable, "The offsets of the group {} cannot be read. {}.", group, rd_kafka_err2str(code));
  };
  size_t count = 0;
  const auto* groups = rd_kafka_ListConsumerGroupOffsets_result_groups(
      rd_kafka_event_ListConsumerGroupOffsets_result(event.get()), &count);
  Offsets found;
  for (const auto* result : std::span(groups, count)) {
    refuse(rd_kafka_error_code(rd_kafka_group_result_error(result)));
    const auto* list = rd_kafka_group_result_partitions(result);
    if (list == nullptr) continue;
    for (const auto& each : std::span(list->elems, list->cnt)) {
      refuse(each.err);
      if (each.offset >= 0) found[{each.topic, each.partition}] = each.offset;
    }
  }
  return found;
}

Event Cluster::Ask(const Send& send) {
  ThrowIfStopped(stop_);
  const Queue queue(rd_kafka_queue_new(client_.get()));
  const Owned<rd_kafka_AdminOptions_t, rd_kafka_AdminOptions_destroy> options(
      rd_kafka_AdminOptions_new(client_.get(), RD_KAFKA_ADMIN_OP_ANY));
  rd_kafka_AdminOptions_set_request_timeout(options.get(), Millis(patience_), nullptr, 0);
  send(options.get(), queue.get());

  const std::stop_callback wake(stop_, [&] { rd_kafka_queue_yield(queue.get()); });
  // librdkafka's own timeout comes first, since it still brings the answers of the other leaders.
  auto deadline = Clock::now() + patience_ + 1s;
  Event event;
  while (!event && Clock::now() < deadline) {
    event.reset(rd_kafka_queue_poll(queue.get(), kPollMillis));
    Listen(deadline);
  }
  if (!event) FailAsOutage();
  const rd_kafka_resp_err_t code = rd_kafka_event_error(event.get());
  if (code < RD_KAFKA_RESP_ERR__END) FailAsOutage();
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) {
    Fail(ErrorKind::kUnavailable, "Kafka at {} refused a request: {}", brokers_,
         client_.Redacted(rd_kafka_event_error_string(event.get())));
  }
  cause_.clear();
  return event;
}

// librdkafka would ask the controller, which its mock brokers do not have.
Event Cluster::AskInformant(const Send& send) {
  return Ask([&](auto* options, auto* queue) {
    rd_kafka_AdminOptions_set_broker(options, informant_, nullptr, 0);
    send(options, queue);
  });
}

// Brings `deadline` forward if the informant cannot be reached, or no broker at all.
void Cluster::Listen(Clock::time_point& deadline) {
  ThrowIfStopped(stop_);
  Complaints complaints = client_.TakeComplaints();
  bool hopeless = complaints.all_down;
  for (std::string& cause : complaints.causes) {
    hopeless |= informant_ >= 0 && cause.contains(std::format("/{}: ", informant_));
    // A name with two addresses often refuses on one, and says what is really wrong on the other.
    if (!cause.contains("Connect to ") || !(cause_.contains("SSL") || cause_.contains("SASL")))
      cause_ = std::move(cause);
  }
  if (!hopeless) return;
  // It is the one failure that librdkafka does not report.
  if (cause_.empty()) cause_ = "Disconnected by the broker";
  deadline = std::min(deadline, Clock::now() + kSecondChance);
}

void Cluster::FailAsOutage() {
  informant_ = -1;
  ++failures_;
  throw Error(ErrorKind::kUnavailable, DescribeOutage(brokers_, cause_));
}

}  // namespace forebay::kafka
