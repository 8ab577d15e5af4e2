#include "change/value_text.h"

#include <arrow/util/base64.h>

#include <chrono>
#include <cmath>
#include <format>

namespace forebay {
namespace {

constexpr int64_t kMostDays = 11'000'000;  // The calendar of the standard library ends a little later.

void WriteQuoted(std::string_view text, std::string& out) {
  out.push_back('"');
  for (const char c : text) {
    if (c == '"' || c == '\\') {
      out.append({'\\', c});
    } else if (static_cast<unsigned char>(c) < ' ') {
      out += std::format("\\u{:04x}", static_cast<int>(c));
    } else {
      out.push_back(c);
    }
  }
  out.push_back('"');
}

// One that the calendar cannot name is written as its count.
template <typename Unit>
std::string TimeText(int64_t count) {
  const std::chrono::duration<double, std::chrono::days::period> days = Unit(count);
  if (std::abs(days.count()) > kMostDays) return std::to_string(count);
  return std::format("{}", std::chrono::sys_time<Unit>(Unit(count)));
}

std::string UuidText(std::string_view bytes) {
  std::string text;
  for (size_t i = 0; i < bytes.size(); ++i) {
    if (i == 4 || i == 6 || i == 8 || i == 10) text.push_back('-');
    text += std::format("{:02x}", static_cast<uint8_t>(bytes[i]));
  }
  return text;
}

}  // namespace

void WriteText(const Value& value, std::string& out) {
  switch (value.kind) {
    case Kind::kBool:
      out += value.integer != 0 ? "true" : "false";
      break;
    case Kind::kInt64:
      out += std::to_string(value.integer);
      break;
    case Kind::kFloat64:
      out += std::format("{}", value.real);
      break;
    case Kind::kDate:
      out += TimeText<std::chrono::days>(value.integer);
      break;
    case Kind::kTime:
      out += std::format("{:%T}", std::chrono::microseconds(value.integer));
      break;
    case Kind::kTimestamp:
    case Kind::kTimestampTz:
      out += TimeText<std::chrono::microseconds>(value.integer);
      break;
    case Kind::kTimestampNs:
      out += TimeText<std::chrono::nanoseconds>(value.integer);
      break;
    case Kind::kUuid:
      out += UuidText(value.text());
      break;
    case Kind::kDecimal:
    case Kind::kText:
    case Kind::kBinary:
      out += value.text();
      break;
    default:
      WriteJson(value, out);
  }
}

void WriteJson(const Value& value, std::string& out) {
  if (value.null()) {
    out += "null";
  } else if (value.kind >= Kind::kList) {
    out.push_back(value.has_fields() ? '{' : '[');
    for (const Value& child : value.children()) {
      if (&child != value.first) out.push_back(',');
      if (value.has_fields()) {
        WriteQuoted(child.name, out);
        out.push_back(':');
      }
      WriteJson(child, out);
    }
    out.push_back(value.has_fields() ? '}' : ']');
  } else if (value.kind == Kind::kBinary) {
    WriteQuoted(arrow::util::base64_encode(value.text()), out);
  } else if (value.kind <= Kind::kDecimal && (value.kind != Kind::kFloat64 || std::isfinite(value.real))) {
    WriteText(value, out);
  } else {
    std::string text;
    WriteText(value, text);
    WriteQuoted(text, out);
  }
}

}  // namespace forebay
