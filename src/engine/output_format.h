#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace forebay::engine {

// One of ClickHouse's output formats, and how documents in it can be joined into one.
class OutputFormat final {
 public:
  OutputFormat(std::string name, std::string content_type);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::string& content_type() const { return content_type_; }

  // Whether a document followed by others without their headers is again a document.
  [[nodiscard]] bool concatenates() const { return concatenates_; }
  // How many bytes of column names and types a document starts with. Only for a format that concatenates.
  [[nodiscard]] size_t HeaderSize(std::string_view document) const;

 private:
  std::string name_;
  std::string content_type_;
  std::string family_;  // The name without WithNames or WithNamesAndTypes.
  int header_rows_ = 0;
  bool concatenates_ = false;
};

}  // namespace forebay::engine
