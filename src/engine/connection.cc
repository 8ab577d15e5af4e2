#include "engine/connection.h"

#include <iomanip>
#include <sstream>

#include "base/error.h"
#include "engine/query_error.h"

namespace forebay::engine {
namespace {

void Check(const char* error) {
  if (error != nullptr) FailQuery(error);
}

}  // namespace

Connection::Connection(std::vector<std::string> arguments) {
  std::vector<char*> pointers;
  pointers.reserve(arguments.size());
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  session_.reset(chdb_.connect(static_cast<int>(pointers.size()), pointers.data()));
  if (!session_) Fail(ErrorKind::kDamaged, "ClickHouse did not open a session. The server's log says why.");
}

Connection::~Connection() {
  if (stream_) chdb_.stream_cancel_query(*session_, stream_.get());
}

void Connection::Use(std::string_view database) {
  std::ostringstream statement;
  statement << "USE " << std::quoted(database, '`');
  Run(statement.view(), "Null");
}

void Connection::Set(const NamedValues& settings) {
  if (settings.empty()) return;
  std::ostringstream statement;
  std::string_view before = "SET ";
  for (const auto& [name, value] : settings) {
    statement << std::exchange(before, ", ") << std::quoted(name, '`') << " = " << std::quoted(value, '\'');
  }
  Run(statement.view(), "Null");
}

std::string_view Connection::Run(std::string_view statement, std::string_view format) {
  return Take(Start(chdb_.query, statement, format));
}

void Connection::StartStream(std::string_view statement, std::string_view format) {
  Owned<Chdb::Result> stream(Start(chdb_.stream_query, statement, format), chdb_.destroy_query_result);
  Check(chdb_.result_error(stream.get()));
  stream_ = std::move(stream);
}

std::string_view Connection::Fetch() { return Take(chdb_.stream_fetch_result(*session_, stream_.get())); }

void Connection::StartInsert(std::string_view head, std::string_view format) {
  insert_.reset(Start(chdb_.stream_insert, head, format));
  Check(chdb_.stream_insert_error(insert_.get()));
}

void Connection::Append(std::string_view data) {
  // Appending fails once the parser has stopped: on an error, which finishing throws, or at its format's end mark.
  if (insert_ && !data.empty() && chdb_.stream_append(insert_.get(), data.data(), data.size()) != 0) FinishInsert();
}

void Connection::FinishInsert() {
  if (const auto insert = std::move(insert_)) Take(chdb_.stream_done(insert.get()));
}

template <typename Handle>
Handle* Connection::Start(Chdb::Start<Handle> start, std::string_view statement, std::string_view format) {
  std::vector<const char*> names;
  std::vector<const char*> values;
  std::vector<size_t> name_sizes;
  std::vector<size_t> value_sizes;
  for (const auto& [name, value] : parameters_) {
    names.push_back(name.data());
    name_sizes.push_back(name.size());
    values.push_back(value.data());
    value_sizes.push_back(value.size());
  }
  return start(*session_, statement.data(), statement.size(), format.data(), format.size(), names.data(),
               name_sizes.data(), values.data(), value_sizes.data(), names.size());
}

std::string_view Connection::Take(Chdb::Result* result) {
  result_.reset(result);
  Check(chdb_.result_error(result));
  summary_.read_rows += chdb_.result_storage_rows_read(result);
  summary_.read_bytes += chdb_.result_storage_bytes_read(result);
  summary_.written_rows += chdb_.result_rows_written(result);
  summary_.written_bytes += chdb_.result_bytes_written(result);
  summary_.result_rows += chdb_.result_rows_read(result);
  summary_.result_bytes += chdb_.result_bytes_read(result);
  return {chdb_.result_buffer(result), chdb_.result_length(result)};
}

}  // namespace forebay::engine
