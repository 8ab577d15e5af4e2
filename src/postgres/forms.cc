#include "postgres/forms.h"

#include <algorithm>

namespace forebay::postgres {
namespace {

// From pg_type, where built-in types never change their ids.
enum BuiltIn : uint16_t {
  kBoolOid = 16,
  kByteaOid = 17,
  kNameOid = 19,
  kInt8Oid = 20,
  kInt2Oid = 21,
  kInt4Oid = 23,
  kTextOid = 25,
  kOidOid = 26,
  kJsonOid = 114,
  kFloat4Oid = 700,
  kFloat8Oid = 701,
  kMoneyOid = 790,
  kBpcharOid = 1042,
  kVarcharOid = 1043,
  kDateOid = 1082,
  kTimeOid = 1083,
  kTimestampOid = 1114,
  kTimestampTzOid = 1184,
  kNumericOid = 1700,
  kUuidOid = 2950,
  kJsonbOid = 3802,
};

Form Printed() { return {Wire::kPrinted, {Kind::kText}}; }

Form Decimal(int precision, int scale) { return {Wire::kNumeric, {Kind::kDecimal, precision, scale}}; }

std::vector<Form> NumericForms(int32_t modifier) {
  if (modifier < 4) return {Decimal(kMaxDecimal128Digits, 9), Decimal(kMaxDecimalDigits, 30), Printed()};
  const int precision = ((modifier - 4) >> 16) & 0xffff;
  // Eleven bits with a sign. The scale may be negative, or above the precision.
  const int scale = (((modifier - 4) & 0x7ff) ^ 0x400) - 0x400;
  if (scale > kMaxDecimalDigits) return {Printed()};
  const int digits = std::max(precision - std::min(scale, 0), scale);
  return {Decimal(std::min(digits, kMaxDecimalDigits), std::max(scale, 0)), Printed()};
}

std::vector<Form> InstantForms(Wire wire, std::initializer_list<Kind> kinds) {
  std::vector<Form> forms;
  for (const Kind kind : kinds) {
    forms.push_back({.wire = wire, .type = {kind}, .infinities = true});
    forms.push_back({.wire = wire, .type = {kind}});
  }
  forms.push_back(Printed());
  return forms;
}

std::vector<Form> ScalarForms(const SourceType& type) {
  switch (type.is_enum ? Oid{kTextOid} : type.oid) {
    case kBoolOid:
      return {{Wire::kBool, {Kind::kBool}}};
    case kInt2Oid:
      return {{Wire::kInt2, {Kind::kInt16}}};
    case kInt4Oid:
      return {{Wire::kInt4, {Kind::kInt32}}};
    case kInt8Oid:
      return {{Wire::kInt8, {Kind::kInt64}}};
    case kOidOid:
      return {{Wire::kOid, {Kind::kInt64}}};
    case kFloat4Oid:
      return {{Wire::kFloat4, {Kind::kFloat32}}};
    case kFloat8Oid:
      return {{Wire::kFloat8, {Kind::kFloat64}}};
    case kNumericOid:
      return NumericForms(type.modifier);
    case kMoneyOid:
      return {{Wire::kMoney, {Kind::kDecimal, 19, type.money_scale}}};
    case kDateOid:
      return InstantForms(Wire::kDate, {Kind::kDate, Kind::kTimestamp});
    case kTimeOid:
      return {{Wire::kTime, {Kind::kTime}}, Printed()};
    case kTimestampOid:
      return InstantForms(Wire::kTimestamp, {Kind::kTimestamp});
    case kTimestampTzOid:
      return InstantForms(Wire::kTimestamp, {Kind::kTimestampTz});
    case kUuidOid:
      return {{Wire::kUuid, {Kind::kUuid}}};
    case kByteaOid:
      return {{Wire::kBytea, {Kind::kBinary}}};
    case kTextOid:
    case kVarcharOid:
    case kBpcharOid:
    case kNameOid:
    case kJsonOid:
      return {{Wire::kText, {Kind::kText}}};
    case kJsonbOid:
      return {{Wire::kJsonb, {Kind::kText}}};
    default:
      return {Printed()};
  }
}

}  // namespace

std::vector<Form> FormsOf(const SourceType& type, bool in_key) {
  if (!type.is_array) return ScalarForms(type);
  std::vector<Form> forms = in_key ? std::vector<Form>() : ScalarForms(type);
  for (Form& form : forms) {
    form.type = Type::ListOf(form.type);
    form.delimiter = type.delimiter;
  }
  forms.push_back(Printed());
  return forms;
}

}  // namespace forebay::postgres
