#include <algorithm>
#include <charconv>
#include <chrono>
#include <optional>
#include <string>
#include <utility>

#include "postgres/value_limits.h"
#include "postgres/values.h"
#include "postgres/wire.h"

namespace forebay::postgres {
namespace {

template <typename T>
T ParseNumber(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) FailMalformed();
  return value;
}

bool IsDigit(char c) { return c >= '0' && c <= '9'; }

int Digits(WireReader& in, size_t count) {
  int value = 0;
  for (const char c : in.Bytes(count)) {
    if (!IsDigit(c)) FailMalformed();
    value = (value * 10) + (c - '0');
  }
  return value;
}

int DigitsAfterSeparator(WireReader& in) {
  in.Bytes(1);
  return Digits(in, 2);
}

int64_t ReadDays(WireReader& in) {
  const std::chrono::year year(Digits(in, 4));
  const int month = DigitsAfterSeparator(in);
  return std::chrono::sys_days(year / month / DigitsAfterSeparator(in)).time_since_epoch().count();
}

int64_t ReadTimeOfDay(WireReader& in) {
  int64_t seconds = int64_t{Digits(in, 2)} * 3600;
  seconds += int64_t{DigitsAfterSeparator(in)} * 60;
  int64_t micros = (seconds + DigitsAfterSeparator(in)) * 1'000'000;
  if (!in.rest().starts_with('.')) return micros;
  in.Bytes(1);
  for (int64_t unit = 100'000; unit > 0 && !in.rest().empty() && IsDigit(in.rest().front()); unit /= 10) {
    micros += unit * Digits(in, 1);
  }
  return micros;
}

// Days for a date and microseconds for a timestamp. Nothing for a year before 1 or after 9999, which no form holds.
std::optional<int64_t> ParseInstant(std::string_view text, Wire wire) {
  if (text.ends_with("infinity")) return text.starts_with('-') ? -kInfinity : kInfinity;
  if (text.ends_with("BC") || text.find('-') != 4) return std::nullopt;
  WireReader in(text);
  const int64_t days = ReadDays(in);
  if (wire == Wire::kDate) return days;
  in.Bytes(1);
  const int64_t micros = (days * kMicrosPerDay) + ReadTimeOfDay(in);
  if (!in.rest().empty() && in.rest() != "+00") FailMalformed();
  return micros;
}

bool AppendNumeric(const Type& type, std::string_view text, ColumnBuilder& out) {
  const bool negative = text.starts_with('-');
  if (negative) text.remove_prefix(1);
  return AppendDecimal(type, negative, out, [&](auto& sum) {
    auto exponent = static_cast<int>(std::min(text.find('.'), text.size()));
    // A letter means NaN or Infinity.
    return std::ranges::all_of(text, [&](char c) { return c == '.' || (IsDigit(c) && sum.Add(c - '0', --exponent)); });
  });
}

// In every locale, the digits are those of the stored integer, and a minus or parentheses make it negative.
__int128 ParseMoney(std::string_view text) {
  uint64_t units = 0;
  for (const char c : text) {
    if (IsDigit(c)) units = (units * 10) + (c - '0');
  }
  return text.find_first_of("-(") == std::string_view::npos ? __int128{units} : -__int128{units};
}

// Dashes between bytes are skipped.
void DecodeHex(WireReader& in, std::span<char> out) {
  const auto nibble = [](char c) { return (c & 0xf) + ((c >> 6) * 9); };
  for (char& byte : out) {
    if (in.rest().starts_with('-')) in.Bytes(1);
    const std::string_view pair = in.Bytes(2);
    byte = static_cast<char>((nibble(pair[0]) * 16) + nibble(pair[1]));
  }
}

bool AppendScalar(const Form& form, std::string_view text, ColumnBuilder& out) {
  WireReader in(text);
  switch (form.wire) {
    case Wire::kBool:
      out.Append<uint8_t>(text == "t" ? 1 : 0);
      return true;
    case Wire::kInt2:
      out.Append(ParseNumber<int16_t>(text));
      return true;
    case Wire::kInt4:
      out.Append(ParseNumber<int32_t>(text));
      return true;
    case Wire::kInt8:
    case Wire::kOid:
      out.Append(ParseNumber<int64_t>(text));
      return true;
    case Wire::kFloat4:
      out.Append(ParseNumber<float>(text));
      return true;
    case Wire::kFloat8:
      out.Append(ParseNumber<double>(text));
      return true;
    case Wire::kNumeric:
      return AppendNumeric(form.scalar(), text, out);
    case Wire::kMoney:
      out.Append(ParseMoney(text));
      return true;
    case Wire::kDate:
    case Wire::kTimestamp: {
      const auto instant = ParseInstant(text, form.wire);
      return instant &&
             (form.wire == Wire::kDate ? AppendDate(form, *instant, out) : AppendTimestamp(form, *instant, out));
    }
    case Wire::kTime:
      return AppendTime(ReadTimeOfDay(in), out);
    case Wire::kUuid: {
      std::array<char, 16> uuid;
      DecodeHex(in, uuid);
      out.Append(uuid);
      return true;
    }
    case Wire::kBytea: {
      if (in.Bytes(2) != "\\x") FailMalformed();
      std::string bytes(in.rest().size() / 2, '\0');
      DecodeHex(in, bytes);
      out.AppendBytes(bytes);
      return true;
    }
    case Wire::kText:
    case Wire::kJsonb:
    case Wire::kPrinted:
      out.AppendBytes(text);
      return true;
  }
  std::unreachable();
}

std::string ReadQuoted(WireReader& in) {
  std::string element;
  in.Bytes(1);
  while (true) {
    element +=
        in.Bytes(std::ranges::find_if(in.rest(), [](char c) { return c == '"' || c == '\\'; }) - in.rest().begin());
    if (in.Bytes(1) == "\"") return element;
    element += in.Bytes(1);
  }
}

bool AppendArray(const Form& form, std::string_view text, ColumnBuilder& out) {
  // Bounds other than 1 come first in brackets, and more dimensions nest.
  if (!text.starts_with('{') || text.starts_with("{{")) return false;
  WireReader in(text.substr(1));
  for (bool more = text != "{}"; more; more = in.Bytes(1) != "}") {
    if (in.rest().starts_with('"')) {
      if (!AppendScalar(form, ReadQuoted(in), out.elements())) return false;
      continue;
    }
    const auto* end = std::ranges::find_if(in.rest(), [&](char c) { return c == form.delimiter || c == '}'; });
    const std::string_view element = in.Bytes(end - in.rest().begin());
    if (element == "NULL") {
      out.elements().AppendNull();
    } else if (!AppendScalar(form, element, out.elements())) {
      return false;
    }
  }
  out.EndList();
  return true;
}

}  // namespace

bool AppendText(const Form& form, std::string_view text, ColumnBuilder& out) {
  return form.type.kind == Kind::kList ? AppendArray(form, text, out) : AppendScalar(form, text, out);
}

}  // namespace forebay::postgres
