#include "clickhouse/client.h"

#include <utility>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"

namespace forebay::clickhouse {
namespace {

constexpr size_t kLongestMessage = 600;

std::string Quote(std::string_view text, char quote) {
  std::string quoted(1, quote);
  for (const char c : text) {
    if (c == quote || c == '\\') quoted.push_back('\\');
    quoted.push_back(c);
  }
  return quoted + quote;
}

}  // namespace

std::string QuoteName(std::string_view name) { return Quote(name, '`'); }

std::string QuoteText(std::string_view text) { return Quote(text, '\''); }

HttpClient Client::TakeConnection() {
  const std::scoped_lock lock(mutex_);
  if (idle_.empty()) return HttpClient(endpoint_);
  HttpClient connection = std::move(idle_.back());
  idle_.pop_back();
  return connection;
}

std::string Client::Send(const HttpRequest& request) {
  HttpClient connection = TakeConnection();
  HttpResponse response = connection.Send(request, stop_);
  const std::scoped_lock lock(mutex_);
  idle_.push_back(std::move(connection));
  if (!response.ok()) Fail(ErrorKind::kUnavailable, "ClickHouse: {}", Trim(response.body).substr(0, kLongestMessage));
  return std::move(response.body);
}

void Client::Execute(const std::string& sql) {
  // Wide tables have long definitions.
  Send({.parameters = {{"max_query_size", "100000000"},
                       {"max_ast_elements", "10000000"},
                       {"max_expanded_ast_elements", "10000000"}},
        .body = sql});
}

std::vector<int64_t> Client::SelectNumbers(const std::string& sql) {
  const std::string bytes = Send({.body = sql + " FORMAT RowBinary"});
  std::vector<int64_t> numbers(bytes.size() / sizeof(int64_t));
  bytes.copy(reinterpret_cast<char*>(numbers.data()), numbers.size() * sizeof(int64_t));
  return numbers;
}

std::vector<std::vector<std::string>> Client::SelectStrings(const std::string& sql) {
  return Json::parse(Send({.body = sql + " FORMAT JSONCompact"})).at("data");
}

void Client::Insert(const std::string& sql, std::string_view data) {
  // Stated even where they are ClickHouse's defaults, since a user's profile may differ.
  Send({.parameters = {{"query", sql},
                       {"async_insert", "0"},
                       {"insert_deduplicate", "0"},
                       {"input_format_null_as_default", "1"},
                       {"input_format_skip_unknown_fields", "1"},
                       {"max_partitions_per_insert_block", "0"},
                       {"optimize_on_insert", "0"}},
        .body = data});
}

}  // namespace forebay::clickhouse
