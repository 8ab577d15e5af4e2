#include "formats/avro_decoder.h"

#include <gtest/gtest.h>

#include <format>

#include "base/error.h"
#include "change/typing.h"
#include "change/value_text.h"
#include "formats/avro_plan.h"
#include "property.h"

namespace forebay::formats {
namespace {

using namespace std::string_literals;
using testing::IsSubstring;

std::string Long(int64_t number) {
  uint64_t rest = (static_cast<uint64_t>(number) << 1) ^ static_cast<uint64_t>(number >> 63);
  std::string bytes;
  for (; rest > 0x7F; rest >>= 7) bytes.push_back(static_cast<char>(rest | 0x80));
  return bytes + static_cast<char>(rest);
}

std::string Bytes(const std::string& bytes) { return Long(std::ssize(bytes)) + bytes; }

std::string Repeated(const std::string& text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

std::string ArrayOf(const std::string& items) { return std::format(R"({{"type":"array","items":{}}})", items); }

std::string Logical(std::string_view base, std::string_view logical, std::string_view more = "") {
  return std::format(R"({{"type":"{}","name":"f","logicalType":"{}"{}}})", base, logical, more);
}

std::string Pair(std::string_view name, std::string_view a, std::string_view b) {
  return std::format(R"({{"type":"record","name":"{}","fields":[{{"name":"a","type":{}}},{{"name":"b","type":{}}}]}})",
                     name, a, b);
}

bool AllTyped(const Value& value) {
  return value.type != nullptr && (value.kind < Kind::kList || std::ranges::all_of(value.children(), AllTyped));
}

class Reading final {
 public:
  explicit Reading(const std::string& schema) : decoder_(MakeAvroDecoder(schema)) {}

  // It is valid until the next call.
  Value Read(const std::string& message) {
    // With no terminator behind it, a sanitizer sees a read past its end.
    message_ = std::vector<char>(message.begin(), message.end());
    arena_.Clear();
    const Value value = decoder_->Decode({message_.data(), message_.size()}, arena_);
    EXPECT_TRUE(AllTyped(value));
    return value;
  }

  // The value as JSON, or why it is refused.
  std::string Json(const std::string& message) {
    std::string json;
    try {
      WriteJson(Read(message), json);
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), ErrorKind::kDamaged);
      return error.what();
    }
    return json;
  }

 private:
  std::unique_ptr<Decoder> decoder_;
  std::vector<char> message_;
  Arena arena_;
};

std::string JsonOf(const std::string& schema, const std::string& body) {
  return Reading(schema).Json("\0\0\0\0\1"s + body);
}

Type TypeOf(const std::string& schema) { return *avro::Plan(schema).root().blank.type; }

std::string Refusal(const std::string& schema) {
  try {
    MakeAvroDecoder(schema);
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), ErrorKind::kInvalid);
    return error.what();
  }
  return "";
}

const std::string kChain = Pair("link", R"("int")", R"(["null","link"])");

TEST(AvroDecoder, ReadsLongsOfEveryLengthWhateverFollowsThem) {
  Reading reading(Pair("r", R"("long")", R"("bytes")"));
  for (int bit = 0; bit < 64; ++bit) {
    const uint64_t power = uint64_t{1} << bit;
    for (const uint64_t bits : {power, power - 1, -power, ~power, 0x5A3C96E1B4D2780F / power}) {
      for (const size_t after : {0, 9}) {
        const auto number = static_cast<int64_t>(bits);
        EXPECT_EQ(reading.Read(Long(number) + Bytes(std::string(after, '\xFF'))).first->integer, number);
      }
    }
  }
}

TEST(AvroDecoder, AStringThatIsNotUtf8IsBinaryWhereverItsBadByteLies) {
  Reading reading(R"("string")");
  for (size_t size = 1; size <= 50; ++size) {
    for (size_t bad = 0; bad < size; ++bad) {
      std::string text(size, 'a');
      text[bad] = '\xFF';
      EXPECT_EQ(reading.Read(Bytes(text)).kind, Kind::kBinary) << size << ' ' << bad;
      EXPECT_EQ(reading.Read(Bytes(text.replace(bad, 1, "é"))).kind, Kind::kText);
    }
  }
}

TEST(AvroDecoder, AUnionOfNullAndOneTypeIsThatType) {
  EXPECT_EQ(TypeOf(R"(["int","null"])"), Type{Kind::kInt32});
  EXPECT_EQ(JsonOf(R"(["int","null"])", Long(0) + Long(7)), "7");
  EXPECT_EQ(JsonOf(R"(["int","null"])", Long(1)), "null");
  EXPECT_EQ(JsonOf(R"(["null","int"])", Long(1) + Long(7)), "7");
  EXPECT_EQ(JsonOf(R"(["int"])", Long(0) + Long(7)), "7");
  EXPECT_EQ(JsonOf(R"(["null"])", Long(0)), "null");
}

TEST(AvroDecoder, AWiderUnionHasAFieldPerBranch) {
  const std::string schema = R"(["long","null","string"])";
  EXPECT_EQ(JsonOf(schema, Long(0) + Long(7)), R"({"long":7,"string":null})");
  EXPECT_EQ(JsonOf(schema, Long(1)), "null");
  EXPECT_EQ(JsonOf(schema, Long(2) + Bytes("x")), R"({"long":null,"string":"x"})");
  const Type named = TypeOf(R"([{"type":"fixed","name":"a.x","size":1},{"type":"fixed","name":"b.x","size":1},
                                {"type":"fixed","name":"b.y","size":1},{"type":"map","values":"int"}])");
  EXPECT_EQ(named.names, (std::vector<std::string>{"a_x", "b_x", "y", "map"}));
}

TEST(AvroDecoder, ARecordIsDeclaredTextFromWhereItRecurs) {
  EXPECT_EQ(TypeOf(kChain).children, (std::vector<Type>{{Kind::kInt32}, {Kind::kText}}));
  EXPECT_EQ(JsonOf(kChain, Long(1) + Long(1) + Long(2) + Long(0)), R"({"a":1,"b":{"a":2,"b":null}})");
}

TEST(AvroDecoder, NamesAreLookedUpInTheEnclosingNamespace) {
  const std::string schema = R"({"type":"record","name":"r","namespace":"n","fields":[
      {"name":"a","type":{"type":"enum","name":"e","symbols":["inner"]}},
      {"name":"b","type":{"type":"enum","name":"m.e","namespace":"ignored","symbols":["other"]}},
      {"name":"c","type":{"type":"enum","name":"e","namespace":"","symbols":["none"]}},
      {"name":"d","type":"e"},{"name":"e","type":"m.e"},{"name":"f","type":".e"},{"name":"g","type":{"type":"n.e"}}]})";
  EXPECT_EQ(JsonOf(schema, Repeated(Long(0), 7)),
            R"({"a":"inner","b":"other","c":"none","d":"inner","e":"other","f":"none","g":"inner"})");
}

TEST(AvroDecoder, ReadsBlocksWithAndWithoutTheirSizes) {
  const std::string sized = Long(-2) + Long(2) + Long(2) + Long(3);
  EXPECT_EQ(JsonOf(ArrayOf(R"("int")"), Long(1) + Long(1) + sized + Long(1) + Long(4) + Long(0)), "[1,2,3,4]");
  EXPECT_EQ(JsonOf(R"({"type":"map","values":"null"})", Long(-1) + Long(2) + Bytes("k") + Long(0)), R"({"k":null})");
  EXPECT_EQ(JsonOf(ArrayOf(R"("null")"), Long(3) + Long(0)), "[null,null,null]");
  EXPECT_EQ(Reading(ArrayOf(R"("int")")).Read(Repeated(Long(1) + Long(5), 100'000) + Long(0)).size, 100'000);
}

TEST(AvroDecoder, DecimalsAreExact) {
  const std::string cents = Logical("bytes", "decimal", R"(,"precision":30,"scale":2)");
  EXPECT_EQ(TypeOf(cents), (Type{Kind::kDecimal, 30, 2}));
  EXPECT_EQ(JsonOf(cents, Bytes("\0"s)), "0.00");
  EXPECT_EQ(JsonOf(cents, Bytes("\xFF")), "-0.01");
  EXPECT_EQ(JsonOf(cents, Bytes("\x80\0\0\0\0\0\0\0"s)), "-92233720368547758.08");
  EXPECT_EQ(JsonOf(cents, Bytes("\0\x80\0\0\0\0\0\0\0"s)), "92233720368547758.08");
  EXPECT_EQ(JsonOf(Logical("fixed", "decimal", R"(,"size":2,"precision":4)"), "\xFE\x0C"), "-500");
  EXPECT_EQ(JsonOf(Logical("bytes", "big-decimal"), Bytes(Bytes("\x7B") + Long(4))), "0.0123");
  EXPECT_EQ(JsonOf(Logical("bytes", "big-decimal"), Bytes(Bytes("\x7B") + Long(-2))), "12300");
}

TEST(AvroDecoder, AnInvalidLogicalTypeIsItsPlainType) {
  for (const std::string& schema : {
           Logical("bytes", "decimal"),
           Logical("bytes", "decimal", R"(,"precision":2,"scale":3)"),
           Logical("bytes", "decimal", R"(,"precision":2,"scale":-1)"),
           Logical("bytes", "date"),
           Logical("bytes", "novel"),
           Logical("fixed", "decimal", R"(,"size":2,"precision":5)"),
           Logical("fixed", "uuid", R"(,"size":15)"),
           Logical("fixed", "duration", R"(,"size":13)"),
       }) {
    EXPECT_EQ(TypeOf(schema), Type{Kind::kBinary}) << schema;
  }
}

TEST(AvroDecoder, AValueThatDoesNotConvertStaysPlain) {
  EXPECT_EQ(JsonOf(Logical("long", "timestamp-millis"), Long(INT64_MAX)), "9223372036854775807");
  EXPECT_EQ(JsonOf(Logical("string", "uuid"), Bytes("n/a")), R"("n/a")");
  EXPECT_EQ(JsonOf(R"("int")", Long(1L << 40)), "1099511627776");
}

TEST(AvroDecoder, HonoursConnectsAnnotations) {
  EXPECT_EQ(TypeOf(R"({"type":"int","connect.type":"int16"})"), Type{Kind::kInt16});
  EXPECT_EQ(JsonOf(R"(["null",{"type":"int","connect.name":"io.debezium.time.Date"}])", Long(1) + Long(1)),
            R"("1970-01-02")");
  EXPECT_EQ(JsonOf(R"({"type":"bytes","connect.name":"org.apache.kafka.connect.data.Decimal",
                       "connect.parameters":{"scale":"1"}})",
                   Bytes("\x0F")),
            "1.5");
  const std::string variable = R"({"type":"record","name":"v","connect.name":"io.debezium.data.VariableScaleDecimal",
      "fields":[{"name":"scale","type":"int"},{"name":"value","type":"bytes"}]})";
  EXPECT_EQ(JsonOf(Pair("r", variable, R"("v")"), Long(1) + Bytes("\x0F") + Long(2) + Bytes("\x0F")),
            R"({"a":1.5,"b":0.15})");
  EXPECT_EQ(
      JsonOf(R"({"type":"string","connect.name":"io.debezium.data.Uuid"})", Bytes("__debezium_unavailable_value")),
      R"("__debezium_unavailable_value")");
}

TEST(AvroDecoder, SaysWhyAMessageIsBad) {
  const std::string ints = ArrayOf(R"("int")");
  const std::vector<std::array<std::string, 3>> cases = {
      {R"("string")", Long(5) + "abc", "cut off"},
      {R"("string")", Long(-1), "cut off"},
      {R"("double")", "1234567", "cut off"},
      {R"("long")", Long(1) + "xy", "2 bytes after its schema ends"},
      {R"("long")", Repeated("\xFF", 10) + "\1", "more than 64 bits"},
      {R"("boolean")", "\2", "index 2"},
      {kChain, Long(1) + Long(2), "index 2 where its schema has 2 branches, in the field b"},
      {R"(["int"])", Long(-1), "index -1"},
      {R"(["int","null","string"])", Long(3), "index 3"},
      {"[]", Long(0), "index 0"},
      {R"({"type":"enum","name":"e","symbols":["a"]})", Long(1), "1 symbols"},
      {ints, Long(INT64_MAX), "cut off"},
      {ints, Long(INT64_MIN) + Long(1), "cut off"},
      {ints, Long(-1) + Long(9) + Long(1) + Long(0), "claims to have 9"},
      {ArrayOf(R"("null")"), Long(INT64_MIN) + Long(0) + Long(0), "values, the limit"},
      {ArrayOf(ArrayOf(R"("null")")), Long(9) + Repeated(Long(60'000) + Long(0), 9) + Long(0), "values, the limit"},
      {ArrayOf(R"({"type":"record","name":"r","fields":[]})"), Long(3'000'000) + Long(0), "values, the limit"},
      {R"({"type":"map","values":"null"})", Long(1) + Bytes("\xFF") + Long(0), "not UTF-8"},
      {kChain, Repeated(Long(1) + Long(1), 100'000), "64 levels"},
      {Pair("endless", R"("null")", R"("endless")"), "", "64 levels"},
      {Logical("bytes", "big-decimal"), Bytes(Bytes("\1") + Long(INT64_MAX)), "past the limit"},
  };
  for (const auto& [schema, body, reason] : cases)
    EXPECT_PRED_FORMAT2(IsSubstring, reason, JsonOf(schema, body)) << schema;
}

TEST(AvroDecoder, SaysWhyASchemaIsBad) {
  EXPECT_PRED_FORMAT2(IsSubstring, "not JSON", Refusal("{"));
  EXPECT_PRED_FORMAT2(IsSubstring, R"(no "type")", Refusal("7"));
  EXPECT_PRED_FORMAT2(IsSubstring, "lung is not defined", Refusal(R"("lung")"));
  EXPECT_PRED_FORMAT2(IsSubstring, "another union", Refusal(R"([["int"]])"));
  EXPECT_PRED_FORMAT2(IsSubstring, "not a list", Refusal(R"({"type":"record","name":"r","fields":{}})"));
  EXPECT_PRED_FORMAT2(IsSubstring, "no name", Refusal(R"({"type":"record","name":"r","fields":[7]})"));
  EXPECT_PRED_FORMAT2(IsSubstring, "size", Refusal(R"({"type":"fixed","name":"f","size":-1})"));
  EXPECT_PRED_FORMAT2(IsSubstring, "64 levels",
                      Refusal(Repeated(R"({"type":"array","items":)", 100'000) + R"("int")" + Repeated("}", 100'000)));
}

TEST(AvroDecoder, RefusesASchemaThatDoublesAtEveryLevel) {
  std::string schema = Pair("r0", R"("int")", R"("int")");
  for (int i = 1; i < 50; ++i) schema = Pair(std::format("r{}", i), schema, std::format("\"r{}\"", i - 1));
  EXPECT_PRED_FORMAT2(IsSubstring, "16 MiB", Refusal(schema));
}

TEST(AvroDecoder, TellsBareMessagesThatStartWithZeroFromFramedOnes) {
  Reading reading(Pair("r", R"("long")", R"("string")"));
  const std::string bare = Long(0) + Bytes("text");
  for (const std::string& message : {bare, "\0\0\0\0\7"s + bare, bare}) {
    EXPECT_EQ(reading.Json(message), R"({"a":0,"b":"text"})");
  }
  EXPECT_EQ(reading.Json(Long(-98) + Bytes("as a marker")), R"({"a":-98,"b":"as a marker"})");
  EXPECT_PRED_FORMAT2(IsSubstring, "fingerprint",
                      reading.Json("\xC3\x01"
                                   "12345678"s +
                                   bare));
}

RC_GTEST_PROP(AvroDecoder, AnyBytesAreRefusedOrFitAColumn, ()) {
  const std::string leaves =
      std::format(R"(["null","float","string","tree",{},{},{},{{"type":"map","values":"tree"}}])",
                  Logical("bytes", "decimal", R"(,"precision":2)"), Logical("long", "timestamp-millis"),
                  Logical("int", "time-millis"));
  Reading reading(Pair("tree", leaves, ArrayOf(leaves)));
  for (int round = 0; round < 50; ++round) {
    auto message = *rc::gen::container<std::string>(rc::gen::element<char>(0, 0, 0, 1, 2, 2, 4, 6, 8, 10, 12, 14, -1));
    while (reading.Json(message).starts_with("It ") && !message.empty()) message.pop_back();
    if (message.empty()) continue;
    const Value value = reading.Read(message);
    const Type type = WidenToHold(*value.type, value, 100);
    ColumnBuilder column(type);
    RC_ASSERT(AppendValue(type, value, column));
  }
}

}  // namespace
}  // namespace forebay::formats
