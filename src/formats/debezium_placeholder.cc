#include "formats/debezium_placeholder.h"

#include <array>

namespace forebay::formats {
namespace {

constexpr std::string_view kPlaceholder = "__debezium_unavailable_value";

// As it is, as bytes in base 64, and as an hstore in JSON.
constexpr auto kSpellings = std::to_array<std::string_view>({
    kPlaceholder,
    "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==",
    R"({"__debezium_unavailable_value":"__debezium_unavailable_value"})",
});

// The UUID of version 3 that is made from it.
constexpr std::string_view kUuidText = "b68a35a7-17ad-35b3-af2a-ae46edb4545a";
constexpr std::string_view kUuidBytes = "\xb6\x8a\x35\xa7\x17\xad\x35\xb3\xaf\x2a\xae\x46\xed\xb4\x54\x5a";

bool IsSpelled(const Value& value) {
  return (value.kind == Kind::kText || value.kind == Kind::kBinary) && std::ranges::contains(kSpellings, value.text());
}

bool IsItsUuid(const Value& value) {
  return (value.kind == Kind::kText && value.text() == kUuidText) ||
         (value.kind == Kind::kUuid && value.text() == kUuidBytes);
}

// Arrays of integers and of dates get one element for each of its bytes.
bool IsByte(const Value& element, char byte) {
  return (element.kind == Kind::kInt64 || element.kind == Kind::kDate) && element.integer == byte;
}

}  // namespace

bool IsPlaceholder(const Value& value) {
  if (value.has_fields()) return value.size == 1 && value.first->name == kPlaceholder;
  if (value.kind != Kind::kList) return IsSpelled(value);
  if (value.size == 1) return IsSpelled(*value.first) || IsItsUuid(*value.first);
  return std::ranges::equal(value.children(), kPlaceholder, IsByte);
}

}  // namespace forebay::formats
