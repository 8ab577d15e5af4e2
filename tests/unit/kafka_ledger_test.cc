#include <gmock/gmock.h>

#include "kafka/consumer.h"
#include "kafka/ledger.h"

namespace forebay::kafka {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

Survey Orders(std::string id, std::vector<std::optional<Bounds>> partitions) {
  return {.cluster = "c", .topics = {{"orders", {.id = std::move(id), .partitions = std::move(partitions)}}}};
}

class KafkaLedger : public testing::Test {
 protected:
  // One partition, read up to offset 20.
  Ledger& Open(bool accept_gaps = false) {
    const Position position{.cluster = "c", .topics = {{"orders", {.id = "a", .partitions = {{20, 3}}}}}};
    return opened.emplace(position, filter, accept_gaps);
  }

  void Follow(const Survey& survey) {
    opened->Adopt(survey);
    opened->CheckGaps(survey);
  }

  Cursor& cursor(size_t partition = 0) { return opened->position().topics.at("orders").partitions.at(partition); }
  PartitionState& state() { return opened->topics().at("orders").at(0); }

  const TopicFilter filter{{.topics = {"orders"}}};
  std::optional<Ledger> opened;
};

TEST_F(KafkaLedger, EveryGapIsNamedAtOnce) {
  Open();
  EXPECT_THAT([&] { Follow(Orders("a", {Bounds{40, 60}, Bounds{5, 9}})); },
              ThrowsMessage<GapError>(AllOf(HasSubstr("20 to 39 of the topic orders, partition 0"),
                                            HasSubstr("0 to 4 of the topic orders, partition 1"))));
  EXPECT_EQ(cursor().next, 20);
}

TEST_F(KafkaLedger, AcceptingAGapDoesNotAcceptTheNext) {
  Ledger& ledger = Open(true);
  Follow(Orders("a", {Bounds{40, 60}}));
  EXPECT_EQ(cursor().next, 40);
  EXPECT_EQ(cursor().epoch, -1);
  EXPECT_THAT(ledger.TakeNotes(), ElementsAre(HasSubstr("20 to 39")));
  state().proven = true;
  EXPECT_THROW(Follow(Orders("a", {Bounds{50, 60}})), GapError);
}

TEST_F(KafkaLedger, TruncatedLogIsAGapEvenIfItHasGrownAgain) {
  Open();
  state().rejection = Rejection{12};
  EXPECT_THAT([&] { Follow(Orders("a", {Bounds{0, 60}})); }, ThrowsMessage<GapError>(HasSubstr("truncated")));
  Open(true);
  state().rejection = Rejection{12};
  Follow(Orders("a", {Bounds{0, 60}}));
  EXPECT_EQ(cursor().next, 12);
}

TEST_F(KafkaLedger, AnotherClusterIsAGap) {
  Survey other = Orders("b", {Bounds{0, 60}});
  other.cluster = "d";
  Open();
  EXPECT_THROW(Follow(other), GapError);
  EXPECT_EQ(Open(true).Adopt(other), true);
  EXPECT_EQ(cursor().next, 0);
}

TEST_F(KafkaLedger, BrokerThatIsBehindDoesNotRestartARecreatedTopic) {
  Ledger& ledger = Open();
  state().rejection = Rejection{};
  Follow(Orders("b", {Bounds{0, 80}}));
  EXPECT_EQ(cursor().next, 0);
  cursor().next = 30;
  Follow(Orders("a", {Bounds{0, 20}}));
  Follow(Orders("b", {Bounds{0, 80}}));
  EXPECT_EQ(cursor().next, 30);
  EXPECT_THAT(ledger.TakeNotes(), ElementsAre(HasSubstr("created again")));
}

TEST_F(KafkaLedger, TopicThatOnlySeemedDeletedKeepsItsCursor) {
  Ledger& ledger = Open();
  Follow({.cluster = "c"});
  EXPECT_THAT(ledger.topics(), IsEmpty());
  EXPECT_THAT(ledger.TakeNotes(), ElementsAre(HasSubstr("deleted")));

  Ledger reopened(Position::Parse(ledger.position().ToText()), filter, false);
  EXPECT_FALSE(reopened.Adopt({.cluster = "c"}));
  EXPECT_THAT(reopened.TakeNotes(), IsEmpty());
  EXPECT_TRUE(reopened.Adopt(Orders("a", {Bounds{0, 60}})));
  EXPECT_EQ(reopened.position().topics.at("orders").partitions.at(0).next, 20);
}

TEST_F(KafkaLedger, SilentLeaderOrRefusalChangesNothing) {
  Ledger& ledger = Open();
  const std::string before = ledger.position().ToText();
  Follow(Orders("a", {std::nullopt}));
  Follow({.cluster = "c", .topics = {{"orders", {.refusal = "No."}}}});
  EXPECT_EQ(ledger.position().ToText(), before);
  EXPECT_THAT(ledger.TakeNotes(), IsEmpty());
}

TEST(KafkaPosition, DamagedOrLaterTextIsRefused) {
  EXPECT_THROW(Position::Parse("{"), Error);
  EXPECT_THROW(Position::Parse(R"({"version":1,"cluster":"c","topics":{"t":{"id":"","next":[-2],"epochs":[0]}}})"),
               Error);
  EXPECT_THAT([] { Position::Parse(R"({"version":2})"); }, ThrowsMessage<Error>(HasSubstr("Upgrade")));
}

}  // namespace
}  // namespace forebay::kafka
