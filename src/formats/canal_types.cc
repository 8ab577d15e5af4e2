#include "formats/canal_types.h"

#include <array>
#include <charconv>

#include "base/text.h"
#include "change/decimal.h"
#include "formats/connect_types.h"
#include "formats/conversion.h"
#include "formats/number_conversion.h"

namespace forebay::formats {
namespace {

const Type kInt8{Kind::kInt8};
const Type kInt16{Kind::kInt16};
const Type kInt32{Kind::kInt32};
const Type kInt64{.kind = Kind::kInt64, .large = true};
const Type kUint64{.kind = Kind::kDecimal, .precision = 20};
const Type kFloat32{Kind::kFloat32};
const Type kFloat64{Kind::kFloat64};
const Type kDate{Kind::kDate};
const Type kTime{Kind::kTime};
const Type kTimestamp{Kind::kTimestamp};
const Type kText{Kind::kText};
const Type kBinary{Kind::kBinary};

struct MysqlType {
  std::string_view name;
  const Type* type;
  const Type* if_unsigned = type;
};

// The others are text.
const auto kMysqlTypes = std::to_array<MysqlType>({
    {"int", &kInt32, &kInt64},
    {"bigint", &kInt64, &kUint64},
    {"tinyint", &kInt8, &kInt16},
    {"smallint", &kInt16, &kInt32},
    {"mediumint", &kInt32},
    {"integer", &kInt32, &kInt64},
    {"year", &kInt16},
    {"bit", &kInt64},
    {"float", &kFloat32},
    {"double", &kFloat64},
    {"real", &kFloat64},
    {"date", &kDate},
    {"time", &kTime},
    {"datetime", &kTimestamp},
    {"timestamp", &kTimestamp},  // Canal writes it in its own zone, which the message does not name.
    {"binary", &kBinary},
    {"varbinary", &kBinary},
    {"blob", &kBinary},
    {"tinyblob", &kBinary},
    {"mediumblob", &kBinary},
    {"longblob", &kBinary},
});

// By the numbers of java.sql.Types. Canal picks those of integers by each value's size, so all of them are one type.
const Type* FindSqlType(int64_t number) {
  static const std::map<int64_t, const Type*> kTypes = {
      {-7, &kInt64},     {-6, &kInt64},     {-5, &kInt64},     {4, &kInt64}, {5, &kInt64},
      {6, &kFloat64},    {7, &kFloat32},    {8, &kFloat64},    {91, &kDate}, {92, &kTime},
      {93, &kTimestamp}, {2, &kAnyDecimal}, {3, &kAnyDecimal},
  };
  const auto found = kTypes.find(number);
  return found == kTypes.end() ? &kText : found->second;
}

// Each character stands for the byte of the same number.
std::optional<Value> ReadLatin1(std::string_view text, Arena& arena) {
  const std::span<char> bytes = arena.Chars(text.size());
  size_t size = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    auto byte = static_cast<uint8_t>(text[i]);
    if (byte >= 0x80) {
      if ((byte & 0xfe) != 0xc2 || ++i == text.size()) return std::nullopt;
      byte = (byte << 6) | (text[i] & 0x3f);
    }
    bytes[size++] = static_cast<char>(byte);
  }
  return Value::Text({bytes.data(), size}, Kind::kBinary);
}

std::optional<Value> Read(const Value& text, const Type& type, Arena& arena) {
  if (type.kind == Kind::kFloat32 || type.kind == Kind::kFloat64) return ToNearestFloat(text, type.kind, arena);
  if (text.kind != Kind::kText || type.kind == Kind::kText) return Convert(text, type, arena);
  if (type.kind == Kind::kBinary) return ReadLatin1(text.text(), arena);
  if (auto converted = Convert(text, type, arena)) return converted;
  // These widen their column, but less than text would.
  if (type.kind == Kind::kDate) return Convert(text, kTimestamp, arena);
  if (type.kind <= Kind::kDecimal && Digits::Parse(text.text())) return Value::Text(text.text(), Kind::kDecimal);
  return std::nullopt;
}

}  // namespace

const Type* CanalTypes::Find(const Value* mysql_type, const Value* sql_type) {
  if (mysql_type == nullptr || mysql_type->kind != Kind::kText || mysql_type->size == 0) {
    return sql_type != nullptr && sql_type->kind == Kind::kInt64 ? FindSqlType(sql_type->integer) : nullptr;
  }
  const std::string declared = AsciiLower(std::string(mysql_type->text()));
  const std::string_view name = std::string_view(declared).substr(0, declared.find_first_of("( "));
  if (name == "decimal" || name == "numeric") return FindDecimal(std::string_view(declared).substr(name.size()));
  const auto* known = std::ranges::find(kMysqlTypes, name, &MysqlType::name);
  if (known == kMysqlTypes.end()) return &kText;
  return declared.contains("unsigned") ? known->if_unsigned : known->type;
}

const Type* CanalTypes::FindDecimal(std::string_view arguments) {
  const auto number_after = [&](char mark) {
    const size_t place = arguments.find(mark);
    const std::string_view digits = place == std::string_view::npos ? "" : Trim(arguments.substr(place + 1));
    uint8_t number = 0;
    std::from_chars(digits.begin(), digits.end(), number);
    return int{number};
  };
  const int precision = number_after('(');
  const int scale = number_after(',');
  if (precision == 0 || precision > kMaxDecimalDigits || scale > precision) return &kAnyDecimal;
  return &decimals_.try_emplace({precision, scale}, Type{Kind::kDecimal, precision, scale}).first->second;
}

Value ReadCanalValue(const Value& text, const Type& type, Arena& arena) {
  Value value = Read(text, type, arena).value_or(text).Named(text.name);
  value.type = &type;
  return value;
}

}  // namespace forebay::formats
