#pragma once

#include <optional>
#include <string_view>

// The little that must be known about a statement before libchdb sees it. Results point into the text given.
namespace forebay::engine {

struct DataInsert {
  std::string_view head;  // Up to the FORMAT or VALUES keyword.
  std::string_view format;
  std::string_view data;
};

// Recognizes an INSERT whose rows follow it. `text` may stop anywhere after the format's name.
std::optional<DataInsert> ReadDataInsert(std::string_view text);

struct Statement {
  bool is_select = false;
  std::string_view format;  // Only a guess, unless it names a format: ORDER BY format DESC looks the same.
};

// For any other statement. Refuses what libchdb, which is at heart a command-line client, would run with a surprising
// outcome.
Statement ReadStatement(std::string_view text);

}  // namespace forebay::engine
