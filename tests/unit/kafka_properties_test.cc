#include <gmock/gmock.h>

#include "base/error.h"
#include "kafka/properties.h"
#include "kafka/topic_filter.h"

namespace forebay::kafka {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

TEST(KafkaProperties, DangerousOnesAreRefusedByName) {
  for (const char* name : {"plugin.library.paths", "ssl.providers", "ssl.engine.location", "sasl.kerberos.kinit.cmd",
                           "auto.offset.reset", "topic.auto.offset.reset", "isolation.level", "group.id",
                           "allow.auto.create.topics", "test.mock.num.brokers", "queued.min.messages"}) {
    EXPECT_THAT([&] { WithSafeSettings({{name, "hunter2"}}); },
                ThrowsMessage<Error>(AllOf(HasSubstr(name), Not(HasSubstr("hunter2")))));
  }
}

TEST(KafkaProperties, SafeValuesMayBeRepeatedAndDefaultsChanged) {
  const Properties all = WithSafeSettings({{"enable.auto.commit", "False"}, {"client.id", "mine"}});
  EXPECT_EQ(all.at("client.id"), "mine");
  EXPECT_EQ(all.at("enable.metrics.push"), "false");
  EXPECT_EQ(all.at("sasl.kerberos.min.time.before.relogin"), "0");
}

TEST(KafkaProperties, ValuesAreTakenOutOfTexts) {
  const Properties given{{"sasl.username", "an"}, {"sasl.password", "sasl"}, {"security.protocol", "SSL"}};
  EXPECT_EQ(Redact("SSL handshake of 'an' with sasl", given),
            "SSL handshake of '<sasl.username>' with <sasl.password>");
}

TEST(KafkaTopicFilter, PatternMatchesWholeNamesButNotInternalOnes) {
  const TopicFilter filter({.topics = {"__named"}, .pattern = ".*s|a"});
  EXPECT_TRUE(filter.Covers("orders"));
  EXPECT_TRUE(filter.Covers("__named"));
  EXPECT_FALSE(filter.Covers("orders2"));
  EXPECT_FALSE(filter.Covers("__consumer_offsets"));
  EXPECT_FALSE(TopicFilter({.pattern = "(a*)*b"}).Covers(std::string(249, 'a')));
}

TEST(KafkaTopicFilter, BadPatternsAndNamesAreRefused) {
  EXPECT_THROW(TopicFilter({.pattern = "*orders"}), Error);
  EXPECT_THROW(TopicFilter({.topics = {"^orders.*"}}), Error);
  EXPECT_THROW(TopicFilter({.topics = {""}}), Error);
}

}  // namespace
}  // namespace forebay::kafka
