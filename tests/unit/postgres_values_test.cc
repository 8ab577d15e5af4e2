// A value must be stored the same whether it came as text in the stream or as binary in the copy.

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/scalar.h>
#include <gtest/gtest.h>

#include <bit>
#include <chrono>
#include <cmath>

#include "change/batch.h"
#include "failure.h"
#include "postgres/values.h"
#include "property.h"

namespace forebay::postgres {
namespace {

using std::chrono::days;
using std::chrono::microseconds;
using std::chrono::sys_days;
using namespace std::chrono_literals;
using namespace std::string_literals;

constexpr Oid kBool = 16, kBytea = 17, kInt8 = 20, kInt2 = 21, kInt4 = 23, kText = 25, kOid = 26, kFloat4 = 700,
              kFloat8 = 701, kMoney = 790, kDate = 1082, kTime = 1083, kTimestamp = 1114, kTimestampTz = 1184,
              kNumeric = 1700, kUuid = 2950, kJsonb = 3802;
constexpr sys_days kPostgresEpoch = 2000y / 1 / 1;
constexpr auto kMisfit = "misfit";

// One value, as PostgreSQL's output and send functions write it.
struct Sent {
  std::string text;
  std::string binary;
};

template <typename T>
std::string BigEndian(T value) {
  const auto bytes = std::bit_cast<std::array<char, sizeof value>>(value);
  return {bytes.rbegin(), bytes.rend()};
}

template <typename T>
T Between(T low, T high) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange<T>(low, high + 1));
}

// Null if the value does not fit.
std::shared_ptr<arrow::Scalar> Decode(decltype(AppendText) append, const Form& form, std::string_view bytes) {
  ColumnBuilder builder(form.type);
  if (!append(form, bytes, builder)) return nullptr;
  const auto array = arrow::MakeArray(builder.Finish(ArrowType(form.type)));
  Ensure(array->length() == 1);
  return Unwrap(array->GetScalar(0));
}

std::string Show(const std::shared_ptr<arrow::Scalar>& value) {
  if (!value) return kMisfit;
  const arrow::Type::type type = value->type->id();
  if (type == arrow::Type::EXTENSION) return Show(static_cast<const arrow::ExtensionScalar&>(*value).value);
  if (!value->is_valid) return "NULL";
  if (arrow::is_base_binary_like(type) || type == arrow::Type::FIXED_SIZE_BINARY) {
    return std::string(static_cast<const arrow::BaseBinaryScalar&>(*value).view());
  }
  if (type != arrow::Type::LIST) return value->ToString();
  std::string shown;
  const arrow::Array& elements = *static_cast<const arrow::ListScalar&>(*value).value;
  for (int64_t i = 0; i < elements.length(); ++i) {
    shown += elements.IsNull(i) ? "NULL;" : std::format("<{}>;", Show(Unwrap(elements.GetScalar(i))));
  }
  return shown;
}

// What each form of the type stores, text aside. Throws if the two decoders differ.
std::vector<std::string> Stored(const SourceType& type, const Sent& sent) {
  std::vector<std::string> stored;
  for (const Form& form : FormsOf(type, false)) {
    if (form.wire == Wire::kPrinted) continue;
    stored.push_back(Show(Decode(AppendText, form, sent.text)));
    if (const std::string copied = Show(Decode(AppendBinary, form, sent.binary)); copied != stored.back()) {
      Fail(ErrorKind::kInternal, "As {}, {} is {} from text and {} from binary.", form.type.ToString(), sent.text,
           stored.back(), copied);
    }
  }
  return stored;
}

std::string First(Oid type, const Sent& sent) { return Stored({type}, sent).front(); }

template <typename T>
bool KeepsInteger(Oid type, T value) {
  return First(type, {std::to_string(value), BigEndian(value)}) == std::to_string(value);
}

RC_GTEST_PROP(PostgresValues, IntegersAreExact, ()) {
  const auto value = *rc::gen::oneOf(rc::gen::arbitrary<int64_t>(),
                                     rc::gen::element<int64_t>(INT64_MIN, INT64_MAX, INT32_MIN, INT16_MIN));
  RC_ASSERT(KeepsInteger(kInt8, value));
  RC_ASSERT(KeepsInteger(kInt4, static_cast<int32_t>(value)));
  RC_ASSERT(KeepsInteger(kInt2, static_cast<int16_t>(value)));
  RC_ASSERT(KeepsInteger(kOid, static_cast<uint32_t>(value)));
}

template <typename Scalar>
bool KeepsFloat(Oid type, typename Scalar::ValueType value) {
  const std::string text = std::isnan(value)   ? "NaN"
                           : std::isinf(value) ? (value < 0 ? "-Infinity" : "Infinity")
                                               : std::format("{}", value);
  const auto expected = std::isnan(value) ? std::numeric_limits<decltype(value)>::quiet_NaN() : value;
  const Form form = FormsOf({type}, false).front();
  const auto bits = [](const auto& stored) { return BigEndian(static_cast<const Scalar&>(*stored).value); };
  return bits(Decode(AppendText, form, text)) == BigEndian(expected) &&
         bits(Decode(AppendBinary, form, BigEndian(value))) == BigEndian(expected);
}

RC_GTEST_PROP(PostgresValues, FloatsKeepEveryBitButThoseOfNan, (uint64_t bits)) {
  constexpr double kInfinite = std::numeric_limits<double>::infinity();
  RC_ASSERT(KeepsFloat<arrow::DoubleScalar>(kFloat8, std::bit_cast<double>(bits)));
  RC_ASSERT(KeepsFloat<arrow::FloatScalar>(kFloat4, std::bit_cast<float>(static_cast<uint32_t>(bits))));
  const double special = *rc::gen::element(-0.0, kInfinite, -kInfinite, -std::nan("1"));
  RC_ASSERT(KeepsFloat<arrow::DoubleScalar>(kFloat8, special));
  RC_ASSERT(KeepsFloat<arrow::FloatScalar>(kFloat4, static_cast<float>(special)));
}

// In binary it is groups of four digits, counted from the point, without the zero groups at either end.
Sent Numeric(bool negative, const std::string& whole, const std::string& fraction) {
  std::string digits = std::string((4 - (whole.size() % 4)) % 4, '0') + whole;
  auto weight = static_cast<int16_t>((digits.size() / 4) - 1);
  digits += fraction + std::string((4 - (fraction.size() % 4)) % 4, '0');
  for (; digits.starts_with("0000"); --weight) digits.erase(0, 4);
  while (digits.ends_with("0000")) digits.resize(digits.size() - 4);
  Sent sent{
      std::format("{}{}{}{}", negative ? "-" : "", whole.empty() ? "0" : whole, fraction.empty() ? "" : ".", fraction),
      BigEndian<uint16_t>(digits.size() / 4) + BigEndian(weight) + BigEndian<uint16_t>(negative ? 0x4000 : 0) +
          BigEndian<uint16_t>(fraction.size())};
  for (size_t at = 0; at < digits.size(); at += 4) sent.binary += BigEndian<uint16_t>(std::stoi(digits.substr(at, 4)));
  return sent;
}

RC_GTEST_PROP(PostgresValues, NumericIsExactOrDoesNotFit, (bool negative)) {
  const int precision = Between(1, kMaxDecimalDigits);
  const int scale = Between(0, precision);
  // Often just at the type's limits, or one digit past them.
  const auto digits = [](int room) {
    const int count = *rc::gen::element(room, room + 1, Between(0, room), Between(0, room));
    return *rc::gen::container<std::string>(count, rc::gen::element('0', '0', '1', '5', '9'));
  };
  std::string whole = digits(precision - scale);
  whole.erase(0, whole.find_first_not_of('0'));
  std::string fraction = digits(scale);
  const Sent sent = Numeric(negative, whole, fraction + std::string(Between(0, 5), '0'));
  fraction.erase(fraction.find_last_not_of('0') + 1);
  std::string expected = kMisfit;
  if (std::ssize(whole) <= precision - scale && std::ssize(fraction) <= scale) {
    fraction.resize(scale, '0');
    expected = arrow::Decimal256((negative ? "-0" : "0") + whole + fraction).ToString(scale);
  }
  RC_ASSERT(Stored({kNumeric, ((precision << 16) | scale) + 4}, sent).front() == expected);
}

TEST(PostgresValues, NumericThatIsNoNumberFitsNoDecimal) {
  for (const auto& [text, sign] :
       std::map<std::string, uint16_t>{{"NaN", 0xc000}, {"Infinity", 0xd000}, {"-Infinity", 0xf000}}) {
    EXPECT_EQ(Stored({kNumeric}, {text, BigEndian<uint32_t>(0) + BigEndian(sign) + BigEndian<uint16_t>(0)}),
              std::vector<std::string>(2, kMisfit));
  }
}

TEST(PostgresValues, MoneyIsReadInAnyLocale) {
  for (const char* text : {"-$1,234.50", "($1,234.50)", "-1.234,50 €", "1 234,50-"}) {
    EXPECT_EQ(First(kMoney, {text, BigEndian<int64_t>(-123450)}), "-1234.50");
  }
  EXPECT_EQ(First(kMoney, {"-$92,233,720,368,547,758.08", BigEndian(INT64_MIN)}), "-92233720368547758.08");
}

// PostgreSQL leaves out a fraction's trailing zeros.
std::string Trimmed(std::string time) {
  time.erase(time.find_last_not_of('0') + 1);
  if (time.ends_with('.')) time.pop_back();
  return time;
}

Sent Date(sys_days day) { return {std::format("{:%F}", day), BigEndian<int32_t>((day - kPostgresEpoch).count())}; }

RC_GTEST_PROP(PostgresValues, DatesAndTimesAreExact, ()) {
  const sys_days day = sys_days(1y / 1 / 2) + days(Between(0, 3'652'056));
  const int64_t unit = *rc::gen::element(1, 1000, 1'000'000);
  const microseconds time(Between<int64_t>(0, (days(1) / 1us) - 1) / unit * unit);
  const std::string clock = std::format("{:%T}", time);
  const std::string instant = std::format("{:%F} {}", day, clock);
  const std::string binary = BigEndian((day + time - kPostgresEpoch).count());
  RC_ASSERT(First(kTime, {Trimmed(clock), BigEndian(time.count())}) == clock);
  RC_ASSERT(First(kTimestamp, {Trimmed(instant), binary}) == instant);
  RC_ASSERT(First(kTimestampTz, {Trimmed(instant) + "+00", binary}) == instant + "Z");
  const std::vector<std::string> stored = Stored({kDate}, Date(day));
  RC_ASSERT(stored.at(1) == (day >= 1900y / 1 / 1 && day < 2300y / 1 / 1 ? Date(day).text : kMisfit));
  RC_ASSERT(stored.back() == Date(day).text + " 00:00:00.000000");
}

TEST(PostgresValues, NoFormHoldsBothAnInfinityAndTheDateThatStandsForIt) {
  using Texts = std::vector<std::string>;
  EXPECT_EQ(Stored({kDate}, {"infinity", BigEndian(INT32_MAX)}),
            (Texts{"2299-12-31", kMisfit, "9999-12-31 23:59:59.999999", kMisfit}));
  EXPECT_EQ(Stored({kDate}, Date(2299y / 12 / 31)),
            (Texts{kMisfit, "2299-12-31", "2299-12-31 00:00:00.000000", "2299-12-31 00:00:00.000000"}));
  EXPECT_EQ(Stored({kDate}, {"-infinity", BigEndian(INT32_MIN)}),
            (Texts{"1900-01-01", kMisfit, "0001-01-01 00:00:00.000000", kMisfit}));
  EXPECT_EQ(Stored({kDate}, Date(1y / 1 / 1)), (Texts{kMisfit, kMisfit, kMisfit, "0001-01-01 00:00:00.000000"}));
  EXPECT_EQ(Stored({kTimestamp}, {"infinity", BigEndian(INT64_MAX)}), (Texts{"9999-12-31 23:59:59.999999", kMisfit}));
  EXPECT_EQ(Stored({kTimestamp}, {"-infinity", BigEndian(INT64_MIN)}), (Texts{"0001-01-01 00:00:00.000000", kMisfit}));
}

TEST(PostgresValues, TimesOutOfRangeFitOnlyText) {
  const std::vector<std::string> none(4, kMisfit);
  EXPECT_EQ(Stored({kDate}, {"0001-12-31 BC", Date(0y / 12 / 31).binary}), none);
  EXPECT_EQ(Stored({kDate}, Date(10000y / 1 / 1)), none);
  EXPECT_EQ(Stored({kDate}, {"5874897-12-31", BigEndian<int32_t>(2'145'031'948)}), none);
  EXPECT_EQ(First(kTimestamp, {"294276-12-31 23:59:59.999999", BigEndian<int64_t>(9'223'371'331'199'999'999)}),
            kMisfit);
  EXPECT_EQ(First(kTime, {"24:00:00", BigEndian<int64_t>(days(1) / 1us)}), kMisfit);
}

std::string Hex(std::string_view bytes) {
  std::string hex;
  for (const unsigned char byte : bytes) hex += std::format("{:02x}", byte);
  return hex;
}

RC_GTEST_PROP(PostgresValues, BytesAndUuidsAreExact, (const std::string& bytes)) {
  RC_ASSERT(First(kBytea, {"\\x" + Hex(bytes), bytes}) == bytes);
  const auto uuid = *rc::gen::container<std::string>(16, rc::gen::arbitrary<char>());
  std::string text = Hex(uuid);
  for (const size_t dash : {8, 13, 18, 23}) text.insert(dash, "-");
  RC_ASSERT(First(kUuid, {text, uuid}) == uuid);
}

TEST(PostgresValues, BoolsAndJsonAgree) {
  EXPECT_EQ(First(kBool, {"t", "\1"}), "true");
  EXPECT_EQ(First(kBool, {"f", "\0"s}), "false");
  EXPECT_EQ(First(kJsonb, {"[1.10]", "\1[1.10]"}), "[1.10]");
}

std::string ArrayHeader(Oid element, const std::vector<std::pair<int32_t, int32_t>>& sizes_and_lower_bounds) {
  std::string header = BigEndian<int32_t>(sizes_and_lower_bounds.size()) + BigEndian<int32_t>(0) + BigEndian(element);
  for (const auto& [size, lower] : sizes_and_lower_bounds) header += BigEndian(size) + BigEndian(lower);
  return header;
}

std::string ArrayElement(const std::string& text) {
  if (!text.empty() && text != "NULL" && text.find_first_of("{},\"\\ ") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted += c == '"' || c == '\\' ? std::string{'\\', c} : std::string{c};
  return quoted + "\"";
}

RC_GTEST_PROP(PostgresValues, ArraysKeepNullsAndAwkwardTexts, ()) {
  const auto awkward = rc::gen::scale(0.5, rc::gen::container<std::string>(rc::gen::elementOf("a{},\"\\ "s)));
  const auto elements = *rc::gen::scale(0.1, rc::gen::container<std::vector<rc::Maybe<std::string>>>(
                                                 rc::gen::maybe(rc::gen::oneOf(awkward, rc::gen::just("NULL"s)))));
  Sent sent{"", elements.empty() ? ArrayHeader(kText, {}) : ArrayHeader(kText, {{elements.size(), 1}})};
  std::string expected;
  for (const auto& element : elements) {
    sent.text += (sent.text.empty() ? "" : ",") + (element ? ArrayElement(*element) : "NULL");
    sent.binary += element ? BigEndian<int32_t>(element->size()) + *element : BigEndian<int32_t>(-1);
    expected += element ? std::format("<{}>;", *element) : "NULL;";
  }
  sent.text = "{" + sent.text + "}";
  RC_ASSERT(Stored({.oid = kText, .is_array = true}, sent).front() == expected);
}

TEST(PostgresValues, ArraysOfOtherShapesFitNoList) {
  const SourceType type{.oid = kInt4, .is_array = true};
  const std::string seven = BigEndian<int32_t>(4) + BigEndian<int32_t>(7);
  EXPECT_EQ(Stored(type, {"{7}", ArrayHeader(kInt4, {{1, 1}}) + seven}).front(), "<7>;");
  EXPECT_EQ(Stored(type, {"[0:0]={7}", ArrayHeader(kInt4, {{1, 0}}) + seven}).front(), kMisfit);
  EXPECT_EQ(Stored(type, {"{{7}}", ArrayHeader(kInt4, {{1, 1}, {1, 1}}) + seven}).front(), kMisfit);
}

TEST(PostgresValues, CutOffValuesAreRefused) {
  const std::vector<std::pair<SourceType, Sent>> cut_off{
      {{kInt8}, {"-", "\0\0\0\0"s}},
      {{kDate}, {"2020-01-", "\0\0"s}},
      {{kTimestampTz}, {"2020-01-01 10:00:00+0", ""}},
      {{kUuid}, {"00112233-4455", "0123456789"}},
      {{.oid = kText, .is_array = true}, {"{\"a", ArrayHeader(kText, {{INT32_MAX, 1}}) + BigEndian<int32_t>(9) + "a"}}};
  for (const auto& [type, sent] : cut_off) {
    const Form form = FormsOf(type, false).front();
    EXPECT_TRUE(FailsWith(ErrorKind::kDamaged, "protocol", [&] { Decode(AppendText, form, sent.text); })) << sent.text;
    EXPECT_TRUE(FailsWith(ErrorKind::kDamaged, "protocol", [&] { Decode(AppendBinary, form, sent.binary); }))
        << sent.text;
  }
}

}  // namespace
}  // namespace forebay::postgres
