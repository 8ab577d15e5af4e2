#include "formats/avro_plan.h"

#include <map>
#include <set>

#include "base/error.h"
#include "base/json.h"
#include "formats/avro_scalars.h"
#include "formats/decoder.h"

namespace forebay::formats::avro {
namespace {

// A declared type spells out every use of a named type, so a short schema can stand for a huge one.
constexpr size_t kMostPlanMebibytes = 16;
constexpr size_t kLongestName = 1024;

template <typename... Args>
[[noreturn]] void Refuse(std::format_string<Args...> format, Args&&... args) {
  Fail(ErrorKind::kInvalid, format, std::forward<Args>(args)...);
}

uint64_t Fingerprint(std::string_view text) {
  constexpr uint64_t kPolynomial = 0xC15D213AA4D7A795;
  uint64_t sum = kPolynomial;
  for (const char c : text) {
    sum ^= static_cast<uint8_t>(c);
    for (int bit = 0; bit < 8; ++bit) sum = (sum >> 1) ^ ((sum & 1) * kPolynomial);
  }
  return sum;
}

const Json& Attribute(const Json& schema, std::string_view name, std::string_view owner) {
  const auto found = schema.find(name);
  if (found == schema.end()) Refuse("{} has no \"{}\"", owner, name);
  return *found;
}

const Json& ListAttribute(const Json& schema, std::string_view name, std::string_view owner) {
  const Json& list = Attribute(schema, name, owner);
  if (!list.is_array()) Refuse("the \"{}\" of {} are not a list", name, owner);
  return list;
}

// Any characters will do, as they do for many writers.
std::string_view CheckedName(std::string_view name, std::string_view owner) {
  if (name.empty()) Refuse("{} has no name", owner);
  if (name.size() > kLongestName) Refuse("{} has a name of more than {} bytes", owner, kLongestName);
  return name;
}

std::string FullName(std::string_view name, std::string_view space) {
  if (name.starts_with('.')) return std::string(name.substr(1));
  return name.contains('.') || space.empty() ? std::string(name) : std::format("{}.{}", space, name);
}

std::string_view ShortName(std::string_view full) { return full.substr(full.rfind('.') + 1); }
std::string_view SpaceOf(std::string_view full) { return full.contains('.') ? full.substr(0, full.rfind('.')) : ""; }

}  // namespace

class Plan::Compiler final {
 public:
  explicit Compiler(Plan& plan) : plan_(plan) {}

  Step CompileText(const std::string& text) {
    const Json schema = Json::parse(text, nullptr, /*allow_exceptions=*/false, /*ignore_comments=*/true);
    if (schema.is_discarded()) Refuse("it is not JSON");
    canonical_.clear();
    return Compile(schema, "", 0).step;
  }

  [[nodiscard]] const std::string& canonical() const { return canonical_; }

 private:
  struct Compiled {
    Step step;
    std::string label;  // The full name, or the kind of a type that has none. Empty for a union.
  };

  Compiled Compile(const Json& schema, std::string_view space, int depth) {
    // A union that may be NULL adds a level to the schema, but none to the value.
    if (depth > 2 * kMaxDepth) RefuseDepth();
    if (schema.is_array()) return {Union(schema, space, depth + 1), ""};
    if (schema.is_string()) return Named(schema.get_ref<const std::string&>(), schema, space);
    const Json& type = Attribute(schema, "type", "a type");
    if (!type.is_string()) return Compile(type, space, depth + 1);
    const auto& kind = type.get_ref<const std::string&>();
    if (kind == "array" || kind == "map") return {Collection(kind, schema, space, depth + 1), kind};
    if (kind != "record" && kind != "error" && kind != "enum" && kind != "fixed") return Named(kind, schema, space);

    const std::string_view own_space = schema.contains("namespace") ? TextAttribute(schema, "namespace") : space;
    const std::string name = FullName(CheckedName(TextAttribute(schema, "name"), "a " + kind), own_space);
    CheckedName(name, "a " + kind);
    canonical_ += std::format(R"({{"name":"{}","type":"{}",)", name, kind);
    const Step step = kind == "enum"    ? Enum(name, schema)
                      : kind == "fixed" ? Fixed(name, schema)
                                        : Record(name, schema, depth + 1);
    canonical_ += '}';
    named_[name] = step;
    return {step, name};
  }

  Compiled Named(const std::string& name, const Json& schema, std::string_view space) {
    if (const auto plain = PrimitiveOf(name, Json())) {
      canonical_ += std::format("\"{}\"", name);
      // Connect's meaning goes before a logical type, so that a change reads the same in Avro as in JSON.
      const auto semantic = SemanticOf(plain->type.kind, schema);
      return {semantic ? StepOf(*semantic, StepOf(*plain)) : StepOf(*PrimitiveOf(name, schema)), name};
    }
    auto found = named_.find(FullName(CheckedName(name, "a type"), space));
    if (found == named_.end()) found = named_.find(name);
    if (found == named_.end()) Refuse("the type {} is not defined", name);
    Spend(found->first.size());
    canonical_ += std::format("\"{}\"", found->first);
    return {found->second, found->first};
  }

  Step Fixed(const std::string& name, const Json& schema) {
    const std::optional<int> size = CountAttribute(schema, "size");
    if (!size) Refuse("{} has no valid \"size\"", name);
    canonical_ += std::format("\"size\":{}", *size);
    Step step = StepOf(FixedOf(*size, schema));
    step.size = *size;
    step.empty = *size == 0;
    return step;
  }

  Step Enum(const std::string& name, const Json& schema) {
    std::vector<Step>& symbols = plan_.parts_.emplace_back();
    canonical_ += "\"symbols\":[";
    for (const Json& symbol : ListAttribute(schema, "symbols", name)) {
      const std::string_view text = Keep(CheckedName(symbol.is_string() ? symbol.get<std::string>() : "", "a symbol"));
      canonical_ += std::format("{}\"{}\"", symbols.empty() ? "" : ",", text);
      symbols.push_back({.blank = Value::Text(text)});
    }
    canonical_ += ']';
    return StepOf(Op::kEnum, {Kind::kText}, &symbols);
  }

  Step Record(const std::string& name, const Json& schema, int depth) {
    std::vector<Step>& fields = plan_.parts_.emplace_back();
    // Until the record is whole, its name stands for the same fields under a declared type that ends.
    Step recurring = StepOf(Op::kRecord, {Kind::kText}, &fields);
    recurring.blank.kind = Kind::kStruct;
    named_[name] = recurring;

    std::set<std::string_view> seen;
    canonical_ += "\"fields\":[";
    for (const Json& field : ListAttribute(schema, "fields", name)) {
      const std::string_view field_name = Keep(CheckedName(TextAttribute(field, "name"), "a field"));
      if (!seen.insert(field_name).second) Refuse("{} has the field {} twice", name, field_name);
      canonical_ += std::format(R"({}{{"name":"{}","type":)", fields.empty() ? "" : ",", field_name);
      fields.push_back(Compile(Attribute(field, "type", field_name), SpaceOf(name), depth).step);
      fields.back().blank.name = field_name;
      canonical_ += '}';
    }
    canonical_ += ']';
    Step step = StepOf(Op::kRecord, StructOf(fields), &fields);
    step.empty = std::ranges::all_of(fields, &Step::empty);
    const auto semantic = SemanticOf(Kind::kStruct, schema);
    return semantic ? StepOf(*semantic, step) : step;
  }

  Step Collection(const std::string& kind, const Json& schema, std::string_view space, int depth) {
    const bool is_map = kind == "map";
    const std::string_view attribute = is_map ? "values" : "items";
    canonical_ += std::format(R"({{"type":"{}","{}":)", kind, attribute);
    const Step item = Compile(Attribute(schema, attribute, is_map ? "a map" : "an array"), space, depth).step;
    canonical_ += '}';
    return StepOf(is_map ? Op::kMap : Op::kArray,
                  {.kind = is_map ? Kind::kMap : Kind::kList, .children = {Copy(*item.blank.type)}},
                  &plan_.parts_.emplace_back(1, item));
  }

  Step Union(const Json& schema, std::string_view space, int depth) {
    std::vector<Compiled> branches;
    int null_branch = -1;
    canonical_ += '[';
    for (const Json& option : schema) {
      if (&option != &schema.front()) canonical_ += ',';
      Compiled branch = Compile(option, space, depth);
      if (branch.label.empty()) Refuse("a union holds another union");
      if (branch.step.op != Op::kNull) {
        branches.push_back(std::move(branch));
      } else if (std::exchange(null_branch, static_cast<int>(branches.size())) >= 0) {
        Refuse("a union holds null twice");
      }
    }
    canonical_ += ']';
    Step step;
    if (branches.size() == 1) {
      step = branches.front().step;
      step.branches = schema.size();
      step.empty = false;
    } else {
      const std::vector<Step>& parts = NameBranches(branches);
      step = StepOf(Op::kUnion, parts.empty() ? Type{Kind::kUnknown} : StructOf(parts), &parts);
    }
    step.null_branch = null_branch;
    return step;
  }

  // A namespace is used only to tell branches apart. A name with a dot would not do for a tuple's element.
  const std::vector<Step>& NameBranches(const std::vector<Compiled>& branches) {
    std::map<std::string_view, int> uses;
    for (const Compiled& branch : branches) ++uses[ShortName(branch.label)];
    std::vector<Step>& parts = plan_.parts_.emplace_back();
    std::set<std::string> taken;
    for (const Compiled& branch : branches) {
      const std::string_view brief = ShortName(branch.label);
      std::string name(uses[brief] == 1 ? brief : branch.label);
      std::ranges::replace(name, '.', '_');
      while (!taken.insert(name).second) name += std::format("_{}", parts.size());
      parts.emplace_back(branch.step).blank.name = Keep(name);
    }
    return parts;
  }

  Type StructOf(const std::vector<Step>& fields) {
    Type type{Kind::kStruct};
    for (const Step& field : fields) {
      type.children.push_back(Copy(*field.blank.type));
      type.names.emplace_back(field.blank.name);
    }
    return type;
  }

  Step StepOf(Scalar scalar) {
    Step step = StepOf(scalar.op, std::move(scalar.type), nullptr);
    step.scale = scalar.scale;
    step.empty = scalar.op == Op::kNull;
    return step;
  }

  Step StepOf(const SemanticType& semantic, const Step& plain) {
    Step step = StepOf(Op::kSemantic, semantic.type(), &plan_.parts_.emplace_back(1, plain));
    step.semantic = &plan_.semantics_.emplace_back(semantic);
    step.empty = plain.empty;
    return step;
  }

  Step StepOf(Op op, Type type, const std::vector<Step>* parts) {
    Spend(sizeof(Step) + sizeof(Type));
    const Type& kept = plan_.types_.emplace_back(std::move(type));
    Kind kind = kept.kind;
    if (kind >= Kind::kInt8 && kind <= Kind::kInt32) kind = Kind::kInt64;
    if (kind == Kind::kFloat32) kind = Kind::kFloat64;
    return {.blank = {.type = &kept, .kind = kind}, .op = op, .parts = parts};
  }

  std::string_view Keep(std::string_view name) {
    Spend(sizeof(Step) + name.size());
    return plan_.names_.emplace_back(name);
  }

  Type Copy(const Type& type) {
    SpendOn(type, 1);
    return type;
  }

  void SpendOn(const Type& type, int depth) {
    if (depth > kMaxDepth) RefuseDepth();
    Spend(sizeof(Type));
    for (const std::string& name : type.names) Spend(sizeof(std::string) + name.size());
    for (const Type& child : type.children) SpendOn(child, depth + 1);
  }

  void Spend(size_t bytes) {
    spent_ += bytes;
    if (spent_ > kMostPlanMebibytes << 20) Refuse("its types, spelled out, take more than {} MiB", kMostPlanMebibytes);
  }

  [[noreturn]] static void RefuseDepth() { Refuse("it is nested more than {} levels deep", kMaxDepth); }

  Plan& plan_;
  std::map<std::string, Step> named_;
  std::string canonical_;
  size_t spent_ = 0;
};

Plan::Plan(const std::string& schema, std::span<const std::string> references) {
  Compiler compiler(*this);
  for (const std::string& reference : references) compiler.CompileText(reference);
  root_ = compiler.CompileText(schema);
  fingerprint_ = Fingerprint(compiler.canonical());
}

}  // namespace forebay::formats::avro
