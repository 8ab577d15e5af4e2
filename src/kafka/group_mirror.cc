#include "kafka/group_mirror.h"

#include <format>
#include <span>
#include <utility>

namespace forebay::kafka {
namespace {

// Brokers forget the offsets of a group without members, by default after a week.
constexpr Duration kRenewal = 1h;
constexpr int kPatienceMillis = 10'000;

rd_kafka_resp_err_t FirstError(rd_kafka_event_t* event) {
  if (const auto code = rd_kafka_event_error(event)) return code;
  size_t count = 0;
  const auto* groups =
      rd_kafka_AlterConsumerGroupOffsets_result_groups(rd_kafka_event_AlterConsumerGroupOffsets_result(event), &count);
  for (const auto* group : std::span(groups, count)) {
    if (const auto code = rd_kafka_error_code(rd_kafka_group_result_error(group))) return code;
    const auto* list = rd_kafka_group_result_partitions(group);
    for (const auto& each : std::span(list->elems, list->cnt)) {
      if (each.err != 0) return each.err;
    }
  }
  return RD_KAFKA_RESP_ERR_NO_ERROR;
}

// Empty for an error that passes by itself.
std::string_view Explain(rd_kafka_resp_err_t code) {
  switch (code) {
    case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED:
      return "this login may not use it. Grant it Read on the group";
    case RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID:
      return "other consumers are in it. Stop them";
    default:
      return "";
  }
}

}  // namespace

GroupMirror::GroupMirror(const Client& client, std::string group)
    : client_(client), group_(std::move(group)), answers_(rd_kafka_queue_new(client.get())) {}

bool GroupMirror::Offer(const Offsets& offsets) {
  if (group_.empty() || offsets.empty() || (offsets == sent_ && Clock::now() < fresh_until_)) return true;
  if (due_) return false;
  const Owned<rd_kafka_AlterConsumerGroupOffsets_t, rd_kafka_AlterConsumerGroupOffsets_destroy> request(
      rd_kafka_AlterConsumerGroupOffsets_new(group_.c_str(), ToPartitionList(offsets).get()));
  const Owned<rd_kafka_AdminOptions_t, rd_kafka_AdminOptions_destroy> options(
      rd_kafka_AdminOptions_new(client_.get(), RD_KAFKA_ADMIN_OP_ALTERCONSUMERGROUPOFFSETS));
  rd_kafka_AdminOptions_set_request_timeout(options.get(), kPatienceMillis, nullptr, 0);
  auto* only = request.get();
  rd_kafka_AlterConsumerGroupOffsets(client_.get(), &only, 1, options.get(), answers_.get());
  sent_ = offsets;
  fresh_until_ = {};
  due_ = true;
  return false;
}

void GroupMirror::Collect(Duration timeout) {
  if (!due_) return;
  const Event event(rd_kafka_queue_poll(answers_.get(), static_cast<int>(timeout / 1ms)));
  if (!event) return;
  due_ = false;
  const rd_kafka_resp_err_t code = FirstError(event.get());
  if (code == RD_KAFKA_RESP_ERR_NO_ERROR) {
    fresh_until_ = Clock::now() + kRenewal;
    refused_ = false;
  } else if (!Explain(code).empty() && !std::exchange(refused_, true)) {
    note_ = std::format(
        "Offsets are not mirrored to the group {}: {}, or name another with --group. Only lag tools are affected.",
        group_, Explain(code));
  }
}

std::string GroupMirror::TakeNote() { return std::exchange(note_, {}); }

}  // namespace forebay::kafka
