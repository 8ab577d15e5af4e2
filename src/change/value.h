#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "change/schema.h"

namespace forebay {

// One value of a decoded message, whatever its format. It owns nothing: it points into the message, an Arena, or its
// decoder's schemas.
//
//   kind                                          content
//   kUnknown                                      none: it is NULL
//   kBool, kInt64, kDate, kTime, kTimestamp...    integer, in the kind's unit but of any size
//   kFloat64                                      real
//   kDecimal                                      text(): a number as JSON writes it, of any length
//   kText, kBinary, kUuid                         text(): the bytes, 16 of them for a UUID
//   kList, kMap, kStruct                          children(), which have names unless it is a list
//
// The narrower kinds of numbers appear only in `type`.
struct Value {
  std::string_view name;
  union {
    int64_t integer = 0;
    double real;
    const char* bytes;
    const Value* first;
  };
  // What the message's schema says, if it has one. It must stay valid and unchanged while the decoder lives.
  const Type* type = nullptr;
  uint32_t size = 0;
  Kind kind = Kind::kUnknown;

  static Value Integer(int64_t number, Kind kind = Kind::kInt64) { return {.integer = number, .kind = kind}; }
  static Value Real(double number) { return {.real = number, .kind = Kind::kFloat64}; }
  static Value Text(std::string_view text, Kind kind = Kind::kText) {
    return {.bytes = text.data(), .size = static_cast<uint32_t>(text.size()), .kind = kind};
  }
  static Value Nested(Kind kind, std::span<const Value> children) {
    return {.first = children.data(), .size = static_cast<uint32_t>(children.size()), .kind = kind};
  }

  [[nodiscard]] bool null() const { return kind == Kind::kUnknown; }
  [[nodiscard]] bool has_fields() const { return kind == Kind::kStruct || kind == Kind::kMap; }
  [[nodiscard]] std::string_view text() const { return {bytes, size}; }
  [[nodiscard]] std::span<const Value> children() const { return {first, size}; }
  [[nodiscard]] Value Named(std::string_view new_name) const {
    Value named = *this;
    named.name = new_name;
    return named;
  }
  // Null if there is no such field.
  [[nodiscard]] const Value* Find(std::string_view field) const {
    if (!has_fields()) return nullptr;
    const Value* found = std::ranges::find(first, first + size, field, &Value::name);
    return found == first + size ? nullptr : found;
  }
};

// The memory of one message's values.
class Arena final {
 public:
  // The caller sets every element.
  std::span<Value> Values(size_t count) { return {static_cast<Value*>(Take(count * sizeof(Value))), count}; }
  std::span<char> Chars(size_t count) { return {static_cast<char*>(Take((count + 7) & ~size_t{7})), count}; }
  std::span<const Value> Keep(std::span<const Value> values);
  std::string_view Keep(std::string_view text);
  // Frees all of it.
  void Clear();

 private:
  void* Take(size_t bytes) {
    if (bytes > free_.size()) [[unlikely]] {
      Grow(bytes);
    }
    void* taken = free_.data();
    free_ = free_.subspan(bytes);
    return taken;
  }
  void Grow(size_t bytes);

  std::vector<std::unique_ptr<char[]>> blocks_;
  std::span<char> free_;
};

}  // namespace forebay
