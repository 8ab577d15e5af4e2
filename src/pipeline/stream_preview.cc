#include "pipeline/stream_preview.h"

#include "pipeline/stream_intake.h"

namespace forebay::pipeline {
namespace {

constexpr int64_t kMessages = 1000;
constexpr size_t kBytes = size_t{8} << 20;
constexpr Duration kLongestWait = 10s;

}  // namespace

kafka::Preflight CheckStream(const StreamDefinition& stream, const std::stop_token& stop) {
  const formats::Encoding& encoding = stream.plan.encoding;
  const formats::MessageReader compiles_the_schema(encoding, stop);
  kafka::Preflight preflight = CheckSubscription(stream.subscription, stream.start, stop);
  if (!encoding.registry.url.empty()) formats::Registry(encoding.registry, stop).Check();
  return preflight;
}

std::map<std::string, formats::TableChanges> PreviewStream(const StreamDefinition& stream,
                                                           const std::stop_token& stop) {
  kafka::Consumer consumer(stream.subscription, CheckStream(stream, stop).position, false, kBytes, stop);
  StreamIntake intake(stream, {}, [](const std::string&) { return std::nullopt; }, stop);
  const auto at_end = consumer.MarkEnd();
  const auto deadline = Clock::now() + kLongestWait;
  while (intake.position().messages < kMessages && intake.bytes() < kBytes && !at_end() && Clock::now() < deadline) {
    ThrowIfStopped(stop);
    consumer.Wait(100ms);
    consumer.Read([&](const kafka::Message& message) { intake.Add(message); });
  }
  return intake.TakeChanges();
}

}  // namespace forebay::pipeline
