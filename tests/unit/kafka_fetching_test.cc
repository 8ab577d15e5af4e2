#include <gtest/gtest.h>

#include <array>

#include "kafka/fetch_plan.h"
#include "kafka/rota.h"

namespace forebay::kafka {
namespace {

using Seats = std::vector<size_t>;

int64_t BeginFetching(FetchPlan& plan, size_t brokers = 1) {
  return std::stol(plan.Begin(brokers).at("fetch.max.bytes"));
}

TEST(KafkaFetchPlan, FetchesFitHowTheyGrowAndThenSettle) {
  FetchPlan plan(16 << 20);
  int64_t size = BeginFetching(plan);
  EXPECT_TRUE(plan.Learn({8, 8 * size, 16 * 8 * size}));
  size = BeginFetching(plan);
  EXPECT_EQ(size, (8 << 20) / 16);
  EXPECT_FALSE(plan.Learn({8, 8 * size, 2 * 8 * size}));
  EXPECT_TRUE(plan.Learn({16, 16 * size, (2 + 64) * 8 * size}));
  EXPECT_EQ(BeginFetching(plan, 4), (8 << 20) / 64 / 4);
}

TEST(KafkaFetchPlan, IdleAnswersTeachNothing) {
  FetchPlan plan(16 << 20);
  const int64_t size = BeginFetching(plan);
  EXPECT_FALSE(plan.Learn({100, 100 * size, 500}));
  EXPECT_EQ(BeginFetching(plan), size);
}

class KafkaRota : public testing::Test {
 protected:
  KafkaRota() {
    for (const Cursor& cursor : cursors) rota.Add(cursor, state);
  }

  Seats TurnAfterReading(size_t partition, int64_t next) {
    cursors.at(partition).next = next;
    return rota.Turn(now += 2s, bytes += 100, true);
  }

  std::array<Cursor, 3> cursors;
  const PartitionState state{.end = 1000};
  Clock::time_point now;
  int64_t bytes = 0;
  Rota rota{100, now};
};

TEST_F(KafkaRota, ServedPartitionsRestUntilAllHaveHadATurn) {
  EXPECT_EQ(TurnAfterReading(0, 10), Seats{0});
  EXPECT_EQ(TurnAfterReading(1, 10), Seats{1});
  EXPECT_EQ(TurnAfterReading(2, 10), (Seats{0, 1}));
  EXPECT_FALSE(rota.has_resting());
}

TEST_F(KafkaRota, PartitionThatKeepsUpNeverRests) { EXPECT_EQ(TurnAfterReading(0, 1000), Seats{}); }

TEST_F(KafkaRota, SilentPartitionDoesNotHoldTheOthers) {
  EXPECT_EQ(TurnAfterReading(0, 10), Seats{0});
  EXPECT_EQ(rota.Turn(now + 10ms, bytes, false), Seats{});
  EXPECT_EQ(rota.Turn(now + 1s, bytes, false), Seats{0});
}

}  // namespace
}  // namespace forebay::kafka
