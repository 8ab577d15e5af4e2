#include "pipeline/mirror_board.h"

#include <sys/eventfd.h>

#include "base/error.h"

namespace forebay::pipeline {

MirrorBoard::MirrorBoard() : doorbell_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (doorbell_.get() < 0) FailWithErrno("Cannot make an event descriptor");
}

MirrorStatus MirrorBoard::Status() const {
  const std::scoped_lock lock(mutex_);
  return status_;
}

uint64_t MirrorBoard::RequestBarrier() {
  const std::scoped_lock lock(mutex_);
  barrier_requested_.Raise();
  Ring();
  return barrier_requested_.count();
}

void MirrorBoard::Ring() const { eventfd_write(doorbell_.get(), 1); }

void MirrorBoard::ClearDoorbell() const {
  eventfd_t rings = 0;
  eventfd_read(doorbell_.get(), &rings);
}

}  // namespace forebay::pipeline
