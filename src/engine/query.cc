#include "engine/query.h"

#include <utility>

#include "engine/query_error.h"
#include "engine/statement.h"

namespace forebay::engine {
namespace {

constexpr size_t kMaxStatementMiB = 16;
constexpr size_t kMaxRead = size_t{1} << 20U;

}  // namespace

Query::Query(Database& database, QueryOptions options, std::string text)
    : database_(database), lease_(database.Connect()), options_(std::move(options)), text_(std::move(text)) {
  if (text_.empty()) return;
  text_ += '\n';
  TryStartInsert();
}

void Query::Write(std::string_view bytes) {
  if (inserting_) {
    lease_.connection.Append(bytes);
    return;
  }
  text_ += bytes;
  if (text_.size() > kMaxStatementMiB << 20U && !TryStartInsert()) {
    Refuse(
        Code::kSyntaxError,
        std::format("The statement is longer than {} MiB. Send data with INSERT INTO … FORMAT ….", kMaxStatementMiB));
  }
}

void Query::ApplyOptions() {
  // Level 2 forbids writes and still lets a query have a SETTINGS clause.
  if (options_.read_only && options_.settings["readonly"] != "1") options_.settings["readonly"] = "2";
  if (!options_.database.empty()) lease_.connection.Use(options_.database);
  lease_.connection.Set(options_.settings);
  lease_.connection.Bind(std::move(options_.parameters));
}

bool Query::TryStartInsert() {
  const auto insert = ReadDataInsert(text_);
  if (!insert) return false;
  ApplyOptions();
  lease_.connection.StartInsert(insert->head, insert->format);
  lease_.connection.Append(insert->data);
  inserting_ = true;
  return true;
}

void Query::Start() {
  if (inserting_ || TryStartInsert()) {
    lease_.connection.FinishInsert();
    return;
  }
  const Statement statement = ReadStatement(text_);
  format_ = database_.FindFormat(statement.format);
  if (format_ == nullptr) format_ = database_.FindFormat(options_.default_format);
  streaming_ = statement.is_select && !options_.whole && format_ != nullptr && format_->concatenates();
  if (statement.is_select && !streaming_) {
    // ClickHouse's memory limit does not count a result that libchdb collects, and as text it grows several times over.
    options_.settings.try_emplace("max_result_bytes", std::to_string(database_.query_memory() / 16));
  }
  ApplyOptions();
  if (streaming_) {
    lease_.connection.StartStream(text_, options_.default_format);
  } else {
    unread_ = lease_.connection.Run(text_, options_.default_format);
  }
}

std::string_view Query::Read() {
  while (unread_.empty() && streaming_) unread_ = FetchWithoutRepeatedHeader();
  const std::string_view part = unread_.substr(0, kMaxRead);
  unread_.remove_prefix(part.size());
  return part;
}

std::string_view Query::FetchWithoutRepeatedHeader() {
  std::string_view document = lease_.connection.Fetch();
  streaming_ = !document.empty();
  if (!header_) {
    header_ = document.substr(0, format_->HeaderSize(document));
  } else if (document.starts_with(*header_)) {
    document.remove_prefix(header_->size());
  } else if (document.ends_with(*header_)) {  // That is where libchdb puts it in the document of the extremes.
    document.remove_suffix(header_->size());
  }
  return document;
}

}  // namespace forebay::engine
