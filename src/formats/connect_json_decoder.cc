#include "formats/connect_json_decoder.h"

#include <map>
#include <string>

#include "base/error.h"
#include "formats/json_decoder.h"

namespace forebay::formats {
namespace {

// As Connect's JsonConverter writes them.
constexpr std::string_view kOpening = R"({"schema":{)";
constexpr std::string_view kBetween = R"(},"payload":)";

// Of schemas' text. Those that come later are parsed with each message.
constexpr size_t kMostKnownBytes = size_t{2} << 20;

class ConnectJsonDecoder final : public Decoder {
 public:
  Value Decode(std::string_view message, Arena& arena) override {
    if (message.starts_with(kOpening) && message.ends_with('}')) {
      try {
        if (const auto known = FindOrLearn(message); known != known_.end()) {
          const std::string_view payload =
              message.substr(known->first.size(), message.size() - known->first.size() - 1);
          if (payload.starts_with('{')) {
            const std::span<Value> fields = arena.Values(2);
            fields[0] = known->second.Named("schema");
            fields[1] = json_->Decode(payload, arena).Named("payload");
            return Value::Nested(Kind::kStruct, fields);
          }
        }
      } catch (const Error& error) {
        // It may only have been cut in the wrong place, so the whole message has the last word.
        if (error.kind() != ErrorKind::kDamaged) throw;
      }
    }
    return json_->Decode(message, arena);
  }

 private:
  using Known = std::map<std::string, Value, std::less<>>;

  Known::iterator FindOrLearn(std::string_view message) {
    // No known text starts with another, so only the last one that sorts before the message can start it.
    const auto above = known_.upper_bound(message);
    if (above != known_.begin() && message.starts_with(std::prev(above)->first)) return std::prev(above);
    const size_t end = message.substr(0, kMostKnownBytes - known_bytes_).find(kBetween);
    if (end == std::string_view::npos) return known_.end();
    known_bytes_ += end;
    const Value schema = json_->Decode(message.substr(0, end + 1).substr(kOpening.size() - 1), schemas_);
    return known_.emplace(message.substr(0, end + kBetween.size()), schema).first;
  }

  std::unique_ptr<Decoder> json_ = MakeJsonDecoder();
  Arena schemas_;
  Known known_;  // By all that stands before the payload.
  size_t known_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Decoder> MakeConnectJsonDecoder() { return std::make_unique<ConnectJsonDecoder>(); }

}  // namespace forebay::formats
