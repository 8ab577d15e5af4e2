#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "postgres/value_limits.h"
#include "postgres/values.h"
#include "postgres/wire.h"

namespace forebay::postgres {
namespace {

// Every NaN prints as "NaN", so the stream cannot tell them apart, and neither may the copy.
template <typename Float, typename Bits>
void AppendFloat(WireReader& in, ColumnBuilder& out) {
  const auto value = std::bit_cast<Float>(in.Read<Bits>());
  out.Append(std::isnan(value) ? std::numeric_limits<Float>::quiet_NaN() : value);
}

// Moves a count from PostgreSQL's epoch to ours. Its type's two extremes are the infinities.
template <typename T>
int64_t ReadSince1970(WireReader& in, int64_t epoch) {
  const T value = in.Read<T>();
  if (value == std::numeric_limits<T>::max()) return kInfinity;
  if (value == std::numeric_limits<T>::min()) return -kInfinity;
  return std::min<int64_t>(value, kInfinity - 1 - epoch) + epoch;
}

bool AppendNumeric(const Type& type, WireReader& in, ColumnBuilder& out) {
  constexpr uint16_t kNegative = 0x4000;
  const auto groups = in.Read<uint16_t>();
  const auto weight = in.Read<int16_t>();
  const auto sign = in.Read<uint16_t>();
  in.Read<uint16_t>();
  if (sign != 0 && sign != kNegative) return false;  // NaN or an infinity.
  return AppendDecimal(type, sign == kNegative, out, [&](auto& sum) {
    for (int i = 0; i < groups; ++i) {
      const auto group = in.Read<uint16_t>();
      if (group > 9999) FailMalformed();
      if (!sum.Add(group, 4 * (weight - i))) return false;
    }
    return true;
  });
}

bool AppendScalar(const Form& form, std::string_view bytes, ColumnBuilder& out) {
  WireReader in(bytes);
  switch (form.wire) {
    case Wire::kBool:
      out.Append<uint8_t>(in.Read<uint8_t>() != 0 ? 1 : 0);
      return true;
    case Wire::kInt2:
      out.Append(in.Read<int16_t>());
      return true;
    case Wire::kInt4:
      out.Append(in.Read<int32_t>());
      return true;
    case Wire::kInt8:
      out.Append(in.Read<int64_t>());
      return true;
    case Wire::kOid:
      out.Append<int64_t>(in.Read<uint32_t>());
      return true;
    case Wire::kFloat4:
      AppendFloat<float, uint32_t>(in, out);
      return true;
    case Wire::kFloat8:
      AppendFloat<double, uint64_t>(in, out);
      return true;
    case Wire::kNumeric:
      return AppendNumeric(form.scalar(), in, out);
    case Wire::kMoney:
      out.Append<__int128>(in.Read<int64_t>());
      return true;
    case Wire::kDate:
      return AppendDate(form, ReadSince1970<int32_t>(in, kEpochDays), out);
    case Wire::kTime:
      return AppendTime(in.Read<int64_t>(), out);
    case Wire::kTimestamp:
      return AppendTimestamp(form, ReadSince1970<int64_t>(in, kEpochMicros), out);
    case Wire::kUuid: {
      std::array<char, 16> uuid;
      in.Bytes(uuid.size()).copy(uuid.data(), uuid.size());
      out.Append(uuid);
      return true;
    }
    case Wire::kJsonb:
      if (in.Read<uint8_t>() != 1) FailMalformed();
      [[fallthrough]];
    case Wire::kBytea:
    case Wire::kText:
      out.AppendBytes(in.rest());
      return true;
    case Wire::kPrinted:
      break;
  }
  FailInvariant(std::source_location::current());
}

bool AppendArray(const Form& form, std::string_view bytes, ColumnBuilder& out) {
  WireReader in(bytes);
  const auto dimensions = in.Read<uint32_t>();
  in.Bytes(8);  // Flags, and the element type.
  if (dimensions > 1) return false;
  const auto size = dimensions == 0 ? 0 : in.Read<uint32_t>();
  if (dimensions == 1 && in.Read<int32_t>() != 1) return false;  // The lower bound.
  for (uint32_t i = 0; i < size; ++i) {
    const auto length = in.Read<int32_t>();
    if (length < 0) {
      out.elements().AppendNull();
    } else if (!AppendScalar(form, in.Bytes(length), out.elements())) {
      return false;
    }
  }
  out.EndList();
  return true;
}

}  // namespace

bool AppendBinary(const Form& form, std::string_view bytes, ColumnBuilder& out) {
  return form.type.kind == Kind::kList ? AppendArray(form, bytes, out) : AppendScalar(form, bytes, out);
}

}  // namespace forebay::postgres
