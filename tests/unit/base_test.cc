#include <gtest/gtest.h>

#include <atomic>
#include <future>
#include <thread>

#include "base/address.h"
#include "base/budget.h"
#include "base/files.h"
#include "base/http_client.h"
#include "base/waiting.h"
#include "failure.h"
#include "temporary_directory.h"

namespace forebay {
namespace {

// Of 1600 bytes, 1200 are leased, and a batch takes twice its size: there is room for batches of 600 in all.
constexpr size_t kTotal = 1600;
constexpr size_t kRoom = 600;

// Null if it would have to wait.
MemoryBudget::Lease TryReserve(MemoryBudget& budget, size_t bytes) {
  std::stop_source stopped;
  stopped.request_stop();
  try {
    return budget.Reserve(bytes, stopped.get_token());
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), ErrorKind::kCancelled);
    return nullptr;
  }
}

// Returns once the request is in the queue, which shows in a small one being held up behind it.
std::future<MemoryBudget::Lease> Queue(MemoryBudget& budget, size_t bytes, const std::stop_token& stop = {}) {
  auto lease = std::async(std::launch::async, [&budget, bytes, stop] { return budget.Reserve(bytes, stop); });
  const auto deadline = Clock::now() + 1min;
  while (TryReserve(budget, 1) && Clock::now() < deadline) std::this_thread::yield();
  return lease;
}

TEST(MemoryBudget, BatchIsASixteenthUpToALimit) {
  EXPECT_EQ(MemoryBudget(size_t{512} << 20).batch_bytes(), size_t{32} << 20);
  EXPECT_EQ(MemoryBudget(size_t{1} << 40).batch_bytes(), size_t{128} << 20);
}

TEST(MemoryBudget, RoomComesBackWithTheLease) {
  MemoryBudget budget(kTotal);
  const auto first = TryReserve(budget, kRoom - 100);
  auto second = TryReserve(budget, 100);
  EXPECT_TRUE(first && second);
  EXPECT_FALSE(TryReserve(budget, 1));
  second.reset();
  EXPECT_FALSE(TryReserve(budget, 101));
  EXPECT_TRUE(TryReserve(budget, 100));
}

TEST(MemoryBudget, BatchLargerThanTheBudgetGetsAllOfIt) {
  MemoryBudget budget(kTotal);
  const auto huge = TryReserve(budget, 100 * kTotal);
  EXPECT_TRUE(huge);
  EXPECT_FALSE(TryReserve(budget, 1));
}

TEST(MemoryBudget, SmallRequestsDoNotOvertakeALargeOne) {
  MemoryBudget budget(kTotal);
  auto held = budget.Reserve(100, {});
  auto large = Queue(budget, kRoom);
  EXPECT_FALSE(TryReserve(budget, 1));
  held.reset();
  EXPECT_TRUE(large.get());
}

TEST(MemoryBudget, StoppedRequestLeavesTheQueue) {
  MemoryBudget budget(kTotal);
  const auto held = budget.Reserve(100, {});
  std::stop_source stop;
  auto large = Queue(budget, kRoom, stop.get_token());
  stop.request_stop();
  EXPECT_TRUE(FailsWith(ErrorKind::kCancelled, "stopped", [&] { large.get(); }));
  EXPECT_TRUE(TryReserve(budget, kRoom - 100));
}

TEST(MemoryBudget, ThreadsTogetherNeverHoldMoreThanTheRoom) {
  MemoryBudget budget(kTotal);
  std::atomic<size_t> held = 0;
  std::vector<std::jthread> threads;
  for (const size_t bytes : {100, 250, 350, 600}) {
    threads.emplace_back([&, bytes] {
      for (int i = 0; i < 50; ++i) {
        const auto lease = budget.Reserve(bytes, {});
        EXPECT_LE(held += bytes, kRoom);
        std::this_thread::sleep_for(50us);
        held -= bytes;
      }
    });
  }
  threads.clear();
  EXPECT_TRUE(TryReserve(budget, kRoom));
}

TEST(HttpEndpoint, LoginIsDecodedAndKeptOutOfTheUrl) {
  const HttpEndpoint endpoint = HttpEndpoint::Parse("https://ann:p%40ss%2F@example.test:8443/base/");
  EXPECT_EQ(endpoint.url, "https://example.test:8443/base");
  EXPECT_EQ(endpoint.user, "ann");
  EXPECT_EQ(endpoint.password, "p@ss/");
}

TEST(HttpEndpoint, PasswordThatShouldHaveBeenEscapedIsNeverShown) {
  for (const char mark : std::string_view("@/?:%&#[ ")) {
    for (const char* start : {"", "SECRET", "4321"}) {
      const std::string url = std::format("http://ann:{}{}SECRET@example.test", start, mark);
      std::string shown;
      try {
        shown = HttpEndpoint::Parse(url).url;
      } catch (const Error& error) {
        shown = error.what();
      }
      EXPECT_FALSE(shown.contains("SECRET") || shown.contains("4321")) << url << " gave " << shown;
    }
  }
}

TEST(HttpEndpoint, OtherSchemesAndQueriesAreRefused) {
  for (const char* url : {"", "ftp://example.test", "http://example.test/?password=secret"}) {
    EXPECT_TRUE(FailsWith(ErrorKind::kInvalid, "not valid", [&] { HttpEndpoint::Parse(url); })) << url;
  }
}

TEST(Address, HostIsLoopbackUnlessItIsGiven) {
  EXPECT_EQ(Address::Parse("8123").ToString(), "127.0.0.1:8123");
  EXPECT_EQ(Address::Parse(":8123").ToString(), "127.0.0.1:8123");
  EXPECT_EQ(Address::Parse("0.0.0.0:1").LocalUrl(), "http://127.0.0.1:1");
  EXPECT_EQ(Address::Parse("[::]:1").LocalUrl(), "http://[::1]:1");
  for (const char* text : {"", "host", "host:", "host:65536", "host:-1", "host:80x"}) {
    EXPECT_TRUE(FailsWith(ErrorKind::kInvalid, "HOST:PORT", [&] { Address::Parse(text); })) << text;
  }
}

TEST(Backoff, DoublesUpToTenSecondsUntilItIsReset) {
  Backoff backoff;
  for (const int pause : {100, 200, 400, 800, 1600, 3200, 6400, 10'000, 10'000}) EXPECT_EQ(backoff.Next() / 1ms, pause);
  backoff.Reset();
  EXPECT_EQ(backoff.Next() / 1ms, 100);
}

TEST(Files, DurableWriteReplacesAllAndIsPrivate) {
  namespace fs = std::filesystem;
  const TemporaryDirectory directory;
  const fs::path folder = directory.path() / "a" / "b";
  CreateDirectoryDurably(folder);
  WriteFileDurably(folder / "file", "a longer content");
  WriteFileDurably(folder / "file", "short");
  EXPECT_EQ(ReadFile(folder / "file"), "short");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 1);
  for (const fs::path& path : {folder, folder / "file"}) {
    EXPECT_EQ(fs::status(path).permissions() & ~fs::perms::owner_all, fs::perms::none) << path;
  }
}

}  // namespace
}  // namespace forebay
