#include "change/typing.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <gtest/gtest.h>

#include "base/json.h"
#include "change/conform.h"
#include "change/value_text.h"
#include "formats/json_decoder.h"
#include "property.h"

namespace forebay {
namespace {

constexpr size_t kMostFields = 3;

// A column that widens as JSON documents arrive.
class GrowingColumn final {
 public:
  void Add(const std::string& json) {
    const Value value = decoder_->Decode(json, arena_);
    type_ = WidenToHold(type_, value, kMostFields);
    ColumnBuilder builder(type_);
    ASSERT_TRUE(AppendValue(type_, value, builder)) << json << " in " << type_.ToString();
    rows_.push_back(arrow::MakeArray(builder.Finish(ArrowType(type_))));
  }

  [[nodiscard]] const Type& type() const { return type_; }

  std::string Read(size_t row) {
    const ArrayPtr array = Conform(rows_[row], type_);
    Check(array->ValidateFull());
    std::string json;
    WriteJson(ValueAt(*array, 0, arena_), json);
    return json;
  }

 private:
  std::unique_ptr<formats::Decoder> decoder_ = formats::MakeJsonDecoder();
  Arena arena_;
  Type type_{Kind::kUnknown};
  std::vector<ArrayPtr> rows_;
};

std::string Widened(const std::vector<std::string>& documents) {
  GrowingColumn column;
  for (const std::string& json : documents) column.Add(json);
  std::string shown = column.type().ToString() + ":";
  for (size_t row = 0; row < documents.size(); ++row) shown += " " + column.Read(row);
  return shown;
}

TEST(Typing, NumbersAreNeverRounded) {
  EXPECT_EQ(Widened({"1", "1.5"}), "float64: 1 1.5");
  EXPECT_EQ(Widened({"9007199254740993", "1.5"}), R"(text: "9007199254740993" "1.5")");
  EXPECT_EQ(Widened({"1.5", "9007199254740993"}), R"(text: "1.5" "9007199254740993")");
  EXPECT_EQ(Widened({"-1", "18446744073709551615"}), "decimal(38, 0): -1 18446744073709551615");
  EXPECT_EQ(Widened({"0.1234567890123456789"}), "decimal(38, 19): 0.1234567890123456789");
  EXPECT_EQ(Widened({"1e400"}), R"(text: "1e400")");
}

TEST(Typing, ObjectsGainFieldsAndThenBecomeMaps) {
  EXPECT_EQ(Widened({"{}", R"({"a":1})", R"({"b":true,"a":2})"}),
            R"(struct(a int64, b bool): {"a":null,"b":null} {"a":1,"b":null} {"a":2,"b":true})");
  EXPECT_EQ(Widened({R"({"a":1,"b":2})", R"({"c":3,"d":4})"}), R"(map of int64: {"a":1,"b":2} {"c":3,"d":4})");
  EXPECT_EQ(Widened({R"({"a.b":1})"}), R"(map of int64: {"a.b":1})");
  EXPECT_EQ(Widened({R"({"a":1,"b":2,"a":3})"}), R"(struct(a int64, b int64): {"a":3,"b":2})");
}

TEST(Typing, MixedShapesBecomeText) { EXPECT_EQ(Widened({"[1]", R"("é")", "null"}), R"(text: "[1]" "é" null)"); }

Json AnyJson(int depth) {
  const int shape = *rc::gen::resize(100, rc::gen::inRange(0, depth == 0 ? 2 : 5));
  if (shape < 2) return *rc::gen::element<Json>(nullptr, 7, 2.5, INT64_MAX, UINT64_MAX, true, "x\"\n");
  Json json = shape == 2 ? Json::array() : Json::object();
  for (int count = *rc::gen::resize(100, rc::gen::inRange(0, 4)); count > 0; --count) {
    (json.is_array() ? json[json.size()] : json[*rc::gen::element<std::string>("a", "b", "c", "d", "")]) =
        AnyJson(depth - 1);
  }
  return json;
}

// Whether `stored` says all that `sent` does, if need be as text.
bool Keeps(const Json& stored, const Json& sent) {
  if (sent.is_null() || stored == sent) return stored == sent;
  if (stored.is_string())
    return Json::accept(stored.get<std::string>()) && Keeps(Json::parse(stored.get<std::string>()), sent);
  if (!sent.is_structured() || stored.type() != sent.type()) return false;
  if (sent.is_array()) return std::ranges::equal(stored, sent, Keeps);
  const auto kept = [&](const auto& item) {
    return Keeps(stored.value(item.key(), Json()), sent.value(item.key(), Json()));
  };
  return std::all_of(sent.items().begin(), sent.items().end(), kept) &&
         std::all_of(stored.items().begin(), stored.items().end(), kept);
}

RC_GTEST_PROP(Typing, EveryValueSurvivesEveryWidening, ()) {
  GrowingColumn column;
  std::vector<Json> sent(4);
  for (Json& json : sent) {
    json = AnyJson(3);
    column.Add(json.dump());
  }
  for (size_t row = 0; row < sent.size(); ++row) {
    RC_LOG() << sent[row].dump() << " became " << column.Read(row) << '\n';
    RC_ASSERT(Keeps(Json::parse(column.Read(row)), sent[row]));
  }
}

}  // namespace
}  // namespace forebay
