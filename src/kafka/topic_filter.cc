#include "kafka/topic_filter.h"

#include <re2/re2.h>

#include "base/error.h"

namespace forebay::kafka {

TopicFilter::TopicFilter(const Subscription& subscription)
    : named_(subscription.topics.begin(), subscription.topics.end()) {
  const RE2 legal("[A-Za-z0-9._-]{1,249}");
  for (const std::string& topic : named_) {
    if (RE2::FullMatch(topic, legal)) continue;
    Fail(ErrorKind::kInvalid,
         "\"{:.260}\" cannot be a topic's name, which has 1 to 249 letters, digits, dots, hyphens and underscores. For "
         "a regular expression, use --topic-pattern.",
         topic);
  }
  if (subscription.pattern.empty()) {
    if (named_.empty()) Fail(ErrorKind::kInvalid, "Name the topics to read, with --topics or --topic-pattern.");
    return;
  }
  pattern_ = std::make_unique<const RE2>(subscription.pattern, RE2::Quiet);
  if (!pattern_->ok()) {
    Fail(ErrorKind::kInvalid,
         "The topic pattern is not a valid regular expression: {:.200}. Write it in RE2's syntax, such as orders\\..*",
         pattern_->error());
  }
}

TopicFilter::~TopicFilter() = default;

bool TopicFilter::Covers(const std::string& topic) const {
  return named_.contains(topic) || (pattern_ && !IsInternalTopic(topic) && RE2::FullMatch(topic, *pattern_));
}

bool IsInternalTopic(const std::string& topic) {
  return topic.starts_with("__") || topic.starts_with("_confluent") || topic.starts_with("_redpanda") ||
         topic == "_schemas";
}

}  // namespace forebay::kafka
