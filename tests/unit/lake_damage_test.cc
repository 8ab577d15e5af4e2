#include <arrow/buffer.h>
#include <gtest/gtest.h>

#include "base/files.h"
#include "failure.h"
#include "lake_fixture.h"

namespace forebay::lake::fixture {
namespace {

using catalog::Transaction;

const TableName kTable{"db", "t"};
const TableName kOther{"db", "u"};

// The table is one file of copied rows.
class LakeDamage : public testing::Test {
 protected:
  LakeDamage() {
    lake.Create(kTable, rows, Placement::kFile);
    file = lake.Files().at(0);
    bytes = ReadFile(lake.PathOf(file));
  }

  void Overwrite(std::string_view content) { WriteFileDurably(lake.PathOf(file), content); }
  void FlipBit(size_t at) {
    std::string damaged = bytes;
    damaged.at(at) ^= 1;
    Overwrite(damaged);
  }

  Bytes ReadCopiedFile() {
    const GenerationId generation = lake.Table(kTable).visible;
    const auto schema = std::make_shared<const Schema>(TableSchema());
    std::optional<FeedPage> page;
    lake.lake().catalog.Transact(
        [&](Transaction& transaction) { page.emplace(lake.lake(), transaction, generation, schema, FeedCursor()); });
    return page->ReadCopiedFile();
  }

  void ExpectEveryReaderToNameTheFile() {
    EXPECT_TRUE(FailsWith(ErrorKind::kDamaged, file, [&] { lake.Read(kTable); }));
    EXPECT_TRUE(
        FailsWith(ErrorKind::kDamaged, file, [&] { TestFollower(lake, lake.Table(kTable).visible).CatchUp(); }));
    EXPECT_TRUE(FailsWith(ErrorKind::kDamaged, file, [&] { ReadCopiedFile(); }));
  }

  TestLake lake;
  const Rows rows{{1, "first", "x"}, {2, "second"}, {3, "third", "z"}};
  std::string file;
  std::string bytes;
};

TEST_F(LakeDamage, MissingFileIsNamed) {
  std::filesystem::remove(lake.PathOf(file));
  ExpectEveryReaderToNameTheFile();
}

TEST_F(LakeDamage, CutOffFileIsNamed) {
  for (const size_t size : {size_t{0}, bytes.size() / 2, bytes.size() - 1}) {
    Overwrite(bytes.substr(0, size));
    ExpectEveryReaderToNameTheFile();
  }
}

TEST_F(LakeDamage, ChangedValueIsNamed) {
  // Text this short is stored as it is, even under compression.
  FlipBit(bytes.find("second"));
  ExpectEveryReaderToNameTheFile();
}

TEST_F(LakeDamage, FileThatIsHandedOnIsCheckedInEveryByte) {
  EXPECT_EQ(ReadCopiedFile()->ToString(), bytes);
  for (size_t at = 0; at < bytes.size(); ++at) {
    FlipBit(at);
    ASSERT_TRUE(FailsWith(ErrorKind::kDamaged, file, [&] { ReadCopiedFile(); })) << "byte " << at;
  }
}

TEST_F(LakeDamage, NoFlippedBitGivesAScanOtherRows) {
  for (size_t at = 0; at < bytes.size(); ++at) {
    FlipBit(at);
    try {
      EXPECT_EQ(lake.Read(kTable), rows) << "byte " << at << " of " << bytes.size();
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), ErrorKind::kDamaged) << "byte " << at << ": " << error.what();
    }
  }
}

TEST_F(LakeDamage, ChangedCommitInTheCatalogIsNoticed) {
  lake.Create(kOther, rows);
  const catalog::Run run = lake.Runs(lake.Table(kOther).visible).at(0);
  lake.lake().catalog.Transact([&](Transaction& transaction) {
    std::string data = transaction.RunData(run.id);
    data.at(data.find("second")) ^= 1;
    transaction.DeleteRun(run, 0);
    transaction.AddRun(run, data);
  });
  EXPECT_TRUE(FailsWith(ErrorKind::kDamaged, "in the catalog", [&] { lake.Read(kOther); }));
}

TEST_F(LakeDamage, OtherTablesGoOnAndANewCopyHeals) {
  lake.Create(kOther, rows, Placement::kFile);
  std::filesystem::remove(lake.PathOf(file));
  lake.Apply(kTable, {{Op::kUpdate, {1}, {kA}}});
  EXPECT_TRUE(FailsWith(ErrorKind::kDamaged, file, [&] { lake.Read(kTable); }));
  EXPECT_EQ(lake.Read(kOther), rows);
  lake.Create(kTable, rows);
  EXPECT_EQ(lake.Read(kTable), rows);
}

TEST_F(LakeDamage, PartialUpdateOfAnUnknownRowIsNotFilledWithNull) {
  lake.Apply(kTable, {{Op::kUpdate, {4}, {kA}}});
  EXPECT_TRUE(FailsWith(ErrorKind::kDamaged, "does not hold", [&] { lake.Read(kTable); }));
}

TEST_F(LakeDamage, PartialUpdateIsNotFilledFromADeletedRow) {
  lake.Apply(kTable, {{Op::kDelete, {1}}});
  lake.Apply(kTable, {{Op::kUpdate, {1}, {kA}}});
  EXPECT_TRUE(FailsWith(ErrorKind::kDamaged, "The source changed a row", [&] { lake.Read(kTable); }));
  lake.Create(kOther, rows);
  lake.Apply(kOther, {{Op::kDelete, {1}}, {Op::kUpdate, {1}, {kA}}});
  EXPECT_TRUE(FailsWith(ErrorKind::kDamaged, "The source changed a row", [&] { lake.Read(kOther); }));
}

TEST_F(LakeDamage, KeylessRowCannotBeDeletedMoreOftenThanItOccurs) {
  const Change deletion{Op::kDeleteMatch, {1}};
  lake.Create(kOther, {{1}, {1}, {2}}, Placement::kFile, /*keyless=*/true);
  lake.Apply(kOther, {deletion, deletion});
  EXPECT_EQ(lake.Read(kOther), Rows{{2}});
  lake.Apply(kOther, {deletion});
  EXPECT_TRUE(FailsWith(ErrorKind::kDamaged, "does not hold", [&] { lake.Read(kOther); }));
}

}  // namespace
}  // namespace forebay::lake::fixture
