#include "lake/patches.h"

#include <unordered_set>
#include <vector>

namespace forebay::lake {
namespace {

struct Member {
  std::string_view name;
  std::string_view whole;
};

std::vector<Member> Members(std::string_view object) {
  std::vector<Member> members;
  size_t begin = 1;
  size_t colon = 0;
  int depth = 0;
  bool quoted = false;
  for (size_t at = 1; at < object.size(); ++at) {
    const char c = object[at];
    if (quoted || c == '"') {
      if (c == '\\') ++at;
      quoted = quoted != (c == '"');
    } else if (depth > 0 || c == '{' || c == '[') {
      depth += static_cast<int>(c == '{' || c == '[') - static_cast<int>(c == '}' || c == ']');
    } else if (c == ':') {
      colon = at;
    } else if ((c == ',' || c == '}') && at > begin) {
      members.push_back({object.substr(begin, colon - begin), object.substr(begin, at - begin)});
      begin = at + 1;
    }
  }
  return members;
}

}  // namespace

std::string Patched(std::string_view object, std::string_view patch) {
  std::unordered_set<std::string_view> replaced;
  for (const Member& member : Members(patch)) replaced.insert(member.name);
  std::string merged = "{";
  for (const Member& member : Members(object)) {
    if (!replaced.contains(member.name)) merged.append(member.whole).push_back(',');
  }
  return merged.append(patch.substr(1));
}

}  // namespace forebay::lake
