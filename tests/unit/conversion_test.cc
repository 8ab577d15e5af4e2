#include "formats/conversion.h"

#include <gtest/gtest.h>

#include "base/text.h"
#include "change/declaration.h"
#include "change/time_range.h"
#include "change/typing.h"
#include "change/value_text.h"
#include "property.h"

namespace forebay::formats {
namespace {

constexpr std::string_view kRefused = "refused";

Type TypeOf(std::string_view name) { return ParseColumns(std::format("c {}", name)).front().type; }

// As text. Whatever it is must fit the type.
std::string As(std::string_view type_name, const Value& value) {
  Arena arena;
  const Type type = TypeOf(type_name);
  const auto converted = Convert(value.Named("c"), type, arena);
  if (!converted) return std::string(kRefused);
  ColumnBuilder column(type);
  EXPECT_TRUE(AppendValue(type, *converted, column)) << type_name;
  EXPECT_EQ(converted->name, "c");
  EXPECT_EQ(converted->type, &type);
  std::string text;
  WriteText(*converted, text);
  return text;
}

std::string As(std::string_view type_name, std::string_view json) {
  Arena arena;
  return As(type_name, ParseJsonText(json, arena).value());
}

void ExpectAll(std::string_view type_name, std::initializer_list<std::string_view> documents, std::string_view text) {
  for (const std::string_view json : documents) EXPECT_EQ(As(type_name, json), text) << json << " as " << type_name;
}

TEST(Conversion, TimesAreReadAsProducersWriteThem) {
  ExpectAll("DateTime64",
            {R"("2023-11-14T22:13:20Z")", R"("2023-11-14 22:13:20")", R"("2023-11-15T03:43:20.000+05:30")",
             R"("2023-11-14 14:13:20-08")", R"("2023-11-14T23:13:20+0100")", R"("20231114T221320Z")",
             R"("20231114221320")", R"("2023/11/14 22:13:20 UTC")", R"("2023-11-14T23:13:20+01:00[Europe/Paris]")",
             R"("2023-11-14 23:13:20 +0100 CET")", "1700000000", "1700000000000", "1700000000000000",
             "1700000000000000000", "1.7e9", R"("1700000000000")"},
            "2023-11-14 22:13:20.000000");
  ExpectAll("DateTime64", {R"("2023-11-14T22:13:20,123456000Z")", "1700000000.123456", "1700000000123.456"},
            "2023-11-14 22:13:20.123456");
  ExpectAll("DateTime64(9)", {R"("2023-11-14T22:13:20.123456789Z")", "1700000000.123456789", "1700000000123456789"},
            "2023-11-14 22:13:20.123456789");
  ExpectAll("DateTime", {R"("1969-12-31")", "-86400", R"("1969-12-30T24:00")"}, "1969-12-31 00:00:00.000000");
  ExpectAll("Date", {R"("2024-02-29")", R"("2024-02-29T00:00:00Z")", R"("20240229")", "19782", "1709164800000"},
            "2024-02-29");
  ExpectAll("Time", {R"("07:05")", R"("07:05:00.000Z")"}, "07:05:00.000000");
}

TEST(Conversion, ATimeIsNeverRoundedOrMadeUp) {
  ExpectAll("DateTime64",
            {R"("2023-11-14T22:13:20.1234567Z")", "1700000000123456789", R"("2023-02-29")", R"("0000-00-00")",
             R"("2016-12-31T23:59:60Z")", R"("2023-11-14 22:13:20 CET")", R"("2023-11-14T25:00")", R"("")", "true",
             R"("11/14/2023")", R"("2023-11-14T22:13:20Zx")", "1e30", "[1]"},
            kRefused);
  ExpectAll("DateTime64(9)", {R"("2300-01-01")", R"("2023-11-14T22:13:20.1234567891Z")"}, kRefused);
  ExpectAll("Date", {R"("2024-02-29T00:00:01")", R"("1899-12-31")", "20240229", "1.5"}, kRefused);
  ExpectAll("Time", {R"("24:00:00")", R"("07:05+02")", "3600", R"("0705")"}, kRefused);
}

TEST(Conversion, NumbersAreReadFromTextAndFromEachOther) {
  ExpectAll("Int8", {"12", "12.0", "1.2e1", R"("12")", R"(" +012. ")"}, "12");
  ExpectAll("Int8", {"128", "-129", "1.5", R"("")", R"("12x")", R"("+-1")", R"("0x1")", R"(".")", "1e999"}, kRefused);
  EXPECT_EQ(As("Int64", R"("-9223372036854775808")"), "-9223372036854775808");
  EXPECT_EQ(As("Int64", "9223372036854775808"), kRefused);
  EXPECT_EQ(As("UInt64", "18446744073709551615"), "18446744073709551615");
  ExpectAll("Decimal(4, 2)", {"-0.1", R"("-.1")"}, "-0.1");
  ExpectAll("Decimal(4, 2)", {"0.001", "100", R"("NaN")"}, kRefused);
}

TEST(Conversion, AFloatMustGiveBackTheDigitsThatWereWritten) {
  ExpectAll("Float64", {R"("0.1")", "0.10000000000000000555"}, "0.1");
  ExpectAll("Float64", {"9007199254740993", "0.1234567890123456789", "1e999", "1e-999"}, kRefused);
  EXPECT_EQ(As("Float64", R"("-Infinity")"), "-inf");
  EXPECT_EQ(As("Float32", R"("NaN")"), "nan");
  EXPECT_EQ(As("Float32", "0.1"), std::format("{}", double{0.1F}));
  ExpectAll("Float32", {"16777217", "0.123456789012", "1e39"}, kRefused);
}

TEST(Conversion, BooleansAndUuidsHaveSeveralSpellings) {
  ExpectAll("Bool", {"true", "1", R"("TRUE")", R"("t")", R"("yes")", R"("1")"}, "true");
  ExpectAll("Bool", {"false", "0", R"("Off")", R"("N")"}, "false");
  ExpectAll("Bool", {"2", R"("")", R"("maybe")"}, kRefused);
  ExpectAll("UUID",
            {R"("123E4567-E89B-12D3-A456-426614174000")", R"("123e4567e89b12d3a456426614174000")",
             R"("{123e4567-e89b-12d3-a456-426614174000}")", R"("urn:uuid:123e4567-e89b-12d3-a456-426614174000")"},
            "123e4567-e89b-12d3-a456-426614174000");
  ExpectAll("UUID", {R"("123e4567")", R"("123e4567-e89b-12d3-a456-4266141740000")", R"("sixteen letters!")", "1"},
            kRefused);
}

TEST(Conversion, TextTakesAnythingButBytesThatAreNotText) {
  EXPECT_EQ(As("String", R"({"a": [1]})"), R"({"a":[1]})");
  EXPECT_EQ(As("String", Value::Text("é", Kind::kBinary)), "é");
  EXPECT_EQ(As("String", Value::Text("\xff", Kind::kBinary)), kRefused);
  EXPECT_EQ(As("Int8", "null"), "null");
}

TEST(Conversion, NestedValuesAreConvertedThroughout) {
  ExpectAll("Array(Int8)", {R"(["1", null, 2.0])", R"("[1, null, \"2\"]")"}, "[1,null,2]");
  ExpectAll("Array(Int8)", {"[1, 300]", "1", "{}", R"("[1")"}, kRefused);
  EXPECT_EQ(As("Map(String, Date)", R"({"k": "2024-02-29"})"), R"({"k":"2024-02-29"})");
  ExpectAll("Tuple(a Int8, b Bool)", {R"({"b": "y", "c": null})", "[null, 1]"}, R"({"a":null,"b":true})");
  ExpectAll("Tuple(a Int8, b Bool)", {R"({"a": 1, "c": 2})", "[1]"}, kRefused);
}

RC_GTEST_PROP(Conversion, EveryTimeIsReadBackFromItsText, (uint64_t seed)) {
  for (const std::string_view name : {"Date", "Time", "DateTime64", "DateTime64(9)"}) {
    const Kind kind = TypeOf(name).kind;
    const auto [first, last] = TimeRange::Of(kind);
    std::string text;
    WriteText(
        Value::Integer(static_cast<int64_t>(first + (seed * 0x9e3779b97f4a7c15 % (__int128{last} - first + 1))), kind),
        text);
    RC_ASSERT(As(name, Value::Text(text)) == text);
  }
}

RC_GTEST_PROP(Conversion, WhateverIsAcceptedFitsItsType, ()) {
  const auto piece =
      rc::gen::element<std::string>("0", "1", "99", "2024", "-", "+", ".", "e", ":", "T", " ", "01", "[", "]");
  const std::string text = Join(*rc::gen::resize(8, rc::gen::container<std::vector<std::string>>(piece)), "");
  for (const std::string_view name : {"Bool", "Int8", "Int64", "Float32", "Float64", "Decimal(5, 2)", "Date", "Time",
                                      "DateTime", "DateTime64(9)", "UUID", "Array(Int8)"}) {
    RC_ASSERT(!As(name, Value::Text(text)).empty());
  }
}

}  // namespace
}  // namespace forebay::formats
