#include "kafka/position.h"

#include "base/error.h"
#include "base/json.h"

namespace forebay::kafka {
namespace {

constexpr int kVersion = 1;

}  // namespace

Position Position::Parse(std::string_view text) try {
  if (text.empty()) return {};
  const Json json = Json::parse(text);
  if (const int version = json.at("version"); version != kVersion) {
    Fail(ErrorKind::kInvalid, "The stream's position has format {}, and this Forebay reads format {}. Upgrade Forebay.",
         version, kVersion);
  }
  Position position{.cluster = json.at("cluster")};
  for (const auto& [name, stored] : json.at("topics").items()) {
    TopicPosition& topic = position.topics[name] = {.id = stored.at("id"), .missing = stored.value("missing", false)};
    for (const Json& next : stored.at("next")) {
      if (!next.is_number_unsigned()) Fail(ErrorKind::kDamaged, "The stream's position has a bad offset for {}.", name);
      topic.partitions.push_back({.next = next, .epoch = stored.at("epochs").at(topic.partitions.size())});
    }
  }
  return position;
} catch (const Json::exception& error) {
  Fail(ErrorKind::kDamaged, "The stream's position cannot be read: {}", error.what());
}

std::string Position::ToText() const {
  Json all = Json::object();
  for (const auto& [name, topic] : topics) {
    Json next = Json::array();
    Json epochs = Json::array();
    for (const Cursor& cursor : topic.partitions) {
      next.push_back(cursor.next);
      epochs.push_back(cursor.epoch);
    }
    Json& stored = all[name] = {{"id", topic.id}, {"next", std::move(next)}, {"epochs", std::move(epochs)}};
    if (topic.missing) stored["missing"] = true;
  }
  return Dump({{"version", kVersion}, {"cluster", cluster}, {"topics", std::move(all)}});
}

}  // namespace forebay::kafka
