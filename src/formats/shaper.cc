#include "formats/shaper.h"

#include <string>

namespace forebay::formats {
namespace {

bool Leads(const Value& field, std::string_view path) {
  return path.size() > field.name.size() && path[field.name.size()] == '.' && path.starts_with(field.name);
}

std::string_view ColumnName(std::string_view path, Arena& arena) {
  if (!path.contains('.')) return path;
  const std::span<char> name = arena.Chars(path.size());
  std::ranges::replace_copy(path, name.begin(), '.', '_');
  return {name.data(), name.size()};
}

// Puts `replacement` at the path, or removes the field there if it is null. A path goes on into each element of a list.
Value Edited(const Value& value, std::string_view path, const Value* replacement, Arena& arena) {
  // The declared type would still show the field as it was.
  if (value.kind < Kind::kList) return value.null() ? Value().Named(value.name) : value;
  const std::span<Value> children = arena.Values(value.size);
  size_t count = 0;
  for (const Value& child : value.children()) {
    if (value.kind == Kind::kList) {
      children[count++] = Edited(child, path, replacement, arena);
    } else if (child.name != path) {
      children[count++] =
          Leads(child, path) ? Edited(child, path.substr(child.name.size() + 1), replacement, arena) : child;
    } else if (replacement != nullptr) {
      children[count++] = replacement->Named(child.name);
    }
  }
  return Value::Nested(value.kind, children.first(count)).Named(value.name);
}

Value Selected(const Value& row, const std::vector<std::string>& paths, Arena& arena) {
  const std::span<Value> fields = arena.Values(paths.size());
  size_t count = 0;
  for (const std::string& path : paths) {
    if (const Value* field = Locate(row, path)) fields[count++] = field->Named(ColumnName(path, arena));
  }
  return Value::Nested(Kind::kStruct, fields.first(count));
}

void AddLeaves(const Value& value, std::string_view name, Arena& arena, std::vector<Value>& out) {
  const auto add = [&](const Value& child) {
    const std::span<char> joined = arena.Chars(name.size() + 1 + child.name.size());
    *std::ranges::copy(name, joined.begin()).out = '_';
    std::ranges::copy(child.name, joined.last(child.name.size()).begin());
    AddLeaves(child, {joined.data(), joined.size()}, arena, out);
  };
  if (value.has_fields()) {
    std::ranges::for_each(value.children(), add);
  } else if (value.null() && value.type != nullptr && value.type->kind == Kind::kStruct) {
    for (size_t i = 0; i < value.type->names.size(); ++i)
      add({.name = value.type->names[i], .type = &value.type->children[i]});
  } else {
    out.push_back(value.Named(name));
  }
}

Value Flattened(const Value& row, std::string_view path, Arena& arena) {
  const std::string_view name = ColumnName(path, arena);
  const Value* nested = Locate(row, path);
  // Selecting it has given it its column's name already.
  if (nested == nullptr) nested = row.Find(path = name);
  if (nested == nullptr) return row;
  const Value rest = Edited(row, path, nullptr, arena);
  std::vector<Value> fields(rest.children().begin(), rest.children().end());
  if (!nested->null() || nested->type != nullptr) AddLeaves(*nested, name, arena, fields);
  return Value::Nested(Kind::kStruct, arena.Keep(fields));
}

std::span<const Value> Finished(const Shape& shape, Value row, Arena& arena) {
  if (!shape.select.empty()) row = Selected(row, shape.select, arena);
  if (!shape.explode.empty()) row = Flattened(row, shape.explode, arena);
  for (const std::string& path : shape.flatten) row = Flattened(row, path, arena);
  if (shape.rename.empty()) return row.children();
  const std::span<Value> fields = arena.Values(row.size);
  std::ranges::transform(row.children(), fields.begin(),
                         [&](const Value& field) { return field.Named(Renamed(shape, field.name)); });
  return fields;
}

}  // namespace

const Value* Locate(const Value& row, std::string_view path) {
  if (const Value* field = row.Find(path); field != nullptr || !row.has_fields()) return field;
  for (const Value& field : row.children()) {
    if (const Value* inner = Leads(field, path) ? Locate(field, path.substr(field.name.size() + 1)) : nullptr)
      return inner;
  }
  return nullptr;
}

void ShapeRow(const Shape& shape, const Value& row, Arena& arena,
              const std::function<void(std::span<const Value>)>& emit) {
  Value kept = row;
  for (const std::string& path : shape.drop) kept = Edited(kept, path, nullptr, arena);
  const Value* list = shape.explode.empty() ? nullptr : Locate(kept, shape.explode);
  if (list == nullptr || list->kind != Kind::kList) {
    const bool missing = list != nullptr && list->null();
    emit(Finished(shape, missing ? Edited(kept, shape.explode, nullptr, arena) : kept, arena));
    return;
  }
  if (list->size == 0) emit(Finished(shape, Edited(kept, shape.explode, nullptr, arena), arena));
  for (Arena scratch; const Value& element : list->children()) {
    scratch.Clear();
    emit(Finished(shape, Edited(kept, shape.explode, &element, scratch), scratch));
  }
}

std::string_view Renamed(const Shape& shape, std::string_view name) {
  const auto found = shape.rename.find(name);
  return found == shape.rename.end() ? name : std::string_view(found->second);
}

}  // namespace forebay::formats
