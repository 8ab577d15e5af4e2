#include "change/declaration.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/error.h"
#include "base/text.h"
#include "property.h"

namespace forebay {
namespace {

using testing::HasSubstr;

// The columns, or why they are refused.
std::string Parsed(std::string_view text) {
  try {
    return Join(ParseColumns(text), "; ",
                [](const Column& column) { return column.name + ": " + column.type.ToString(); });
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), ErrorKind::kInvalid);
    return error.what();
  }
}

TEST(Declaration, ClickHouseNamesAndSqlAliasesAreReadInAnyCase) {
  EXPECT_EQ(Parsed(" id INT64,\n s lowcardinality(nullable(String)), "), "id: int64; s: text");
  EXPECT_EQ(Parsed("a BIGINT NOT NULL, b double precision, c character varying(20) null, d boolean, e bytea"),
            "a: int64; b: float64; c: text; d: bool; e: binary");
  EXPECT_EQ(Parsed("a Enum8('x)' = 1, 'it''s' = -2), b FixedString(3), c UUID"), "a: text; b: text; c: uuid");
  EXPECT_EQ(Parsed(""), "");
}

TEST(Declaration, IntegersGetATypeThatHoldsAllOfThem) {
  EXPECT_EQ(Parsed("a UInt8, b UInt16, c UInt32, d UInt64, e int(11) unsigned, f Int128"),
            "a: int16; b: int32; c: int64; d: decimal(20, 0); e: int64; f: decimal(39, 0)");
  EXPECT_TRUE(ParseColumns("id Int64").front().type.large);
}

TEST(Declaration, DecimalsAndTimesTakeArguments) {
  EXPECT_EQ(Parsed("a Decimal(12, 2), b numeric(5), c Decimal64(4), d Decimal"),
            "a: decimal(12, 2); b: decimal(5, 0); c: decimal(18, 4); d: decimal(10, 0)");
  EXPECT_EQ(Parsed("a DateTime, b DateTime('UTC'), c DateTime64, d DateTime64(3, 'UTC'), e DateTime64(7)"),
            "a: timestamptz; b: timestamptz; c: timestamptz; d: timestamptz; e: timestamp_ns");
  EXPECT_EQ(Parsed("a timestamp(3) with time zone, b timestamp without time zone, c Date32, d Time64(6)"),
            "a: timestamptz; b: timestamp; c: date; d: time");
}

TEST(Declaration, TypesNest) {
  EXPECT_EQ(Parsed("a Array(Map(String, Tuple(date Date, `x y` Array(Int8))))"),
            "a: list of map of struct(date date, x y list of int8)");
  EXPECT_EQ(Parsed("a Tuple(double precision, Decimal(3, 1))"), "a: struct(1 float64, 2 decimal(3, 1))");
}

TEST(Declaration, QuotedNamesHoldAnything) {
  EXPECT_EQ(Parsed(R"(`a, b` Int8, "c""d" Int8, `e\`f` Int8, größe Int8)"),
            "a, b: int8; c\"d: int8; e`f: int8; größe: int8");
}

TEST(Declaration, AMistakeIsNamedWithItsPlace) {
  EXPECT_THAT(Parsed("id Int64, name Strng"), HasSubstr("character 16, 'Strng'. The types are Bool,"));
  EXPECT_THAT(Parsed("id"), HasSubstr("end too soon. The types are"));
  EXPECT_THAT(Parsed("id Int64 name String"), HasSubstr("'name String'. Put a comma"));
  EXPECT_THAT(Parsed("a Int8, a Int8"), HasSubstr("character 9, 'a Int8'. That name is already declared"));
  EXPECT_THAT(Parsed("a Decimal(3, 4)"), HasSubstr("a scale from 0 to 3"));
  EXPECT_THAT(Parsed("a Decimal(77)"), HasSubstr("a precision from 1 to 76"));
  EXPECT_THAT(Parsed("a Array(Int8"), HasSubstr("Expected ')'"));
  EXPECT_THAT(Parsed("`a Int8"), HasSubstr("Close the quote"));
  EXPECT_THAT(Parsed("a Map(Array(Int8), Int8)"), HasSubstr("keys must be plain"));
  EXPECT_THAT(Parsed("a DateTime64(3, 'Asia/Tokyo')"), HasSubstr("Times are kept in UTC"));
}

TEST(Declaration, EndlessNestingIsRefused) {
  std::string text = "a ";
  for (int i = 0; i < 100'000; ++i) text += "Array(";
  EXPECT_THAT(Parsed(text), HasSubstr("nest at most 16 deep"));
}

RC_GTEST_PROP(Declaration, AnyTextIsReadOrRefusedWithAReason, ()) {
  const auto words = *rc::gen::container<std::vector<std::string>>(rc::gen::element<std::string>(
      "a ", "Tuple", "Map", "Enum", "DateTime64", "Decimal", "Int8 ", "(", ")", ",", "`", "'", "\\", "3", "\xc3"));
  RC_ASSERT(!Parsed("a " + Join(words, "")).empty());
}

}  // namespace
}  // namespace forebay
