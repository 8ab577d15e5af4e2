// Usage: kafka_drain BROKERS TOPIC PARTITIONS
// Reads a topic to its end with librdkafka's batch interface, throws the messages away, and prints how many there were.

#include <librdkafka/rdkafka.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <print>
#include <span>
#include <string>

namespace {

[[noreturn]] void Fail(const char* reason) {
  std::println(stderr, "{}", reason);
  std::_Exit(1);
}

rd_kafka_t* Connect(const char* brokers) {
  std::array<char, 512> error{};
  rd_kafka_conf_t* settings = rd_kafka_conf_new();
  const auto set = [&](const char* name, const char* value) {
    if (rd_kafka_conf_set(settings, name, value, error.data(), error.size()) != RD_KAFKA_CONF_OK) Fail(error.data());
  };
  set("bootstrap.servers", brokers);
  set("enable.partition.eof", "true");
  set("enable.auto.commit", "false");
  // By default a full queue pauses fetching for a second, and the end of a partition takes half a second to show.
  set("fetch.queue.backoff.ms", "1");
  set("fetch.wait.max.ms", "10");
  rd_kafka_t* client = rd_kafka_new(RD_KAFKA_CONSUMER, settings, error.data(), error.size());
  if (client == nullptr) Fail(error.data());
  return client;
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 4) Fail("Usage: kafka_drain BROKERS TOPIC PARTITIONS");
  rd_kafka_t* client = Connect(arguments[1]);
  rd_kafka_topic_t* topic = rd_kafka_topic_new(client, arguments[2], nullptr);
  rd_kafka_queue_t* queue = rd_kafka_queue_new(client);
  int unfinished = std::stoi(arguments[3]);
  for (int partition = 0; partition < unfinished; ++partition) {
    if (rd_kafka_consume_start_queue(topic, partition, RD_KAFKA_OFFSET_BEGINNING, queue) != 0) {
      Fail(rd_kafka_err2str(rd_kafka_last_error()));
    }
  }

  int64_t messages = 0;
  std::array<rd_kafka_message_t*, 1024> batch{};
  while (unfinished > 0) {
    const ssize_t size = rd_kafka_consume_batch_queue(queue, 10, batch.data(), batch.size());
    if (size < 0) Fail(rd_kafka_err2str(rd_kafka_last_error()));
    for (rd_kafka_message_t* message : std::span(batch).first(static_cast<size_t>(size))) {
      if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        --unfinished;
      } else if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR) {
        Fail(rd_kafka_message_errstr(message));
      } else {
        ++messages;
      }
      rd_kafka_message_destroy(message);
    }
  }
  std::println("{}", messages);
  std::fflush(stdout);
  std::_Exit(0);  // Shutting librdkafka down is no part of reading.
}
