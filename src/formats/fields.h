#pragma once

#include <string>
#include <string_view>

#include "change/value.h"

// What envelopes do with the fields of a message.
namespace forebay::formats {

inline const Value kNull{};
inline const Value kNoFields = Value::Nested(Kind::kStruct, {});

// NULL if there is no such field.
inline const Value& FieldOf(const Value& value, std::string_view name) {
  const Value* found = value.Find(name);
  return found == nullptr ? kNull : *found;
}

// Empty unless the field is text.
inline std::string_view TextOf(const Value& value, std::string_view name) {
  const Value& field = FieldOf(value, name);
  return field.kind == Kind::kText ? field.text() : "";
}

// None unless the field is a list.
inline std::span<const Value> ElementsOf(const Value& value, std::string_view name) {
  const Value& field = FieldOf(value, name);
  return field.kind == Kind::kList ? field.children() : std::span<const Value>();
}

// `value` must be nested.
template <typename Function>
Value MapChildren(const Value& value, Arena& arena, Function function) {
  const std::span<Value> children = arena.Values(value.size);
  for (size_t i = 0; i < children.size(); ++i) children[i] = function(value.first[i]).Named(value.first[i].name);
  Value mapped = value;
  mapped.first = children.data();
  return mapped;
}

template <typename Predicate>
Value WithoutFields(const Value& row, Arena& arena, Predicate unwanted) {
  const std::span<Value> room = arena.Values(row.size);
  return Value::Nested(Kind::kStruct,
                       {room.begin(), std::ranges::remove_copy_if(row.children(), room.begin(), unwanted).out});
}

// Finds fields by name, at once if they are asked for in their order, and never by a search through all of them.
class FieldIndex final {
 public:
  // It has no fields if the value has none.
  explicit FieldIndex(const Value& value) : fields_(value.has_fields() ? value.children() : std::span<const Value>()) {}

  // Null if there is no such field.
  const Value* Find(std::string_view name);

 private:
  std::span<const Value> fields_;
  size_t next_ = 0;
  std::vector<const Value*> by_name_;
};

// The start of a value as JSON, for an error's text.
std::string Excerpt(const Value& value);

}  // namespace forebay::formats
