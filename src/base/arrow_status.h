#pragma once

#include <arrow/result.h>
#include <arrow/status.h>

#include <utility>

namespace forebay {

[[noreturn]] void FailWithStatus(const arrow::Status& status);

inline void Check(const arrow::Status& status) {
  if (!status.ok()) [[unlikely]] {
    FailWithStatus(status);
  }
}

template <typename T>
T Unwrap(arrow::Result<T> result) {
  Check(result.status());
  return std::move(result).ValueUnsafe();
}

}  // namespace forebay
