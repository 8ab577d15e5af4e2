#include "formats/envelope.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>

#include "base/error.h"
#include "base/text.h"
#include "change/value_text.h"
#include "formats/connect_json_decoder.h"
#include "formats/conversion.h"
#include "formats/json_decoder.h"

namespace forebay::formats {
namespace {

using testing::HasSubstr;

// Shows what an envelope finds in messages. JSON is written with single quotes, both ways.
class Reader final {
 public:
  explicit Reader(std::unique_ptr<Envelope> envelope) : envelope_(std::move(envelope)) {}

  // The changes, or why the message is refused.
  std::string operator()(const std::string& key, const std::string& value) {
    out_ = {};
    try {
      envelope_->Unwrap(Parse(key), Parse(value), arena_, out_);
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), ErrorKind::kDamaged);
      return error.what();
    }
    std::string shown = Join(out_.changes, "; ", Show);
    std::ranges::replace(shown, '"', '\'');
    return shown;
  }

  [[nodiscard]] std::string key() const { return Join(out_.key, ","); }
  [[nodiscard]] const Value& row() const { return out_.changes.at(0).row; }
  [[nodiscard]] std::string types() const {
    return Join(row().children(), ", ", [](const Value& field) { return field.type ? field.type->ToString() : "?"; });
  }

 private:
  Value Parse(std::string json) {
    std::ranges::replace(json, '\'', '"');
    return ParseJsonText(json, arena_).value();
  }

  static std::string Show(const RowChange& change) {
    std::string shown = std::array{"replace ", "merge ", "delete ", "truncate "}[std::to_underlying(change.action)];
    WriteJson(change.row, shown);
    if (!change.old.null()) WriteJson(change.old, shown.append(" was "));
    if (!change.unavailable.empty()) shown += " keeps " + Join(change.unavailable, ",");
    return shown;
  }

  std::unique_ptr<Envelope> envelope_;
  Arena arena_;
  Unwrapped out_;
};

std::string WithSchema(std::string_view fields, std::string_view payload) {
  return std::format("{{'schema': {{'type': 'struct', 'fields': [{}]}}, 'payload': {}}}", fields, payload);
}

std::string Event(std::string_view op, std::string_view fields, std::string_view after) {
  return WithSchema(std::format("{{'field': 'after', 'type': 'struct', 'fields': [{}]}}", fields),
                    std::format("{{'op': '{}', 'after': {}}}", op, after));
}

class Debezium : public testing::Test {
 protected:
  // The type and the value that a column of this schema gets.
  std::string Column(std::string_view schema, std::string_view json) {
    std::string shown =
        read("null", Event("c", std::format("{{'field': 'v', {}}}", schema), std::format("{{'v': {}}}", json)));
    if (!shown.starts_with("replace")) return shown;
    std::string text = read.types() + ": ";
    WriteText(*read.row().first, text);
    return text;
  }
  std::string Semantic(std::string_view plain, std::string_view name, std::string_view json) {
    return Column(std::format("'type': '{}', 'name': 'io.debezium.{}'", plain, name), json);
  }

  Reader read{MakeDebeziumEnvelope()};
};

TEST_F(Debezium, EachOperationGivesItsChange) {
  EXPECT_EQ(read("{'id': 1}", "{'op': 'r', 'after': {'id': 1, 'v': 2}}"), "replace {'id':1,'v':2}");
  EXPECT_EQ(read.key(), "id");
  EXPECT_EQ(read("{'id': 1}", "{'op': 'u', 'before': null, 'after': {'v': 3}}"), "replace {'v':3,'id':1}");
  EXPECT_EQ(read("{'id': 1}", "{'op': 'd', 'before': null}"), "delete {'id':1}");
  EXPECT_EQ(read("{'id': 1}", "null"), "delete {'id':1}");
  EXPECT_EQ(read("{'id': 1}", "{'schema': null, 'payload': null}"), "delete {'id':1}");
  EXPECT_EQ(read("null", "{'op': 't'}"), "truncate {}");
}

TEST_F(Debezium, AnUpdateTellsWhatItAltered) {
  EXPECT_EQ(
      read("{'id': 1}", "{'op': 'u', 'before': {'id': 1, 'v': 'a', 'w': ''}, 'after': {'id': 1, 'v': 'b', 'w': ''}}"),
      "replace {'id':1,'v':'b','w':''} was {'v':'a'}");
  EXPECT_EQ(read("{'id': 2}", "{'op': 'u', 'before': {'id': 1, 'v': ''}, 'after': {'id': 2, 'v': 'b'}}"),
            "replace {'id':2,'v':'b'} was {'id':1}");
}

TEST_F(Debezium, FillerInAnOldRowIsLeftOut) {
  EXPECT_EQ(read("{'id': 0}", "{'op': 'd', 'before': {'id': 0, 'n': 0, 's': '', 'b': false, 'a': [], 'x': null}}"),
            "delete {'id':0}");
  EXPECT_EQ(read("{'id': 1}", "{'op': 'd', 'before': {'id': 1, 'n': 0, 's': 'a'}}"), "delete {'id':1,'n':0,'s':'a'}");
  EXPECT_EQ(read("null", "{'op': 'd', 'before': {'id': 0}}"), "delete {'id':0}");
}

TEST_F(Debezium, BookkeepingChangesNothingAndNamesNoKey) {
  for (const char* value : {"{'ts_ms': 1}", "{'op': 'm', 'message': {}}", "{'source': {}, 'ddl': 'DROP TABLE t'}",
                            "{'status': 'END', 'id': '7:8', 'event_count': 1}"}) {
    EXPECT_EQ(read("{'serverName': 's'}", value), "") << value;
    EXPECT_EQ(read.key(), "");
  }
}

TEST_F(Debezium, OtherMessagesAreRefused) {
  EXPECT_THAT(read("null", "{'id': 1}"), HasSubstr("no field 'op'"));
  EXPECT_THAT(read("null", "[1]"), HasSubstr("no field 'op'"));
  EXPECT_THAT(read("null", "{'op': 'x'}"), HasSubstr("Its operation is \"x\""));
  EXPECT_THAT(read("null", "{'op': 'c', 'after': null}"), HasSubstr("no row"));
  EXPECT_THAT(Column("'type': 'array'", "[]"), HasSubstr("not one of Kafka Connect's"));
}

TEST_F(Debezium, DecimalsAreReadInEveryEncoding) {
  const std::string decimal = "'type': 'bytes', 'name': 'org.apache.kafka.connect.data.Decimal', 'parameters': ";
  EXPECT_EQ(Column(decimal + "{'scale': '2', 'connect.decimal.precision': '5'}", "'z8c='"), "decimal(5, 2): -123.45");
  EXPECT_EQ(Column(decimal + "{'scale': '-2', 'connect.decimal.precision': '3'}", "'DA=='"), "decimal(5, 0): 1200");
  EXPECT_EQ(Column(decimal + "{'scale': '2'}", "1.25"), "decimal(38, 2): 1.25");
  EXPECT_EQ(Column("'type': 'struct', 'name': 'io.debezium.data.VariableScaleDecimal', 'fields': "
                   "[{'field': 'scale', 'type': 'int32'}, {'field': 'value', 'type': 'bytes'}]",
                   "{'scale': 3, 'value': 'MDk='}"),
            "decimal(38, 9): 12.345");
}

TEST_F(Debezium, TimesAreReadInEveryEncoding) {
  EXPECT_EQ(Semantic("int32", "time.Date", "-1"), "date: 1969-12-31");
  EXPECT_EQ(Semantic("int32", "time.Time", "1500"), "time: 00:00:01.500000");
  EXPECT_EQ(Semantic("int64", "time.MicroTime", "1"), "time: 00:00:00.000001");
  EXPECT_EQ(Semantic("int64", "time.NanoTime", "1000"), "time: 00:00:00.000001");
  EXPECT_EQ(Semantic("int64", "time.NanoTime", "100"), "time: 00:00:00.000000100");
  EXPECT_EQ(Semantic("int64", "time.Timestamp", "1"), "timestamp: 1970-01-01 00:00:00.001000");
  EXPECT_EQ(Semantic("int64", "time.MicroTimestamp", "1"), "timestamp: 1970-01-01 00:00:00.000001");
  EXPECT_EQ(Semantic("int64", "time.NanoTimestamp", "1"), "timestamp_ns: 1970-01-01 00:00:00.000000001");
  EXPECT_EQ(Semantic("string", "time.ZonedTimestamp", "'2024-01-01T01:00:00+01:00'"),
            "timestamptz: 2024-01-01 00:00:00.000000");
  EXPECT_EQ(Semantic("string", "time.ZonedTimestamp", "'-infinity'"), "timestamptz: 0001-01-01 00:00:00.000000");
  EXPECT_EQ(Semantic("string", "time.IsoDate", "'2024-01-01Z'"), "date: 2024-01-01");
  EXPECT_EQ(Semantic("string", "time.IsoTime", "'04:05:06.7Z'"), "time: 04:05:06.700000");
  EXPECT_EQ(Semantic("int32", "time.Year", "2024"), "int32: 2024");
}

TEST_F(Debezium, PlainAndNestedTypesAreDeclared) {
  EXPECT_EQ(Column("'type': 'int16'", "null"), "int16: null");
  EXPECT_EQ(Column("'type': 'float'", "0.1"), std::format("float32: {}", double{0.1F}));
  EXPECT_EQ(Column("'type': 'double'", "'NaN'"), "float64: nan");
  EXPECT_EQ(Column("'type': 'bytes'", "'YWI='"), "binary: ab");
  EXPECT_EQ(Column("'type': 'array', 'items': {'type': 'int32', 'name': 'io.debezium.time.Date'}", "[0, null]"),
            R"(list of date: ["1970-01-01",null])");
  EXPECT_EQ(Column("'type': 'map', 'keys': {'type': 'int8'}, 'values': {'type': 'bytes'}", "[[1, 'YQ==']]"),
            R"(map of binary: {"1":"YQ=="})");
}

TEST_F(Debezium, AValueThatDisagreesWithItsSchemaIsKept) {
  EXPECT_EQ(Semantic("int32", "time.Date", "'soon'"), "date: soon");
  EXPECT_EQ(Semantic("string", "data.Uuid", "'x'"), "uuid: x");
  EXPECT_EQ(Column("'type': 'bytes'", "'not base 64'"), "binary: not base 64");
  EXPECT_EQ(read("null", Event("c", "{'field': 'a', 'type': 'int8'}", "{'z': 1, 'a': 2}")), "replace {'z':1,'a':2}");
  EXPECT_EQ(read.types(), "?, int8");
}

TEST_F(Debezium, TypesOutliveThePlansOfManySchemas) {
  Column("'type': 'int8'", "1");
  const Type* type = read.row().first->type;
  for (int i = 0; i < 100; ++i) Column(std::format("'type': 'int8', 'doc': '{:>50000}'", i), "1");
  EXPECT_EQ(read.row().first->type, type);
}

TEST_F(Debezium, OfKeyAndValueTheOneWithASchemaCounts) {
  const std::string day = "{'field': 'day', 'type': 'int32', 'name': 'io.debezium.time.Date'}";
  EXPECT_EQ(read(WithSchema(day, "{'day': 1}"), "{'op': 'u', 'before': {'day': 1}, 'after': {'day': 1}}"),
            "replace {'day':'1970-01-02'}");
  EXPECT_EQ(read(WithSchema(day, "{'day': 1}"), "null"), "delete {'day':'1970-01-02'}");
  EXPECT_EQ(read("{'day': 1}", Event("c", day, "{'day': 1}")), "replace {'day':'1970-01-02'}");
}

TEST_F(Debezium, PlaceholdersAreNotSentInAnyOfTheirForms) {
  const std::string text = "'__debezium_unavailable_value'";
  const std::string bytes = "'X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=='";
  const std::string numbers = "[" + Join(text.substr(1, 28), ",", [](char c) { return std::to_string(c); }) + "]";
  const std::vector<std::pair<std::string, std::string>> forms = {
      {"'string'", text},
      {"'bytes'", bytes},
      {"'array', 'items': {'type': 'string'}", "[" + text + "]"},
      {"'array', 'items': {'type': 'bytes'}", "[" + bytes + "]"},
      {"'array', 'items': {'type': 'int64'}", numbers},
      {"'array', 'items': {'type': 'int32', 'name': 'io.debezium.time.Date'}", numbers},
      {"'array', 'items': {'type': 'string', 'name': 'io.debezium.data.Uuid'}",
       "['b68a35a7-17ad-35b3-af2a-ae46edb4545a']"},
      {"'map', 'values': {'type': 'string'}", "{" + text + ": " + text + "}"},
      {"'string'", R"('{\"__debezium_unavailable_value\":\"__debezium_unavailable_value\"}')"},
  };
  for (const auto& [type, json] : forms) {
    const std::string after = std::format("{{'id': 1, 'v': {}}}", json);
    EXPECT_EQ(read("null", Event("u", "{'field': 'v', 'type': " + type + "}", after)), "replace {'id':1} keeps v")
        << type;
    EXPECT_EQ(read("null", "{'op': 'u', 'after': " + after + "}"), "replace {'id':1} keeps v") << json;
  }
  EXPECT_EQ(read("null", "{'op': 'u', 'after': {'v': [" + text + ",'a']}}"), "replace {'v':[" + text + ",'a']}");
  EXPECT_EQ(read("null", "{'op': 'c', 'after': {'v': " + text + "}}"), "replace {'v':" + text + "}");
}

// As a JSON string.
std::string Quoted(std::string_view json) {
  return "'" + Join(json, "", [](char c) { return c == '\'' ? "\\'" : std::string(1, c); }) + "'";
}

std::string MongoKey(std::string_view id) { return "{'id': " + Quoted(id) + "}"; }

TEST_F(Debezium, MongoDbDocumentsLoseTheirWrappers) {
  const std::string document = Quoted(
      "{'_id': {'$oid': '5f1d'}, 'n': {'$numberLong': '9007199254740993'}, 'd': {'$numberDecimal': '1.10'}, "
      "'at': [{'$date': 1}, {'$date': '1970-01-01T00:00:00.002Z'}, {'$date': {'$numberLong': '-1'}}], "
      "'u': {'$binary': 'AAAAAAAAAAAAAAAAAAAAAQ==', '$type': '04'}, 'r': {'$regex': 'a', '$options': ''}}");
  EXPECT_EQ(read(MongoKey("{'$oid': '5f1d'}"), "{'op': 'c', 'after': " + document + "}"),
            "replace {'_id':'5f1d','n':9007199254740993,'d':1.10,'at':['1970-01-01 00:00:00.001000',"
            "'1970-01-01 00:00:00.002000','1969-12-31 23:59:59.999000'],'u':'00000000-0000-0000-0000-000000000001',"
            "'r':{'$regex':'a','$options':''}}");
  EXPECT_EQ(read.key(), "_id");
  EXPECT_THAT(read(MongoKey("1"), "{'op': 'c', 'after': 'nonsense'}"), HasSubstr("not a document"));
}

TEST_F(Debezium, MongoDbDeletesByTheKeysId) {
  const std::string event = "{'op': 'd', 'source': {'connector': 'mongodb'}}";
  EXPECT_EQ(read(MongoKey("'a'"), event), "delete {'_id':'a'}");
  EXPECT_EQ(read(MongoKey("{'a': 1}"), event), R"(delete {'_id':'{\'a\':1}'})");
  EXPECT_EQ(read(MongoKey("7"), "null"), "delete {'id':'7','_id':7}");
  EXPECT_EQ(read.key(), "");
  EXPECT_THAT(read("null", event), HasSubstr("neither its key nor its document"));
}

TEST_F(Debezium, AMongoDbUpdateWithoutItsDocumentMustSetWholeFields) {
  const auto update = [&](const std::string& description) {
    return read(MongoKey("7"), "{'op': 'u', 'after': null, 'updateDescription': " + description + "}");
  };
  EXPECT_EQ(update("{'updatedFields': " + Quoted("{'a': {'b': 1}}") + ", 'removedFields': ['c']}"),
            "merge {'_id':7,'a':{'b':1},'c':null}");
  for (const std::string& description :
       {"{'updatedFields': " + Quoted("{'a.b': 1}") + "}", std::string("null"),
        std::string("{'removedFields': ['a.b']}"), std::string("{'truncatedArrays': [{'field': 'a', 'size': 1}]}")}) {
    EXPECT_THAT(update(description), HasSubstr("change_streams_update_full"));
  }
}

TEST(ConnectJsonDecoder, AgreesWithTheJsonDecoder) {
  const auto decoded = [](Decoder& decoder, std::string_view message) {
    Arena arena;
    std::string json;
    try {
      WriteJson(decoder.Decode(message, arena), json);
    } catch (const Error& error) {
      json = error.what();
    }
    return json;
  };
  const auto remembering = MakeConnectJsonDecoder();
  for (const std::string_view schema : {"{}", R"({"a":1})", R"({"a":1,"b":2})", R"({"a":{},"payload":{}})", "{a}"}) {
    for (const std::string_view rest : {R"({"v":1}})", R"({"v":2}})", "null}", R"({},"more":{}})", "{}", "{}}}", ""}) {
      const std::string message = std::format(R"({{"schema":{},"payload":{})", schema, rest);
      EXPECT_EQ(decoded(*remembering, message), decoded(*MakeJsonDecoder(), message)) << message;
    }
  }
}

class Canal : public testing::Test {
 protected:
  std::string Column(std::string_view types, std::string_view text) {
    read("null", std::format("{{'type': 'INSERT', {}, 'data': [{{'v': '{}'}}]}}", types, text));
    std::string shown = read.types() + (read.row().first->kind == Kind::kText ? " as text: " : ": ");
    WriteText(*read.row().first, shown);
    return shown;
  }
  std::string Mysql(std::string_view type, std::string_view text) {
    return Column(std::format("'mysqlType': {{'v': '{}'}}", type), text);
  }

  Reader read{MakeCanalEnvelope()};
};

TEST_F(Canal, EachRowHasItsOwnOldValues) {
  EXPECT_EQ(read("null",
                 "{'type': 'UPDATE', 'pkNames': ['id'], 'mysqlType': {'v': 'text', 'id': 'int(11)'}, "
                 "'data': [{'id': '3', 'v': 'a'}, {'id': '2', 'v': null}], 'old': [{'v': null}, {'id': '1'}]}"),
            "merge {'id':3,'v':'a'} was {'v':null}; merge {'id':2,'v':null} was {'id':1}");
  EXPECT_EQ(read.key(), "id");
  EXPECT_EQ(read("null", "{'type': 'DELETE', 'data': [{'id': '1'}, {'id': '2'}]}"),
            "delete {'id':'1'}; delete {'id':'2'}");
}

TEST_F(Canal, OfAllDdlOnlyTruncateChangesRows) {
  EXPECT_EQ(read("null", "{'type': 'TRUNCATE', 'isDdl': true, 'data': null}"), "truncate {}");
  EXPECT_EQ(read("null", "{'type': 'ALTER', 'isDdl': true, 'data': null}"), "");
  EXPECT_EQ(read("null", "{'type': 'QUERY', 'isDdl': false, 'data': null}"), "");
}

TEST_F(Canal, TextGetsItsColumnsType) {
  EXPECT_EQ(Mysql("tinyint(3) unsigned zerofill", "007"), "int16: 7");
  EXPECT_EQ(Mysql("BIGINT UNSIGNED", "18446744073709551615"), "decimal(20, 0): 18446744073709551615");
  EXPECT_EQ(Mysql("bit(64)", "18446744073709551615"), "int64: 18446744073709551615");
  EXPECT_EQ(Mysql("decimal(10, 2)", "-1.50"), "decimal(10, 2): -1.50");
  EXPECT_EQ(Mysql("double", "1.0E-5"), "float64: 1e-05");
  EXPECT_EQ(Mysql("datetime(3)", "2024-01-02 03:04:05.678"), "timestamp: 2024-01-02 03:04:05.678000");
  EXPECT_EQ(Mysql("date", "9999-12-31"), "date: 9999-12-31 00:00:00.000000");
  EXPECT_EQ(Mysql("blob", "aÿ\\u0080"), "binary: a\xff\x80");
  EXPECT_EQ(Mysql("enum(unsigned)", "1"), "text as text: 1");
  EXPECT_EQ(Column("'mysqlType': {'v': ''}, 'sqlType': {'v': 4}", "5"), "int64: 5");
}

TEST_F(Canal, WhatOnlyMysqlAllowsStaysText) {
  EXPECT_EQ(Mysql("date", "0000-00-00"), "date as text: 0000-00-00");
  EXPECT_EQ(Mysql("datetime", "2024-00-00 00:00:00"), "timestamp as text: 2024-00-00 00:00:00");
  EXPECT_EQ(Mysql("time", "-838:59:59"), "time as text: -838:59:59");
}

TEST_F(Canal, OtherMessagesAreRefused) {
  EXPECT_THAT(read("null", "{'id': 1}"), HasSubstr("canal.mq.flatMessage"));
  EXPECT_THAT(read("null", "{'type': 'INSERT'}"), HasSubstr("no list of rows"));
  EXPECT_THAT(read("null", "{'type': 'INSERT', 'data': [1]}"), HasSubstr("not an object"));
  EXPECT_THAT(read("null", "{'type': 'UPDATE', 'data': [{}, {}], 'old': [{}]}"), HasSubstr("2 rows in 'data' but 1"));
}

TEST(Operation, TheUsualSpellingsAreKnownInAnyCase) {
  Reader read(MakeOperationEnvelope("op"));
  for (const char* op : {"'I'", "'u'", "'c'", "'r'", "'Insert'", "'UPDATE'", "'upsert'", "'+I'", "'+U'", "false"}) {
    EXPECT_EQ(read("null", std::format("{{'op': {}, 'id': 1}}", op)), "replace {'id':1}") << op;
  }
  for (const char* op : {"'D'", "'delete'", "'-D'", "'-U'", "true", "'True'"}) {
    EXPECT_EQ(read("null", std::format("{{'id': 1, 'op': {}}}", op)), "delete {'id':1}") << op;
  }
  EXPECT_THAT(read("null", "{'op': 1}"), HasSubstr("'op' is 1. It must be"));
  EXPECT_THAT(read("null", "{'id': 1}"), HasSubstr("'op' is missing"));
  EXPECT_THAT(read("null", "3"), HasSubstr("not an object"));
}

TEST(Operation, ADeletedFlagMayBeANumberOrMissing) {
  Reader read(MakeOperationEnvelope("is_deleted"));
  EXPECT_EQ(read("null", "[{'id': 1, 'is_deleted': 1}, {'id': 2, 'is_deleted': 0}, {'id': 3}]"),
            "delete {'id':1}; replace {'id':2}; replace {'id':3}");
}

TEST(Operation, ATombstoneDeletesByTheMessageKey) {
  Reader read(MakeOperationEnvelope("op"));
  EXPECT_EQ(read("{'id': 1}", "null"), "delete {'id':1}");
  EXPECT_EQ(read("1", "null"), "delete {}");
}

TEST(Operation, ARowInConnectsWrappingGetsItsTypes) {
  Reader read(MakeOperationEnvelope("__deleted"));
  EXPECT_EQ(read("null", WithSchema("{'field': 'day', 'type': 'int32', 'name': 'io.debezium.time.Date'}",
                                    "{'day': 1, '__deleted': 'false'}")),
            "replace {'day':'1970-01-02'}");
}

}  // namespace
}  // namespace forebay::formats
