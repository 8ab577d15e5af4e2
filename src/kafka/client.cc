#include "kafka/client.h"

#include <array>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace forebay::kafka {
namespace {

using Config = Owned<rd_kafka_conf_t, rd_kafka_conf_destroy>;

// librdkafka's own explanation is left out, because it repeats the value.
void Set(const Config& config, const std::string& name, const std::string& value) {
  std::array<char, 512> ignored{};
  const auto result = rd_kafka_conf_set(config.get(), name.c_str(), value.c_str(), ignored.data(), ignored.size());
  if (result == RD_KAFKA_CONF_OK) return;
  Fail(ErrorKind::kInvalid, "The property {} {}. See librdkafka's CONFIGURATION.md.", name,
       result == RD_KAFKA_CONF_UNKNOWN ? "is not one that librdkafka knows" : "cannot have that value");
}

}  // namespace

Client::Client(const Subscription& subscription, const Properties& tuning, LogReader log_reader)
    : given_(subscription.properties), log_reader_(std::move(log_reader)) {
  if (Trim(subscription.brokers).empty()) Fail(ErrorKind::kInvalid, "Name the brokers, as HOST:PORT[,HOST:PORT].");
  Config config(rd_kafka_conf_new());
  for (const auto& [name, value] : tuning) Set(config, name, value);
  for (const auto& [name, value] : WithSafeSettings(given_)) Set(config, name, value);
  Set(config, "bootstrap.servers", subscription.brokers);

  rd_kafka_conf_set_opaque(config.get(), this);
  rd_kafka_conf_set_log_cb(config.get(), [](const rd_kafka_t* handle, int, const char*, const char* line) {
    const auto* self = handle == nullptr ? nullptr : static_cast<const Client*>(rd_kafka_opaque(handle));
    if (self != nullptr && self->log_reader_) self->log_reader_(line);
  });
  rd_kafka_conf_set_error_cb(config.get(), [](rd_kafka_t*, int code, const char* reason, void* opaque) {
    auto* self = static_cast<Client*>(opaque);
    if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) {
      self->complaints_.all_down = true;
    } else if (self->complaints_.cause.empty() || !std::string_view(reason).contains("Connect to ")) {
      // A name with two addresses often refuses on one, and says what is really wrong on the other.
      self->complaints_.cause = self->Redacted(reason);
    }
  });

  std::array<char, 512> reason{};
  rd_kafka_conf_t* const passed = config.release();
  handle_.reset(rd_kafka_new(RD_KAFKA_CONSUMER, passed, reason.data(), reason.size()));
  if (!handle_) {
    config.reset(passed);
    Fail(ErrorKind::kInvalid,
         "The Kafka properties cannot be used: {}\n  Files that they name must be on the machine of forebay serve.",
         Redacted(reason.data()));
  }
}

Complaints Client::TakeComplaints() {
  rd_kafka_poll(get(), 0);
  return std::exchange(complaints_, {});
}

}  // namespace forebay::kafka
