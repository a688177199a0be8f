// The journal by itself: its format, and what it does about damage and space.

#include "server/journal/journal.h"

#include <random>

#include "server/engine/limits.h"
#include "server/journal/codec.h"
#include "server/journal/sqlite.h"
#include "tests/server/engine/fixture.h"

namespace spool::server {

namespace {

using ::testing::HasSubstr;

// Stores a finished batch of one task.
absl::Status AddResult(Store& store, TaskId id, const std::string& result) {
  return store.Transact([&](StoreWriter& writer) {
    writer.AddBatch({.first_id = id, .count = 1, .pool = "p"}, WallTime());
    writer.AddOutcomes(id, {{{.size = static_cast<uint32_t>(result.size())}}, result});
  });
}

TEST(CodecTest, OutcomesSurviveAndAnyFlippedByteIsNoticed) {
  std::mt19937_64 random(1);
  std::vector<Outcome> outcomes(50);
  for (Outcome& outcome : outcomes) {
    const auto number = [&] { return random() >> random() % 64; };
    outcome = {.index = static_cast<uint32_t>(number()),
               .size = static_cast<uint32_t>(number()),
               .attempts = static_cast<uint32_t>(random() % 3),
               .state = kFinalStates[random() % kFinalStates.size()],
               .ran = random() % 2 == 0,
               .caller_ran = random() % 2 == 0,
               .released = random() % 2 == 0,
               .purged = random() % 2 == 0,
               .finished = WallTime(Micros(number()))};
    if (outcome.ran) outcome.started = WallTime(Micros(number()));
  }
  const std::string bytes = EncodeOutcomes(outcomes);
  EXPECT_EQ(DecodeOutcomes(bytes), outcomes);
  for (size_t i = 0; i < bytes.size(); ++i) {
    std::string damaged = bytes;
    damaged[i] ^= 1;
    EXPECT_THROW(DecodeOutcomes(damaged), JournalError);
  }
}

class JournalTest : public ::testing::Test {
 protected:
  ScratchDirectory directory_;
  const std::filesystem::path path_ = directory_.path() / "journal";
};

TEST_F(JournalTest, OnlyItsOwnerCanReadIt) {
  const auto journal = Journal::OpenFile(path_).value();
  for (const auto& file : std::filesystem::directory_iterator(directory_.path())) {
    EXPECT_EQ(file.status().permissions(), std::filesystem::perms(0600)) << file.path();
  }
}

TEST_F(JournalTest, ANewerFormatIsRefused) {
  ASSERT_OK(Journal::OpenFile(path_));
  Database(path_).Script("PRAGMA user_version = 99");
  EXPECT_THAT(Journal::OpenFile(path_).status().ToString(), HasSubstr("format version 99"));
  EXPECT_EQ(Database(path_).Number("PRAGMA user_version"), 99);
}

TEST_F(JournalTest, SomeOtherFileIsRefused) {
  directory_.Write("journal", std::string(8192, 'x'));
  EXPECT_THAT(Journal::OpenFile(path_).status().ToString(), HasSubstr("not a database"));
  directory_.Write("journal", "");
  Database(path_).Script("CREATE TABLE theirs (x)");
  EXPECT_THAT(Journal::OpenFile(path_).status().ToString(), HasSubstr("not a Spool journal"));
}

TEST_F(JournalTest, ADamagedResultIsAnErrorAndNeverAnAnswer) {
  const auto journal = Journal::OpenFile(path_).value();
  ASSERT_OK(AddResult(*journal, 1, "right"));
  Database(path_).Script("UPDATE payloads SET data = 'wrong'");
  EXPECT_TRUE(absl::IsDataLoss(journal->Find(std::vector<TaskId>{1}, SIZE_MAX).status()));
}

TEST_F(JournalTest, ErasedResultsGiveTheirSpaceBack) {
  auto journal = Journal::OpenFile(path_).value();
  ASSERT_OK(AddResult(*journal, 1, std::string(40 * kMiB, 'x')));
  ASSERT_OK(journal->Transact([](StoreWriter& writer) {
    writer.EraseBatches("p", WallTime());
    writer.Shrink();
  }));
  journal.reset();
  EXPECT_LT(std::filesystem::file_size(path_), 17 * kMiB);
}

TEST(MemoryJournalTest, TheOldestResultsMakeRoomForNewOnes) {
  const auto journal = Journal::OpenMemory(4 * kMiB).value();
  for (TaskId id = 1; id <= 10; ++id) ASSERT_OK(AddResult(*journal, id, std::string(kMiB, 'x')));
  const auto kept = journal->List({.pool = "p", .limit = 10}).value();
  ASSERT_EQ(kept.size(), 4);
  EXPECT_EQ(kept.front().id, 7);
}

}  // namespace

}  // namespace spool::server
