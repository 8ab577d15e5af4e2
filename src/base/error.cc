#include "base/error.h"

#include <cerrno>
#include <string_view>
#include <system_error>

namespace forebay {

Error AsError(const std::exception& exception) {
  const auto* error = dynamic_cast<const Error*>(&exception);
  return error != nullptr ? *error : Error(ErrorKind::kUnavailable, exception.what());
}

void FailWithErrno(const std::string& action) {
  const int code = errno;
  Fail(ErrorKind::kUnavailable, "{}: {}", action, std::generic_category().message(code));
}

void FailInvariant(std::source_location where) {
  const std::string_view path = where.file_name();
  Fail(ErrorKind::kInternal, "An internal check failed at {}:{}. Please report this.", path.substr(path.rfind('/') + 1),
       where.line());
}

}  // namespace forebay
