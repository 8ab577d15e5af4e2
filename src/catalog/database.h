#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

namespace forebay::catalog {

struct Blob {
  std::string_view bytes;
};

class Parameter final {
 public:
  // NOLINTBEGIN(google-explicit-constructor): parameters are written as a plain list of values.
  template <typename T>
    requires std::is_integral_v<T> || std::is_enum_v<T>
  Parameter(T number) : value_(static_cast<int64_t>(number)) {}
  Parameter(const std::string& text) : value_(std::string_view(text)) {}
  Parameter(Blob blob) : value_(blob) {}
  // NOLINTEND(google-explicit-constructor)

  [[nodiscard]] const auto& value() const { return value_; }

 private:
  std::variant<int64_t, std::string_view, Blob> value_;
};

// One row of a result, read from left to right.
class Row final {
 public:
  using Value = std::variant<int64_t, std::string>;

  explicit Row(std::vector<Value> values) : values_(std::move(values)) {}

  template <typename T = int64_t>
  T Number() {
    return static_cast<T>(std::get<int64_t>(values_.at(next_++)));
  }
  std::string Text() { return std::get<std::string>(std::move(values_.at(next_++))); }

 private:
  std::vector<Value> values_;
  size_t next_ = 0;
};

// A connection to the SQL database under the catalog. Not thread-safe.
class Database {
 public:
  virtual ~Database() = default;

  // Parameters are written $1, $2, … and `sql` must outlive the connection. No value is ever NULL.
  virtual std::vector<Row> Run(std::string_view sql, std::initializer_list<Parameter> parameters) = 0;
  // Ends the open transaction, if there is one.
  virtual void Rollback() noexcept = 0;
};

// A committed transaction survives a loss of power.
std::unique_ptr<Database> OpenSqlite(const std::filesystem::path& path);

}  // namespace forebay::catalog
