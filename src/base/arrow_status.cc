#include "base/arrow_status.h"

#include "base/error.h"

namespace forebay {

void FailWithStatus(const arrow::Status& status) {
  const bool outage = status.IsIOError() || status.IsOutOfMemory();
  throw Error(outage ? ErrorKind::kUnavailable : ErrorKind::kInternal, status.message());
}

}  // namespace forebay
