#include "kafka/client.h"

#include <array>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace forebay::kafka {
namespace {

constexpr int16_t kFetchRequest = 1;  // Its key in Kafka's protocol.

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

Client::Client(const Subscription& subscription, const Properties& tuning, Hooks hooks)
    : given_(subscription.properties), hooks_(std::move(hooks)) {
  if (Trim(subscription.brokers).empty()) Fail(ErrorKind::kInvalid, "Name the brokers, as HOST:PORT[,HOST:PORT].");
  Config config(rd_kafka_conf_new());
  for (const auto& [name, value] : tuning) Set(config, name, value);
  for (const auto& [name, value] : WithSafeSettings(given_)) Set(config, name, value);
  Set(config, "bootstrap.servers", subscription.brokers);
  Listen(config.get());

  std::array<char, 512> reason{};
  rd_kafka_conf_t* const passed = config.release();
  handle_.reset(rd_kafka_new(RD_KAFKA_CONSUMER, passed, reason.data(), reason.size()));
  if (!handle_) {
    config.reset(passed);
    const bool files = std::string_view(reason.data()).contains(".location");
    Fail(ErrorKind::kInvalid, "The Kafka properties cannot be used: {}\n  {}", Redacted(reason.data()),
         files ? "Check that the file is on the machine of forebay serve, is readable, and has the right format."
               : "See librdkafka's CONFIGURATION.md.");
  }
}

void Client::Listen(rd_kafka_conf_t* config) {
  rd_kafka_conf_set_opaque(config, this);
  rd_kafka_conf_set_log_cb(config, [](const rd_kafka_t* handle, int, const char*, const char* line) {
    const auto* self = handle == nullptr ? nullptr : static_cast<const Client*>(rd_kafka_opaque(handle));
    if (self != nullptr && self->hooks_.logged) self->hooks_.logged(line);
  });
  rd_kafka_conf_set_error_cb(config, [](rd_kafka_t*, int code, const char* reason, void* opaque) {
    auto* self = static_cast<Client*>(opaque);
    if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) {
      self->complaints_.all_down = true;
    } else {
      self->complaints_.causes.push_back(self->Redacted(reason));
    }
  });
  if (!hooks_.fetched) return;
  static constexpr auto kOnResponse = [](rd_kafka_t*, int, const char*, int32_t, int16_t request, int16_t, int32_t,
                                         size_t bytes, int64_t, rd_kafka_resp_err_t, void* self) {
    if (request == kFetchRequest) static_cast<const Client*>(self)->hooks_.fetched(bytes);
    return RD_KAFKA_RESP_ERR_NO_ERROR;
  };
  const auto on_new = [](rd_kafka_t* handle, const rd_kafka_conf_t*, void* self, char*, size_t) {
    return rd_kafka_interceptor_add_on_response_received(handle, "forebay", kOnResponse, self);
  };
  rd_kafka_conf_interceptor_add_on_new(config, "forebay", on_new, this);
}

Complaints Client::TakeComplaints() {
  rd_kafka_poll(get(), 0);
  return std::exchange(complaints_, {});
}

}  // namespace forebay::kafka
