#include "kafka/properties.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <string_view>

#include "base/error.h"
#include "base/text.h"

namespace forebay::kafka {
namespace {

struct Reserved {
  std::string_view name;
  std::string_view reason;
  std::string_view value = {};  // If not empty, it is always set, and the user may repeat it.
};

constexpr std::string_view kLoadsCode = "it would load code into the server";
constexpr std::string_view kRunsCommand = "it would run a command on the server";
constexpr std::string_view kOwnOffsets = "Forebay commits offsets together with the rows";
constexpr std::string_view kOwnMemory = "Forebay sizes its buffers to fit its memory budget";
constexpr std::string_view kOwnBrokers = "the brokers are named with --brokers";
constexpr std::string_view kOwnLog = "librdkafka's log could hold secrets";
constexpr std::string_view kJavaTrust = "it is for Java clients, and here the CA is a PEM file in ssl.ca.location";

constexpr auto kReserved = std::to_array<Reserved>({
    {"plugin.library.paths", kLoadsCode},
    {"ssl.engine.location", kLoadsCode},
    {"ssl.engine.id", kLoadsCode},
    {"ssl.providers", kLoadsCode},
    {"sasl.kerberos.kinit.cmd", kRunsCommand},
    // At any other value librdkafka runs kinit through a shell, with other properties pasted into the command.
    {"sasl.kerberos.min.time.before.relogin", kRunsCommand, "0"},
    {"internal.termination.signal", "it would send signals to the server"},
    {"bootstrap.servers", kOwnBrokers},
    {"metadata.broker.list", kOwnBrokers},
    {"group.id", "Forebay joins no group, and mirrors its offsets to the one named with --group"},
    {"group.instance.id", "Forebay joins no group"},
    {"enable.auto.commit", kOwnOffsets, "false"},
    {"enable.auto.offset.store", kOwnOffsets, "false"},
    {"auto.commit.enable", kOwnOffsets, "false"},
    {"offset.store.method", kOwnOffsets},
    {"offset.store.path", kOwnOffsets},
    {"auto.offset.reset", "messages are never skipped in silence, and --start says where a stream begins", "error"},
    {"isolation.level", "only committed messages are read", "read_committed"},
    {"enable.partition.eof", "Forebay needs to know where a partition ends", "true"},
    {"allow.auto.create.topics", "Forebay never creates a topic", "false"},
    {"enable.metrics.push", "Forebay sends no telemetry", "false"},
    {"api.version.request", "without it, transactions and topic ids cannot be seen"},
    {"topic.blacklist", "the topics are chosen with --topics or --topic-pattern"},
    {"queued.min.messages", kOwnMemory},
    {"queued.max.messages.kbytes", kOwnMemory},
    {"fetch.max.bytes", kOwnMemory},
    {"fetch.message.max.bytes", kOwnMemory},
    {"max.partition.fetch.bytes", kOwnMemory},
    {"message.max.bytes", kOwnMemory},
    {"statistics.interval.ms", "nothing reads librdkafka's statistics"},
    {"enabled_events", "Forebay handles librdkafka's events itself"},
    {"debug", kOwnLog},
    {"log_level", kOwnLog},
    {"log.queue", kOwnLog},
    {"sasl.jaas.config", "it is for Java clients, and here the login is in sasl.username and sasl.password"},
    {"ssl.truststore.location", kJavaTrust},
    {"ssl.truststore.password", kJavaTrust},
});

constexpr std::string_view kTestPrefix = "test.";  // Starts librdkafka's mock brokers.

bool NamesMechanism(std::string_view name) { return name == "sasl.mechanism" || name == "sasl.mechanisms"; }

void CheckProperty(std::string_view name, const std::string& value) {
  if (name.empty() || name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._") != std::string_view::npos) {
    // It may be a piece of a secret, so it is not repeated.
    Fail(ErrorKind::kInvalid,
         "A property's name is not made of a-z, 0-9, dots and underscores. Write each as name=value.");
  }
  if (value.contains('\0')) Fail(ErrorKind::kInvalid, "The property {} has a zero byte in its value.", name);
  // librdkafka takes a topic's properties with this prefix too.
  const std::string_view bare = name.starts_with("topic.") ? name.substr(name.find('.') + 1) : name;
  const auto* reserved =
      std::ranges::find_if(kReserved, [&](const Reserved& each) { return each.name == name || each.name == bare; });
  if (reserved != kReserved.end() && (reserved->value.empty() || reserved->value != AsciiLower(value))) {
    Fail(ErrorKind::kInvalid, "The property {} cannot be set: {}. Leave it out.", name, reserved->reason);
  }
  if (name.starts_with(kTestPrefix) || name.starts_with("ut_")) {
    Fail(ErrorKind::kInvalid, "The property {} cannot be set: it is for librdkafka's own tests. Leave it out.", name);
  }
}

void CheckLogin(const Properties& given) {
  const auto protocol = given.find("security.protocol");
  const bool sasl = protocol != given.end() && AsciiLower(protocol->second).starts_with("sasl");
  const bool mechanism = std::ranges::any_of(given, [](const auto& each) { return NamesMechanism(each.first); });
  if (sasl && !mechanism) {
    Fail(ErrorKind::kInvalid, "A SASL login needs the property sasl.mechanism: PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512.");
  }
  if (!sasl && (mechanism || given.contains("sasl.username") || given.contains("sasl.password"))) {
    Fail(ErrorKind::kInvalid,
         "The SASL login would not be used. Set the property security.protocol to SASL_SSL, or to SASL_PLAINTEXT if "
         "the brokers have no TLS.");
  }
}

bool IsWordAt(const std::string& text, size_t at) {
  return at < text.size() && std::isalnum(static_cast<unsigned char>(text[at])) != 0;
}

}  // namespace

Properties WithSafeSettings(const Properties& given) {
  for (const auto& [name, value] : given) CheckProperty(name, value);
  CheckLogin(given);
  Properties all = given;
  all.insert({{"client.id", "forebay"},
              {"socket.keepalive.enable", "true"},
              {"socket.nagle.disable", "true"},
              {"reconnect.backoff.max.ms", "2000"}});
  for (const Reserved& each : kReserved) {
    if (!each.value.empty()) all[std::string(each.name)] = each.value;
  }
  return all;
}

std::string Redact(std::string text, const Properties& given) {
  for (const auto& [name, value] : given) {
    // These are words of librdkafka's own sentences, which tell nothing and would only be garbled.
    const bool common = name == "security.protocol" || NamesMechanism(name) ||
                        (value.size() < 4 && !name.starts_with("sasl.") && !name.contains("password"));
    if (common || value.empty()) continue;
    const std::string mask = "<" + name + ">";
    for (size_t at = text.find(value); at != std::string::npos; at = text.find(value, at)) {
      if ((at > 0 && IsWordAt(text, at - 1)) || IsWordAt(text, at + value.size())) {
        ++at;
      } else {
        text.replace(at, value.size(), mask);
        at += mask.size();
      }
    }
  }
  return text;
}

}  // namespace forebay::kafka
