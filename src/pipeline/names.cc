#include "pipeline/names.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace forebay::pipeline {
namespace {

constexpr size_t kLongestName = 40;  // A slot's name has room for this, with our prefix and suffix.

}  // namespace

void CheckName(const std::string& name, std::string_view what) {
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  if (name.empty() || name.size() > kLongestName || std::isalpha(static_cast<unsigned char>(name[0])) == 0 ||
      !std::ranges::all_of(name, allowed)) {
    // The name is not repeated: with the arguments swapped, it is a URL with a password.
    Fail(ErrorKind::kInvalid, "{} Begin it with a letter, and use up to {} letters, digits and underscores.", what,
         kLongestName);
  }
  if (AsciiLower(name) == "system" || AsciiLower(name) == "information_schema") {
    Fail(ErrorKind::kInvalid, "ClickHouse keeps the name {} for itself. Choose another.", name);
  }
}

TableName ParseTableName(const std::string& name) {
  const size_t dot = name.find('.');
  if (dot == std::string::npos)
    Fail(ErrorKind::kInvalid, "'{}' is not a table's name. Write it as DATABASE.TABLE.", name);
  return {name.substr(0, dot), name.substr(dot + 1)};
}

}  // namespace forebay::pipeline
