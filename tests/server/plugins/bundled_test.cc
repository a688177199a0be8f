// The bundled tasks, checked against the programs that they stand for.

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <fstream>
#include <map>
#include <random>
#include <sstream>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "tests/server/plugins/plugin_test.h"

namespace spool::server {
namespace {

using namespace std::string_literals;

class BundledTest : public PluginTest {
 protected:
  BundledTest() { Load(); }

  // What a shell command makes of `input`.
  std::string Through(const std::string& command, const std::string& input) {
    std::ofstream(directory_ / "in") << input;
    const std::string line = "cd '" + directory_.string() + "' && " + command + " <in >out";
    EXPECT_EQ(std::system(line.c_str()), 0);
    return ReadFile(directory_ / "out");
  }

  std::string Random(size_t size, const std::string& alphabet) {
    std::string text(size, 0);
    for (char& c : text) c = alphabet[random_() % alphabet.size()];
    return text;
  }

  void ExpectSorts(const std::string& input) {
    const std::string sorted = Through("LC_ALL=C sort", input);
    EXPECT_TRUE(Run("sort", input).output == sorted) << testing::PrintToString(input.substr(0, 99));
    EXPECT_TRUE(RunForked("sort", input).output == sorted);
  }

  std::mt19937 random_{1};
};

TEST_F(BundledTest, EchoGivesAnyBytes) {
  EXPECT_THAT(Run("echo", {}), Gives(""));
  EXPECT_THAT(Run("echo", "a\0\xff\n"s), Gives("a\0\xff\n"s));
}

TEST_F(BundledTest, FailIsRetryableAndAlwaysHasAMessage) {
  EXPECT_THAT(Run("fail", "no luck"), Ends(Verdict::kRetryableError, "no luck"));
  EXPECT_THAT(Run("fail", ""), Ends(Verdict::kRetryableError, testing::HasSubstr("failed")));
}

TEST_F(BundledTest, SleepLastsAtLeastItsDuration) {
  const auto start = std::chrono::steady_clock::now();
  EXPECT_THAT(Run("sleep", " 0.02s\n"), Gives(""));
  EXPECT_GE(std::chrono::steady_clock::now() - start, std::chrono::milliseconds(20));
  EXPECT_THAT(Run("sleep", "0"), Gives(""));
}

TEST_F(BundledTest, SleepRefusesWhatIsNoDuration) {
  for (const std::string& input : {""s, "5"s, "soon"s, "-1s"s, "1s\0x"s}) {
    EXPECT_THAT(Run("sleep", input), FailsForGood("250ms")) << input;
  }
}

TEST_F(BundledTest, SleepOfAnyLengthEndsWhenStopped) {
  for (const char* duration : {"2h", "9999999999h", "inf"}) {
    StopSource stop;
    const std::jthread sleeper([&] { EXPECT_THAT(Run("sleep", duration, stop.Token()), Stops()); });
    Run("sleep", "5ms");  // Most often the sleeper is asleep by now, and either order must work.
    stop.RequestStop(StopReason::kCancelled);
  }
}

TEST_F(BundledTest, LongTasksHeedAStopRequest) {
  const std::string text = Random(1 << 20, "ab \n");
  const std::string packed = Run("gzip", "text").output;
  stop_.RequestStop(StopReason::kCancelled);
  for (const char* type : {"sha256", "gzip", "sort", "wordcount"}) {
    EXPECT_THAT(Run(type, text), Stops()) << type;
  }
  EXPECT_THAT(Run("gunzip", packed), Stops());
}

TEST_F(BundledTest, Sha256EqualsSha256sum) {
  for (const size_t size : {0, 3, 1 << 20, (2 << 20) + 1}) {
    const std::string input = Random(size, "a\0\xff"s);
    EXPECT_THAT(Run("sha256", input), Gives(Through("sha256sum", input).substr(0, 64))) << size;
  }
}

TEST_F(BundledTest, GzipAndGunzipAgreeWithGzip) {
  for (const size_t size : {0, 1, 32 << 10, 300'000}) {
    for (const std::string& input : {Random(size, "abcdefghijklm\0\xff"s), Random(size, "a")}) {
      EXPECT_TRUE(Through("gzip -d", Run("gzip", input).output) == input) << size;
      EXPECT_THAT(Run("gunzip", Through("gzip", input)), Gives(input)) << size;
    }
  }
}

TEST_F(BundledTest, GunzipJoinsMembersAndAllowsPadding) {
  const std::string members =
      Through("gzip", "one ") + Through("gzip", "") + Through("gzip", "two");
  EXPECT_THAT(Run("gunzip", members), Gives("one two"));
  EXPECT_THAT(Run("gunzip", members + std::string(500, 0)), Gives("one two"));
}

TEST_F(BundledTest, GunzipNamesWhatIsWrong) {
  const std::string good = Through("gzip", "some text to pack");
  EXPECT_THAT(Run("gunzip", ""), FailsForGood("not in gzip format"));
  EXPECT_THAT(Run("gunzip", "plain text"), FailsForGood("not in gzip format"));
  EXPECT_THAT(Run("gunzip", good + "more"), FailsForGood("followed by garbage"));
  for (size_t size = 2; size < good.size(); ++size) {
    EXPECT_THAT(Run("gunzip", good.substr(0, size)), FailsForGood("truncated")) << size;
    EXPECT_THAT(Run("gunzip", good + good.substr(0, size)), FailsForGood("truncated")) << size;
  }
  std::string bad_checksum = good;
  bad_checksum[good.size() - 6] ^= 1;
  EXPECT_THAT(Run("gunzip", bad_checksum), FailsForGood("corrupt: incorrect data check"));
}

TEST_F(BundledTest, GunzipStopsAtTheResultLimit) {
  // Cut short, so that reading it to the end would give another error.
  const std::string bomb = Through("gzip", std::string(4 << 20, 0)).substr(0, 2000);
  limit_ = 100'000;
  EXPECT_THAT(Run("gunzip", bomb), FailsForGood("limit of 100000 bytes"));
}

TEST_F(BundledTest, SortHandlesTheEdges) {
  for (const std::string& input :
       {""s, "\n"s, "b"s, "b\na"s, "\n\nb\n\n"s, "a\0\na\na\0\0\n"s, "\xff\n\x7f\r\n\x01\n\t\n"s,
        "12345678\n1234567\n1234567\0\n123456\n"s}) {
    ExpectSorts(input);
  }
}

TEST_F(BundledTest, SortEqualsSortOnRandomBytes) {
  ExpectSorts(Random(100'000, "\0\1\n"s));
  ExpectSorts(Random(200'000, "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\xff\n"s));
  ExpectSorts(Random(200'000, "abcdefghijklmnopqrstuvwxyz\x80\t\n"));
}

TEST_F(BundledTest, SortCopesWithLongCommonPrefixesAndSortedInput) {
  std::string input;
  for (int i = 0; i < 100; ++i) input += std::string(20'000, 'p') + Random(i % 3, "ab") + "\n";
  ExpectSorts(input);
  ExpectSorts(Through("seq -w 20000", ""));
}

TEST_F(BundledTest, WordcountListsTheCommonestFirst) {
  EXPECT_THAT(Run("wordcount", " \n"), Gives(""));
  EXPECT_THAT(Run("wordcount", "b a\tc\r\n\nc  B\0\xff"s),
              Gives("c\t2\nB\0\xff\t1\na\t1\nb\t1\n"s));
}

TEST_F(BundledTest, WordcountNeverSplitsAWordBetweenForks) {
  const std::string long_word(700'000, 'w');
  for (const std::string& text : {Random(1'100'000, "ab "), "a " + long_word + " b", long_word}) {
    std::map<std::string, int> expected;
    std::istringstream words(text);
    for (std::string word; words >> word;) ++expected[word];

    std::map<std::string, int> counted;
    std::istringstream rows(RunForked("wordcount", text).output);
    std::vector<std::pair<int, std::string>> order;
    for (std::string word; rows >> word;) {
      rows >> counted[word];
      order.emplace_back(-counted[word], word);
    }
    EXPECT_TRUE(std::ranges::is_sorted(order));
    EXPECT_TRUE(counted == expected);
  }
}

}  // namespace
}  // namespace spool::server
