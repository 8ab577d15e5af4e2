#pragma once

#include <cstddef>
#include <cstdint>

#include "kafka/properties.h"

namespace forebay::kafka {

// What librdkafka allocates for each message, beside its bytes.
inline constexpr size_t kMessageOverhead = 320;

// Totals since a fetcher began.
struct Traffic {
  int64_t answers = 0;
  int64_t wire_bytes = 0;
  int64_t unpacked_bytes = 0;  // With the overhead.
};

// Sizes fetches so that messages take about `buffer_bytes`. librdkafka stops fetching while its queue is over a limit,
// but it unpacks each answer whole, to anything from its own size to hundreds of times that. So half of the buffer is
// for the queue and half for one answer from each broker, and fetches stay small until their growth has been measured.
// A producer's batch is the least that can be fetched, whatever its size.
class FetchPlan final {
 public:
  explicit FetchPlan(size_t buffer_bytes) : buffer_bytes_(buffer_bytes) {}

  // The settings for a new fetcher. librdkafka cannot change them later.
  Properties Begin(size_t brokers);
  // Returns whether a new fetcher would have fetches of a very different size.
  bool Learn(const Traffic& traffic);

  [[nodiscard]] size_t buffer_bytes() const { return buffer_bytes_; }

 private:
  [[nodiscard]] int64_t BestFetchBytes() const;

  const size_t buffer_bytes_;
  size_t brokers_ = 1;
  int64_t fetch_bytes_ = 0;
  double growth_ = 0;  // The most that was measured. It never falls, so the size settles.
  Traffic learned_;
};

}  // namespace forebay::kafka
