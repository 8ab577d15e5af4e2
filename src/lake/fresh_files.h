#pragma once

#include <list>
#include <mutex>
#include <string>

#include "base/waiting.h"
#include "change/batch.h"

namespace forebay::lake {

// The rows of files that were just written, which spares their first reader the decoding. Thread-safe.
class FreshFiles final {
 public:
  // Passed over if it would then hold more than `most_bytes`.
  void Offer(const std::string& file, const Batch& rows, size_t most_bytes);
  // Null if they are not held.
  Batch Take(const std::string& file);

 private:
  struct Entry {
    std::string file;
    Batch rows;
    size_t bytes;
    Clock::time_point offered;
  };

  std::mutex mutex_;
  std::list<Entry> entries_;
};

}  // namespace forebay::lake
