#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <vector>

#include "change/value.h"
#include "formats/connect_types.h"

namespace forebay::formats::avro {

enum class Op : uint8_t {
  kNull,
  kBool,
  kInteger,
  kMillis,  // Becomes microseconds.
  kFloat,
  kDouble,
  kString,
  kBytes,
  kRecord,
  kEnum,
  kArray,
  kMap,
  kUnion,  // Of several types besides null.
  kDecimal,
  kBigDecimal,
  kUuidText,
  kDuration,
  kSemantic,  // Its one part reads the plain value.
};

// How to read one value. All uses of a named type share its `parts` and its declared type.
struct Step {
  Value blank;  // The value's name, declared type and kind.
  Op op = Op::kNull;
  bool empty = false;    // It takes no bytes.
  uint8_t branches = 0;  // If not zero, it is the only type besides null in a union of so many.
  int null_branch = -1;
  int size = -1;  // Of a fixed. Otherwise the bytes have their length before them.
  int scale = 0;
  // Fields, symbols, branches besides null, or the one step of an array's or a map's items.
  const std::vector<Step>* parts = nullptr;
  const SemanticType* semantic = nullptr;
};

// A writer's schema, compiled.
class Plan final {
 public:
  // `references` define named types, each after those that it needs. Throws kInvalid with a clause that says why.
  explicit Plan(const std::string& schema, std::span<const std::string> references = {});
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  [[nodiscard]] const Step& root() const { return root_; }
  // CRC-64-AVRO of the Parsing Canonical Form, if there are no references.
  [[nodiscard]] uint64_t fingerprint() const { return fingerprint_; }

 private:
  class Compiler;

  // What the steps point to.
  std::deque<Type> types_;
  std::deque<std::string> names_;
  std::deque<std::vector<Step>> parts_;
  std::deque<SemanticType> semantics_;
  Step root_;
  uint64_t fingerprint_ = 0;
};

}  // namespace forebay::formats::avro
