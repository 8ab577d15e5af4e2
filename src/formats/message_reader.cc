#include "formats/message_reader.h"

#include <arrow/util/utf8.h>

#include "base/error.h"
#include "formats/avro_decoder.h"
#include "formats/connect_json_decoder.h"
#include "formats/json_decoder.h"

namespace forebay::formats {
namespace {

constexpr size_t kFramingBytes = 5;

Value TextOrBytes(std::string_view bytes) {
  return Value::Text(bytes, arrow::util::ValidateUTF8(bytes) ? Kind::kText : Kind::kBinary);
}

// As Kafka's IntegerSerializer and LongSerializer write them.
Value BigEndian(std::string_view bytes) {
  uint64_t bits = static_cast<int8_t>(bytes.front()) < 0 ? UINT64_MAX : 0;
  for (const char byte : bytes) bits = (bits << 8) | static_cast<uint8_t>(byte);
  return Value::Integer(static_cast<int64_t>(bits));
}

}  // namespace

MessageReader::MessageReader(const Encoding& encoding, const std::stop_token& stop)
    : avro_(!encoding.schema.empty()), json_keys_(MakeJsonDecoder()) {
  arrow::util::InitializeUTF8();
  if (!encoding.registry.url.empty()) {
    registry_ = std::make_unique<Registry>(encoding.registry, stop);
    framed_keys_ = MakeAvroDecoder(*registry_);
  }
  const bool maybe_avro = encoding.format == Format::kAvro || encoding.format == Format::kDebezium;
  if (maybe_avro && !encoding.schema.empty()) {
    values_ = MakeAvroDecoder(encoding.schema);
  } else if (maybe_avro && registry_) {
    values_ = MakeAvroDecoder(*registry_, /*or_json=*/encoding.format == Format::kDebezium);
  } else if (encoding.format != Format::kRaw) {
    values_ = encoding.format == Format::kDebezium ? MakeConnectJsonDecoder() : MakeJsonDecoder();
  }
}

Value MessageReader::ReadValue(std::string_view bytes, Arena& arena) {
  return values_ ? values_->Decode(bytes, arena) : TextOrBytes(bytes);
}

Value MessageReader::ReadKey(std::string_view bytes, Arena& arena) {
  const bool framed = bytes.size() > kFramingBytes && bytes.front() == '\0';
  try {
    if (framed && framed_keys_) return framed_keys_->Decode(bytes, arena);
    if ((framed && bytes.size() != 8) || bytes.starts_with('{') || bytes.starts_with('"'))
      return json_keys_->Decode(bytes, arena);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kDamaged || (framed && framed_keys_ && bytes.size() != 8)) throw;
    if (framed && avro_ && bytes.size() != 8)
      Fail(ErrorKind::kDamaged, "Its key has a registry's framing. To read it, give --registry.");
  }
  const Value plain = TextOrBytes(bytes);
  const bool unprintable =
      plain.kind == Kind::kBinary || std::ranges::any_of(bytes, [](unsigned char c) { return c < ' '; });
  return unprintable && (bytes.size() == 4 || bytes.size() == 8) ? BigEndian(bytes) : plain;
}

}  // namespace forebay::formats
