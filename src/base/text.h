#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace forebay {

template <typename Range, typename Projection = std::identity>
std::string Join(const Range& items, std::string_view separator, Projection text = {}) {
  std::string joined;
  std::string_view before;
  for (const auto& item : items) {
    joined.append(before).append(std::invoke(text, item));
    before = separator;
  }
  return joined;
}

inline std::string AsciiLower(std::string text) {
  for (char& c : text) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return text;
}

inline std::string_view Trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const size_t first = text.find_first_not_of(kSpace);
  return first == std::string_view::npos ? "" : text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

}  // namespace forebay
