#include "formats/avro_reader.h"

#include <simdjson.h>

#include <climits>

#include "change/decimal.h"
#include "formats/avro_input.h"
#include "formats/conversion.h"
#include "formats/decoder.h"

namespace forebay::formats::avro {
namespace {

// Some values take no bytes, so a few bytes could claim millions of them.
constexpr size_t kFreeValues = 65'536;
constexpr size_t kValuesPerByte = 256;
constexpr int kInt64Digits = 19;

[[noreturn, gnu::cold]] void FailAtIndex(const Step& step, int64_t index, std::string_view choices, size_t count) {
  Fail(ErrorKind::kDamaged, "It has the index {} where its schema has {} {}{}{}.", index, count, choices,
       step.blank.name.empty() ? "" : ", in the field ", step.blank.name);
}

[[gnu::always_inline]] inline bool IsUtf8(std::string_view text) {
  const char* const bytes = text.data();
  const size_t size = text.size();
  uint64_t bits = 0;
  if (size >= 8) {
    bits = Load<uint64_t>(bytes + size - 8);
    size_t done = 0;
    for (; done + 16 <= size; done += 16) bits |= Load<uint64_t>(bytes + done) | Load<uint64_t>(bytes + done + 8);
    if (done + 8 < size) bits |= Load<uint64_t>(bytes + done);
  } else if (size >= 4) {
    bits = Load<uint32_t>(bytes) | Load<uint32_t>(bytes + size - 4);
  } else if (size > 0) {
    bits = static_cast<uint8_t>(bytes[0] | bytes[size / 2] | bytes[size - 1]);
  }
  return (bits & 0x8080808080808080) == 0 || simdjson::validate_utf8(bytes, size);
}

void SetBytes(Value& value, std::string_view bytes) {
  value.bytes = bytes.data();
  value.size = bytes.size();
}

void SetChildren(Value& value, std::span<const Value> children) {
  value.first = children.data();
  value.size = children.size();
}

Value NullOf(const Step& step) { return {.name = step.blank.name, .type = step.blank.type}; }

// What DecimalText gives, without the heap, if the number fits an int64.
std::optional<std::string_view> ShortDecimalText(std::string_view unscaled, int64_t scale, Arena& arena) {
  if (unscaled.empty() || scale < 0 || scale > kMaxDecimalDigits) return std::nullopt;
  int64_t number = static_cast<int8_t>(unscaled.front()) < 0 ? -1 : 0;
  for (const char byte : unscaled) {
    if (__builtin_mul_overflow(number, 256, &number)) return std::nullopt;
    number |= static_cast<uint8_t>(byte);
  }
  char* const end = std::to_address(arena.Chars(std::max<int64_t>(scale + 1, kInt64Digits) + 2).end());
  char* begin = end;
  uint64_t rest = number < 0 ? -static_cast<uint64_t>(number) : number;
  for (int64_t place = 0; rest > 0 || place <= scale; ++place, rest /= 10) {
    if (place == scale && scale > 0) *--begin = '.';
    *--begin = static_cast<char>('0' + (rest % 10));
  }
  if (number < 0) *--begin = '-';
  return std::string_view(begin, end);
}

// Input is passed and returned by value, which keeps it in registers.
class Reader final {
 public:
  Reader(Arena& arena, size_t bytes)
      : arena_(arena), most_values_(std::min(kFreeValues + (bytes * kValuesPerByte), kMaxValues)) {}

  [[gnu::always_inline]] void Read(const Step& step, Input& in, Value& out, int depth) {
    out = step.blank;
    if (step.branches != 0) {
      const int64_t index = in.Long();
      if (static_cast<uint64_t>(index) >= step.branches) FailAtIndex(step, index, "branches", step.branches);
      if (index == step.null_branch) {
        out.kind = Kind::kUnknown;
        return;
      }
    }
    switch (step.op) {
      case Op::kNull:
        return;
      case Op::kBool:
        out.integer = in.Raw<uint8_t>();
        if (out.integer > 1) FailAtIndex(step, out.integer, "truth values", 2);
        return;
      case Op::kInteger:
        out.integer = in.Long();
        return;
      case Op::kMillis:
        if (const int64_t millis = in.Long(); __builtin_mul_overflow(millis, 1000, &out.integer)) [[unlikely]] {
          out.integer = millis;
          out.kind = Kind::kInt64;
        }
        return;
      case Op::kFloat:
        out.real = in.Raw<float>();
        return;
      case Op::kDouble:
        out.real = in.Raw<double>();
        return;
      case Op::kString:
        SetBytes(out, in.Bytes());
        if (!IsUtf8(out.text())) out.kind = Kind::kBinary;
        return;
      case Op::kBytes:
        SetBytes(out, BytesOf(step, in));
        return;
      case Op::kRecord:
        in = ReadRecord(step, in, out, depth + 1);
        return;
      case Op::kArray:
      case Op::kMap:
        in = ReadBlocks(step, in, out, depth + 1);
        return;
      default:
        in = ReadOther(step, in, out, depth);
    }
  }

 private:
  [[gnu::always_inline]] static std::string_view BytesOf(const Step& step, Input& in) {
    return step.size < 0 ? in.Bytes() : in.Take(step.size);
  }

  [[gnu::noinline]] Input ReadRecord(const Step& step, Input in, Value& out, int depth) {
    CheckDepth(depth);
    const std::span<Value> values = Allocate(step.parts->size());
    SetChildren(out, values);
    for (Value* value = values.data(); const Step& field : *step.parts) Read(field, in, *value++, depth);
    return in;
  }

  [[gnu::noinline]] Input ReadBlocks(const Step& step, Input in, Value& out, int depth) {
    CheckDepth(depth);
    const Step& item = step.parts->front();
    const bool is_map = step.op == Op::kMap;
    std::span<Value> room;
    size_t size = 0;
    for (int64_t header = in.Long(); header != 0; header = in.Long()) {
      const uint64_t count = header < 0 ? -static_cast<uint64_t>(header) : header;
      const int64_t block_bytes = header < 0 ? in.Long() : 0;
      const size_t left = in.left();
      if (count > left && (is_map || !item.empty)) FailAsCutOff();
      Spend(count);
      if (size + count > room.size()) {
        const std::span<Value> larger = arena_.Values(std::max(size + count, 2 * size));
        std::ranges::copy(room.first(size), larger.begin());
        room = larger;
      }
      for (Value& value : room.subspan(size, count)) {
        const std::string_view key = is_map ? in.Bytes() : std::string_view();
        if (!IsUtf8(key)) Fail(ErrorKind::kDamaged, "It holds a map whose key is not UTF-8.");
        Read(item, in, value, depth);
        value.name = key;
      }
      size += count;
      if (header < 0 && std::cmp_not_equal(left - in.left(), block_bytes)) {
        Fail(ErrorKind::kDamaged, "It holds a block of {} bytes that claims to have {}.", left - in.left(),
             block_bytes);
      }
    }
    SetChildren(out, room.first(size));
    return in;
  }

  [[gnu::noinline]] Input ReadOne(const Step& step, Input in, Value& out, int depth) {
    Read(step, in, out, depth);
    return in;
  }

  [[gnu::noinline]] Input ReadOther(const Step& step, Input in, Value& out, int depth) {
    switch (step.op) {
      case Op::kUnion:
        return ReadUnion(step, in, out, depth + 1);
      case Op::kEnum: {
        const int64_t index = in.Long();
        const std::vector<Step>& symbols = *step.parts;
        if (static_cast<uint64_t>(index) >= symbols.size()) FailAtIndex(step, index, "symbols", symbols.size());
        SetBytes(out, symbols[index].blank.text());
        SpendOnText(out);
        break;
      }
      case Op::kDecimal:
        SetDecimal(BytesOf(step, in), step.scale, out);
        break;
      case Op::kBigDecimal:
        SetBigDecimal(in.Bytes(), out);
        break;
      case Op::kUuidText:
        SetBytes(out, in.Bytes());
        out.kind = IsUtf8(out.text()) ? Kind::kText : Kind::kBinary;
        if (out.kind == Kind::kText) out = Convert(out, *out.type, arena_).value_or(out);
        break;
      case Op::kDuration: {
        const std::span<Value> counts = Allocate(out.type->names.size());
        for (size_t i = 0; i < counts.size(); ++i) {
          counts[i] = Value::Integer(in.Raw<uint32_t>()).Named(out.type->names[i]);
          counts[i].type = &out.type->children[i];
        }
        SetChildren(out, counts);
        break;
      }
      case Op::kSemantic:
        in = ReadOne(step.parts->front(), in, out, depth);
        out.name = step.blank.name;
        out.type = step.blank.type;
        out = step.semantic->Read(out, arena_);
        if (out.kind == Kind::kDecimal) SpendOnText(out);
        break;
      default:
        std::unreachable();
    }
    return in;
  }

  Input ReadUnion(const Step& step, Input in, Value& out, int depth) {
    CheckDepth(depth);
    const std::vector<Step>& branches = *step.parts;
    const bool has_null = step.null_branch >= 0;
    const size_t count = branches.size() + (has_null ? 1 : 0);
    int64_t index = in.Long();
    if (static_cast<uint64_t>(index) >= count) FailAtIndex(step, index, "branches", count);
    if (index == step.null_branch) {
      out.kind = Kind::kUnknown;
      return in;
    }
    if (has_null && index > step.null_branch) --index;
    const std::span<Value> values = Allocate(branches.size());
    std::ranges::transform(branches, values.begin(), NullOf);
    SetChildren(out, values);
    return ReadOne(branches[index], in, values[index], depth);
  }

  void SetDecimal(std::string_view unscaled, int64_t scale, Value& out) {
    const auto text = ShortDecimalText(unscaled, scale, arena_);
    SetBytes(out, text ? *text : arena_.Keep(DecimalText(unscaled, std::clamp<int64_t>(scale, INT_MIN, INT_MAX))));
    out.kind = Kind::kDecimal;
    SpendOnText(out);
  }

  // Its bytes are themselves Avro: the unscaled number as bytes, and the scale as an int.
  void SetBigDecimal(std::string_view bytes, Value& out) {
    Input in(bytes);
    const std::string_view unscaled = in.Bytes();
    const int64_t scale = in.Long();
    if (in.left() != 0) Fail(ErrorKind::kDamaged, "It holds a big-decimal with bytes after its scale.");
    SetDecimal(unscaled, scale, out);
  }

  std::span<Value> Allocate(size_t count) {
    Spend(count);
    return arena_.Values(count);
  }

  // For text that is not in the message.
  void SpendOnText(const Value& value) { Spend(value.size / sizeof(Value)); }

  void Spend(uint64_t count) {
    values_ += count;
    if (values_ > most_values_) [[unlikely]] {
      Fail(ErrorKind::kDamaged, "It holds more than {} values, the limit for its size.", size_t{most_values_});
    }
  }

  static void CheckDepth(int depth) {
    if (depth > kMaxDepth) Fail(ErrorKind::kDamaged, "It is nested more than {} levels deep.", kMaxDepth);
  }

  Arena& arena_;
  uint64_t most_values_;
  uint64_t values_ = 0;
};

}  // namespace

Value ReadDatum(const Plan& plan, std::string_view body, Arena& arena) {
  Input in(body);
  Value value;
  Reader(arena, body.size()).Read(plan.root(), in, value, 0);
  if (in.left() != 0) {
    Fail(ErrorKind::kDamaged, "It goes on for {} byte{} after its schema ends, so it was written with another schema.",
         in.left(), in.left() == 1 ? "" : "s");
  }
  return value;
}

}  // namespace forebay::formats::avro
