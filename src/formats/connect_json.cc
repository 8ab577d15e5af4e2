#include "formats/connect_json.h"

#include <map>

#include "base/error.h"
#include "change/value_text.h"
#include "formats/connect_types.h"
#include "formats/conversion.h"
#include "formats/fields.h"
#include "formats/number_conversion.h"

namespace forebay::formats {
namespace {

constexpr size_t kMostPlanBytes = size_t{4} << 20;  // Of fingerprints. A plan takes a few times as much.

void AppendCounted(std::string_view text, std::string& out) {
  const auto size = static_cast<uint32_t>(text.size());
  out.append(reinterpret_cast<const char*>(&size), sizeof size).append(text);
}

// Two schemas with one fingerprint have the same plan.
void Fingerprint(const Value& schema, std::string& out) {
  for (const Value& part : schema.children()) {
    const bool nested = part.kind >= Kind::kList;
    if (!nested && part.kind != Kind::kText) continue;
    out.push_back(static_cast<char>(part.kind));
    AppendCounted(part.name, out);
    if (nested) {
      Fingerprint(part, out);
      out.push_back('\0');
    } else {
      AppendCounted(part.text(), out);
    }
  }
}

std::string Identity(const Type& type) {
  std::string identity = std::format("{} {} {}(", std::to_underlying(type.kind), type.precision, type.scale);
  for (const std::string& name : type.names) AppendCounted(name, identity);
  for (const Type& child : type.children) identity += Identity(child);
  return identity + ")";
}

SemanticType::Parameters ParametersOf(const Value& schema) {
  SemanticType::Parameters parameters;
  if (const Value& given = FieldOf(schema, "parameters"); given.has_fields()) {
    for (const Value& entry : given.children()) {
      if (entry.kind == Kind::kText) parameters.emplace(entry.name, entry.text());
    }
  }
  return parameters;
}

bool IsPair(const Value& entry) { return entry.kind == Kind::kList && entry.size == 2; }

// A map whose keys are not text is written as a list of pairs.
Value PairsAsMap(const Value& pairs, Arena& arena) {
  const std::span<Value> entries = arena.Values(pairs.size);
  for (size_t i = 0; i < entries.size(); ++i) {
    std::string key;
    WriteText(pairs.first[i].first[0], key);
    entries[i] = pairs.first[i].first[1].Named(arena.Keep(key));
  }
  return Value::Nested(Kind::kMap, entries);
}

}  // namespace

struct ConnectReader::Plan {
  Kind plain = Kind::kUnknown;
  std::optional<SemanticType> semantic;
  const Type* type = nullptr;
  std::string name;                                   // Of a struct's field.
  std::vector<Plan> children;                         // As a Type's.
  std::map<std::string, size_t, std::less<>> places;  // In `children`, by name.

  [[nodiscard]] Value Read(const Value& json, Arena& arena) const {
    Value value = json.null() ? json : ReadPlain(json, arena);
    if (semantic) value = semantic->Read(value, arena);
    value.type = type;
    return value;
  }

  [[nodiscard]] Value ReadPlain(const Value& json, Arena& arena) const {
    const auto read_element = [&](const Value& element) { return children.front().Read(element, arena); };
    switch (plain) {
      case Kind::kFloat32:
      case Kind::kFloat64:
        return ToNearestFloat(json, plain, arena).value_or(json);
      case Kind::kBinary:
        // With decimal.format=numeric, a decimal is a number.
        if (json.kind != Kind::kText && semantic) return Convert(json, semantic->type(), arena).value_or(json);
        return ParseBase64(json, arena).value_or(json);
      case Kind::kList:
        return json.kind == Kind::kList ? MapChildren(json, arena, read_element) : json;
      case Kind::kMap: {
        const bool pairs = json.kind == Kind::kList && std::ranges::all_of(json.children(), IsPair);
        if (!pairs && !json.has_fields()) return json;
        const Value map = pairs ? PairsAsMap(json, arena) : Value::Nested(Kind::kMap, json.children());
        return MapChildren(map, arena, read_element);
      }
      case Kind::kStruct:
        return json.has_fields() ? ReadFields(json, arena) : json;
      default:
        return json;
    }
  }

  [[nodiscard]] Value ReadFields(const Value& json, Arena& arena) const {
    return MapChildren(json, arena, [&](const Value& field) {
      const size_t place = &field - json.first;
      if (place < children.size() && children[place].name == field.name) return children[place].Read(field, arena);
      const auto found = places.find(field.name);
      return found == places.end() ? field : children[found->second].Read(field, arena);
    });
  }
};

ConnectMessage ConnectMessage::Of(const Value& message) {
  if (message.kind != Kind::kStruct || message.size != 2) return {.payload = message};
  const Value* schema = message.Find("schema");
  const Value* payload = message.Find("payload");
  if (schema == nullptr || payload == nullptr || !(schema->null() || schema->has_fields())) return {.payload = message};
  return {*schema, *payload};
}

ConnectMessage ConnectMessage::Field(std::string_view name) const {
  ConnectMessage field{.payload = FieldOf(payload, name)};
  for (const Value& candidate : ElementsOf(schema, "fields")) {
    if (TextOf(candidate, "field") == name) field.schema = candidate;
  }
  return field;
}

ConnectReader::ConnectReader() = default;
ConnectReader::~ConnectReader() = default;

Value ConnectReader::Read(const ConnectMessage& message, Arena& arena) {
  if (message.schema.null() || message.payload.null()) return message.payload;
  return PlanFor(message.schema).Read(message.payload, arena);
}

const ConnectReader::Plan& ConnectReader::PlanFor(const Value& schema) {
  fingerprint_.clear();
  Fingerprint(schema, fingerprint_);
  if (const auto found = plans_.find(fingerprint_); found != plans_.end()) return *found->second;
  if (plan_bytes_ > kMostPlanBytes) {
    plans_.clear();
    plan_bytes_ = 0;
  }
  plan_bytes_ += fingerprint_.size();
  Type unused;
  return *plans_.emplace(fingerprint_, std::make_unique<Plan>(Compile(schema, unused))).first->second;
}

ConnectReader::Plan ConnectReader::CompileChild(const Value& schema) {
  Type type;
  Plan plan = Compile(schema, type);
  plan.type = &types_.emplace(Identity(type), type).first->second;
  return plan;
}

ConnectReader::Plan ConnectReader::Compile(const Value& schema, Type& type) {
  Plan plan{.name = std::string(TextOf(schema, "field"))};
  const std::string_view plain = TextOf(schema, "type");
  if (plain == "struct") {
    type = {Kind::kStruct};
    for (const Value& field : ElementsOf(schema, "fields")) {
      Plan child = CompileChild(field);
      if (!plan.places.emplace(child.name, plan.children.size()).second) continue;
      type.names.push_back(child.name);
      type.children.push_back(*child.type);
      plan.children.push_back(std::move(child));
    }
  } else if (plain == "array" || plain == "map") {
    const Type& element =
        *plan.children.emplace_back(CompileChild(FieldOf(schema, plain == "map" ? "values" : "items"))).type;
    type = plain == "map" ? Type::MapOf(element) : Type::ListOf(element);
  } else if (const auto scalar = PlainConnectType(plain)) {
    type = *scalar;
  } else {
    Fail(ErrorKind::kDamaged, "Its schema is not one of Kafka Connect's: {} names no type that Connect has.",
         Excerpt(schema));
  }
  plan.plain = type.kind;
  plan.semantic = SemanticType::Find(TextOf(schema, "name"), plan.plain, ParametersOf(schema));
  if (plan.semantic) type = plan.semantic->type();
  return plan;
}

}  // namespace forebay::formats
