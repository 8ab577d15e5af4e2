#include <gmock/gmock.h>
#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>

#include <array>

#include "kafka/client.h"
#include "kafka/consumer.h"

namespace forebay::kafka {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;
using Texts = std::vector<std::string>;

constexpr int32_t kAllBrokers = -1;

// Runs against librdkafka's mock brokers. What needs a real broker is in tests/test_stream_positions.py.
class KafkaConsumer : public testing::Test {
 protected:
  KafkaConsumer() {
    rd_kafka_conf_t* config = rd_kafka_conf_new();
    rd_kafka_conf_set(config, "test.mock.num.brokers", "2", nullptr, 0);
    rd_kafka_conf_set(config, "log_level", "0", nullptr, 0);
    rd_kafka_conf_set(config, "batch.num.messages", "100", nullptr, 0);
    producer.reset(rd_kafka_new(RD_KAFKA_PRODUCER, config, nullptr, 0));
    subscription = {.brokers = rd_kafka_mock_cluster_bootstraps(mock()), .topics = {"orders"}};
    rd_kafka_mock_topic_create(mock(), "orders", 2, 1);
  }

  rd_kafka_mock_cluster_t* mock() { return rd_kafka_handle_mock_cluster(producer.get()); }

  void Produce(const Texts& values, int32_t partition = 0, const char* topic = "orders") {
    const Owned<rd_kafka_topic_t, rd_kafka_topic_destroy> handle(rd_kafka_topic_new(producer.get(), topic, nullptr));
    for (std::string value : values) {
      ASSERT_EQ(rd_kafka_produce(handle.get(), partition, RD_KAFKA_MSG_F_COPY, value.data(), value.size(), nullptr, 0,
                                 nullptr),
                0);
    }
    ASSERT_EQ(rd_kafka_flush(producer.get(), 30'000), 0);
  }

  std::unique_ptr<Consumer> Open(std::string_view position = "", bool accept_gaps = false) {
    return std::make_unique<Consumer>(subscription, position, accept_gaps, 4 << 20, std::stop_token());
  }

  static Texts Drain(Consumer& consumer) {
    Texts values;
    const auto done = consumer.MarkEnd();
    for (const auto deadline = Clock::now() + 30s; !done() && Clock::now() < deadline;) {
      consumer.Wait(1s);
      consumer.Read([&](const Message& message) { values.emplace_back(message.value.value()); });
    }
    EXPECT_TRUE(done());
    return values;
  }

  Owned<rd_kafka_t, rd_kafka_destroy> producer;
  Subscription subscription;
};

TEST_F(KafkaConsumer, ResumesFromItsPosition) {
  Produce({"a", "b"});
  const Preflight preflight = CheckSubscription(subscription, {}, {});
  EXPECT_EQ(preflight.partitions, 2);
  EXPECT_EQ(preflight.messages, 2);

  const auto first = Open(preflight.position);
  EXPECT_EQ(first->Position(), preflight.position);
  EXPECT_EQ(Drain(*first), (Texts{"a", "b"}));
  const std::string position = first->Position();
  EXPECT_EQ(Drain(*first), Texts{});
  EXPECT_EQ(first->Position(), position);

  Produce({""});
  EXPECT_EQ(Drain(*Open(position)), Texts{""});
}

TEST_F(KafkaConsumer, MessageIsUnreadIfTheVisitThrows) {
  Produce({"a", "b", "c"});
  const auto consumer = Open();
  const auto refuse_b = [](const Message& message) {
    if (message.value == "b") Fail(ErrorKind::kUnavailable, "Not now.");
  };
  const auto read_all = [&] {
    for (const auto done = consumer->MarkEnd(); !done(); consumer->Wait(1s)) consumer->Read(refuse_b);
  };
  EXPECT_THAT(read_all, ThrowsMessage<Error>(HasSubstr("Not now.")));
  EXPECT_EQ(Drain(*Open(consumer->Position())), (Texts{"b", "c"}));
}

TEST_F(KafkaConsumer, OneReadPassesOnAboutAMegabyte) {
  Produce(Texts(8, std::string(400'000, 'x')));
  const auto consumer = Open();
  size_t total = 0;
  for (const auto done = consumer->MarkEnd(); !done();) {
    consumer->Wait(1s);
    const size_t count = consumer->Read([](const Message&) {});
    EXPECT_LE(count, 3);
    total += count;
  }
  EXPECT_EQ(total, 8);
}

TEST_F(KafkaConsumer, SlowReaderGetsEveryPartitionOnceAndInOrder) {
  Texts values;
  for (int i = 0; i < 3000; ++i) values.push_back(std::format("{:>900}", i));
  Produce(values, 0);
  Produce(values, 1);
  Consumer consumer(subscription, "", false, 256 << 10, {});
  std::array<Texts, 2> read;
  for (const auto done = consumer.MarkEnd(); !done();) {
    consumer.Wait(1s);
    consumer.Read([&](const Message& message) {
      read.at(message.partition).emplace_back(*message.value);
      if (message.offset % 100 == 0) SleepFor(50ms, {});
    });
  }
  EXPECT_TRUE(read[0] == values && read[1] == values);
}

TEST_F(KafkaConsumer, MarkEndFindsANewTopic) {
  subscription = {.brokers = subscription.brokers, .pattern = "log-[0-9]"};
  const Preflight preflight = CheckSubscription(subscription, {.at = Start::At::kNewest}, {});
  EXPECT_EQ(preflight.warnings.size(), 1);
  const auto consumer = Open(preflight.position);
  EXPECT_EQ(Drain(*consumer), Texts{});
  Produce({"wanted"}, 0, "log-1");
  Produce({"unwanted"}, 0, "log-12");
  EXPECT_EQ(Drain(*consumer), Texts{"wanted"});
}

TEST_F(KafkaConsumer, OutageIsReportedAndWaitedOut) {
  const auto consumer = Open();
  Produce({"before"});
  EXPECT_EQ(Drain(*consumer), Texts{"before"});
  rd_kafka_mock_broker_set_down(mock(), kAllBrokers);
  while (consumer->Trouble().empty()) {
    consumer->Wait(1s);
    consumer->Read([](const Message&) { FAIL(); });
  }
  EXPECT_TRUE(consumer->Trouble().contains(subscription.brokers));
  rd_kafka_mock_broker_set_up(mock(), kAllBrokers);
  Produce({"after"});
  EXPECT_EQ(Drain(*consumer), Texts{"after"});
  EXPECT_EQ(consumer->Trouble(), "");
}

TEST_F(KafkaConsumer, FollowsTheLeaderWhenEitherBrokerDies) {
  const auto consumer = Open();
  for (const int32_t survivor : {1, 2}) {
    EXPECT_EQ(Drain(*consumer), Texts{});
    rd_kafka_mock_broker_set_up(mock(), survivor);
    for (const int32_t partition : {0, 1}) rd_kafka_mock_partition_set_leader(mock(), "orders", partition, survivor);
    Produce({"a"});
    rd_kafka_mock_broker_set_down(mock(), 3 - survivor);
    EXPECT_EQ(Drain(*consumer), Texts{"a"});
  }
}

TEST_F(KafkaConsumer, StopEndsTheWaitForBrokers) {
  rd_kafka_mock_broker_set_down(mock(), kAllBrokers);
  const std::stop_source stop;
  Consumer consumer(subscription, "", false, 4 << 20, stop.get_token());
  stop.request_stop();
  consumer.Wait(1h);
  EXPECT_THAT([&] { consumer.MarkEnd(); }, ThrowsMessage<Error>(HasSubstr("stopped")));
  EXPECT_THAT([&] { CheckSubscription(subscription, {}, stop.get_token()); },
              ThrowsMessage<Error>(HasSubstr("stopped")));
}

}  // namespace
}  // namespace forebay::kafka
