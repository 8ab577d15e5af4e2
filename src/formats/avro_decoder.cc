#include "formats/avro_decoder.h"

#include <bit>
#include <cstring>
#include <unordered_map>

#include "base/error.h"
#include "base/waiting.h"
#include "formats/avro_reader.h"
#include "formats/json_decoder.h"

namespace forebay::formats {
namespace {

constexpr size_t kFramingBytes = 5;
constexpr Duration kRefusalLife = 1s;
constexpr size_t kMostRefusals = 4096;

bool IsFramed(std::string_view message) { return message.size() >= kFramingBytes && message.front() == '\0'; }

class RegistryDecoder final : public Decoder {
 public:
  RegistryDecoder(Registry& registry, bool or_json) : registry_(registry), or_json_(or_json) {}

  Value Decode(std::string_view message, Arena& arena) override {
    if (!IsFramed(message)) [[unlikely]] {
      return DecodeUnframed(message, arena);
    }
    int32_t id = 0;
    std::memcpy(&id, &message[1], sizeof(id));
    id = std::byteswap(id);
    if (id != last_id_ || last_plan_ == nullptr) [[unlikely]] {
      const Writer& writer = WriterOf(id);
      if (!writer.fault.empty()) throw Error(ErrorKind::kDamaged, writer.fault);
      if (!writer.plan) return json_->Decode(message, arena);
      last_id_ = id;
      last_plan_ = writer.plan.get();
    }
    return avro::ReadDatum(*last_plan_, message.substr(kFramingBytes), arena);
  }

 private:
  // With neither a plan nor a fault, it writes JSON.
  struct Writer {
    std::unique_ptr<avro::Plan> plan;
    std::string fault;
  };

  struct Refusal {
    Clock::time_point until;
    std::string reason;
  };

  Value DecodeUnframed(std::string_view message, Arena& arena) {
    if (or_json_ && !message.starts_with('\0')) return json_->Decode(message, arena);
    if (message.empty()) Fail(ErrorKind::kDamaged, "It is empty.");
    if (message.size() < kFramingBytes) {
      Fail(ErrorKind::kDamaged, "It is too short for the {} bytes of a registry's framing.", kFramingBytes);
    }
    Fail(ErrorKind::kDamaged,
         "It starts with the byte 0x{:02x}, and not with the magic byte 0 of a registry's framing.",
         static_cast<uint8_t>(message.front()));
  }

  const Writer& WriterOf(int32_t id) {
    if (const auto known = writers_.find(id); known != writers_.end()) return known->second;
    const RegisteredSchema schema = Fetch(id);
    Writer writer;
    if (schema.format == "AVRO") {
      try {
        writer.plan = std::make_unique<avro::Plan>(schema.text, schema.references);
      } catch (const Error& error) {
        writer.fault = std::format("Its schema, {}, cannot be used: {}.", id, error.what());
      }
    } else if (schema.format != "JSON") {
      writer.fault = std::format("Its schema, {}, is {:.20}. Only Avro and JSON can be read.", id, schema.format);
    }
    return writers_[id] = std::move(writer);
  }

  RegisteredSchema Fetch(int32_t id) {
    if (id < 0) Fail(ErrorKind::kDamaged, "It names the schema id {}, and no registry gives out negative ones.", id);
    if (const auto found = refusals_.find(id); found != refusals_.end() && Clock::now() < found->second.until) {
      throw Error(ErrorKind::kDamaged, found->second.reason);
    }
    try {
      return registry_.Fetch(id);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kDamaged) throw;
      if (refusals_.size() == kMostRefusals) refusals_.clear();
      refusals_[id] = {Clock::now() + kRefusalLife, error.what()};
      throw;
    }
  }

  Registry& registry_;
  bool or_json_;
  int32_t last_id_ = 0;
  const avro::Plan* last_plan_ = nullptr;
  std::unordered_map<int32_t, Writer> writers_;  // Never evicted: values point into their plans.
  std::unordered_map<int32_t, Refusal> refusals_;
  std::unique_ptr<Decoder> json_ = MakeJsonDecoder();
};

class OneSchemaDecoder final : public Decoder {
 public:
  explicit OneSchemaDecoder(const std::string& schema) : plan_(schema) {
    const uint64_t fingerprint = plan_.fingerprint();
    header_.append(reinterpret_cast<const char*>(&fingerprint), sizeof(fingerprint));
  }

  Value Decode(std::string_view message, Arena& arena) override {
    if (message.starts_with(header_)) return avro::ReadDatum(plan_, message.substr(header_.size()), arena);
    if (IsFramed(message)) return DecodeEitherWay(message, arena);
    try {
      return Read(message, false, arena);
    } catch (const Error&) {
      if (message.size() < header_.size() || !message.starts_with(kSingleObjectMarker)) throw;
      Fail(ErrorKind::kDamaged, "Its fingerprint says that it was written with another schema.");
    }
  }

 private:
  static constexpr std::string_view kSingleObjectMarker = "\xC3\x01";

  // A bare message can start with a zero too. It is taken to be like the one before, unless it cannot be read so.
  Value DecodeEitherWay(std::string_view message, Arena& arena) {
    const bool likely_framed = last_framed_.value_or(message[1] == '\0');
    try {
      return Read(message, likely_framed, arena);
    } catch (const Error& first) {
      try {
        return Read(message, !likely_framed, arena);
      } catch (const Error&) {
        throw Error(first);
      }
    }
  }

  Value Read(std::string_view message, bool framed, Arena& arena) {
    const Value value = avro::ReadDatum(plan_, message.substr(framed ? kFramingBytes : 0), arena);
    last_framed_ = framed;
    return value;
  }

  avro::Plan plan_;
  std::string header_{kSingleObjectMarker};
  std::optional<bool> last_framed_;
};

}  // namespace

std::unique_ptr<Decoder> MakeAvroDecoder(Registry& registry, bool or_json) {
  return std::make_unique<RegistryDecoder>(registry, or_json);
}

std::unique_ptr<Decoder> MakeAvroDecoder(const std::string& schema) {
  try {
    return std::make_unique<OneSchemaDecoder>(schema);
  } catch (const Error& error) {
    Fail(ErrorKind::kInvalid, "The Avro schema cannot be used: {}. Give the .avsc file that the producer uses.",
         error.what());
  }
}

}  // namespace forebay::formats
