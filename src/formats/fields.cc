#include "formats/fields.h"

#include "change/value_text.h"

namespace forebay::formats {
namespace {

constexpr size_t kFewFields = 8;
constexpr size_t kExcerptBytes = 60;

}  // namespace

const Value* FieldIndex::Find(std::string_view name) {
  if (next_ < fields_.size() && fields_[next_].name == name) return &fields_[next_++];
  if (fields_.size() <= kFewFields) {
    const auto found = std::ranges::find(fields_, name, &Value::name);
    return found == fields_.end() ? nullptr : &*found;
  }
  if (by_name_.empty()) {
    for (const Value& field : fields_) by_name_.push_back(&field);
    std::ranges::sort(by_name_, {}, &Value::name);
  }
  const auto found = std::ranges::lower_bound(by_name_, name, {}, &Value::name);
  return found != by_name_.end() && (*found)->name == name ? *found : nullptr;
}

std::string Excerpt(const Value& value) {
  std::string json;
  WriteJson(value, json);
  if (json.size() <= kExcerptBytes) return json;
  size_t size = kExcerptBytes;
  while (size > 0 && (json[size] & 0xc0) == 0x80) --size;
  return json.substr(0, size) + "...";
}

}  // namespace forebay::formats
