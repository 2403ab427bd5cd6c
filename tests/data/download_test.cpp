#include <csignal>
#include <future>

#include <flowrun/support/error.hpp>

#include "common/throws.hpp"
#include "loopback_server.hpp"
#include "source_list.hpp"
#include "toy_data.hpp"

namespace flowrun::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::Pair;
using ::testing::ThrowsMessage;

struct Download : ToyData {
  LoopbackServer server;
  const std::string archive = archive_of(entries);

  Download() {
    server.serve("/toy.tar.gz", archive);
    use_sources(server.address());
  }

  void expect_failure(const std::string& reason) {
    EXPECT_ERROR(find(), reason);
    EXPECT_THAT(cache_contents(), IsEmpty());
    EXPECT_FALSE(fs::exists(cached));
  }
};

TEST_F(Download, FillsTheCacheOnceAndShowsProgress) {
  EXPECT_EQ(find(), cached);
  expect_toy_in(cached);
  EXPECT_THAT(statuses, Contains("fetching Toy from " + server.address() + "/toy.tar.gz"));
  EXPECT_THAT(last_progress, Pair(archive.size(), archive.size()));
  EXPECT_THAT(cache_contents(), ElementsAre("toy/images.bin", "toy/labels.bin"));

  EXPECT_EQ(find(), cached);
  EXPECT_EQ(server.request_count(), 1);
}

TEST_F(Download, TakesSeveralGzippedFiles) {
  toy.downloads = {"images.bin.gz", "labels.bin.gz"};
  server.serve("/mirror/images.bin.gz", gzipped(images));
  server.serve("/mirror/labels.bin.gz", gzipped(labels));
  use_sources(server.address() + "/mirror/");
  expect_toy_in(find());
}

TEST_F(Download, FollowsARedirectFromAnArchivesAddress) {
  server.redirect("/moved.tgz", "/toy.tar.gz");
  use_sources(server.address() + "/moved.tgz?version=1");
  expect_toy_in(find());
}

TEST_F(Download, RefusesARedirectToALocalFile) {
  server.redirect("/toy.tar.gz", "file://" + put("toy.tar.gz", archive).native());
  expect_failure("\"file\"");
}

TEST_F(Download, RefusesATruncatedResponse) {
  server.truncate("/toy.tar.gz", archive);
  expect_failure("bytes missing");
}

TEST_F(Download, RefusesOtherData) {
  server.serve("/toy.tar.gz", archive_of({entries[0], {"labels.bin", "9876543210"}}));
  expect_failure("labels.bin has the SHA-256 checksum");
}

TEST_F(Download, RefusesFarTooMuch) {
  server.serve("/toy.tar.gz", std::string(2 * toy.size_limit(), 'x'));
  expect_failure("it sent more than");
}

TEST_F(Download, GivesUpOnAStall) {
  server.stall("/toy.tar.gz", archive);
  environment.set("FLOWRUN_DATA_TIMEOUT", "900ms");
  expect_failure("it sent nothing for 900ms");
}

TEST_F(Download, GoesOnToTheNextSource) {
  const ClosedPort closed;
  use_sources(closed.address() + ", " + server.address() + "/absent, " + server.address());
  expect_toy_in(find());
  EXPECT_THAT(statuses, Contains(HasSubstr("giving up on")).Times(2));
}

TEST_F(Download, ListsWhatWasTriedWithoutPasswords) {
  const ClosedPort closed;
  const std::string with_password = server.address().insert(7, "me:secret@");
  use_sources(closed.address() + "," + with_password + "/absent,packages");
  environment.set("PATH", work.path());
  EXPECT_THAT([&] { find(); },
              ThrowsMessage<Error>(
                  AllOf(HasSubstr("the cache, " + cached.native() + ": not there"),
                        HasSubstr(closed.address() + "/toy.tar.gz: Failed to connect"),
                        HasSubstr(server.address() + "/absent/toy.tar.gz: "), HasSubstr(": 404"),
                        HasSubstr("`npm pack toy@1.0.0`: npm is not installed"),
                        HasSubstr("Get toy.tar.gz from file:///official/"), HasSubstr("--data"),
                        Not(HasSubstr("secret")))));
}

TEST_F(Download, RepairsADamagedCache) {
  find();
  put("cache/toy/labels.bin", "9876543210");
  put("cache/toy/notes.txt", "mine");
  expect_toy_in(find());
  EXPECT_THAT(statuses, Contains(HasSubstr("the cached Toy is damaged: labels.bin")));
  EXPECT_EQ(read_file(cached / "notes.txt"), "mine");
}

TEST_F(Download, HappensOnceForManyFetchers) {
  std::array<std::future<fs::path>, 6> fetchers;
  for (auto& fetcher : fetchers) {
    fetcher = std::async(std::launch::async, [&] { return data::find(toy, "", {}); });
  }
  for (auto& fetcher : fetchers) expect_toy_in(fetcher.get());
  EXPECT_EQ(server.request_count(), 1);
}

using CacheDeathTest = ToyData;

TEST_F(CacheDeathTest, AKilledFetcherLeavesNothingInTheWay) {
  use_sources("file://" + put("mirror/toy.tar.gz", archive_of(entries)).parent_path().native());
  const DataProgress fatal{.bytes = [](auto, auto) { std::raise(SIGKILL); }};
  EXPECT_EXIT(data::find(toy, "", fatal), ::testing::KilledBySignal(SIGKILL), "");
  EXPECT_FALSE(fs::exists(cached));
  EXPECT_THAT(cache_contents(), Not(IsEmpty()));

  expect_toy_in(find());
  EXPECT_THAT(cache_contents(), ElementsAre("toy/images.bin", "toy/labels.bin"));
}

using Settings = ToyData;

TEST_F(Settings, TheDefaultIsTheOfficialSourceThenThePackage) {
  EXPECT_THAT(data::parse_sources(toy, data::default_sources),
              ElementsAre(Field(&data::Source::name, "file:///official/toy.tar.gz"),
                          Field(&data::Source::name, "`npm pack toy@1.0.0`")));
}

TEST_F(Settings, TheCacheIsUnderTheUsersByDefault) {
  environment.set("FLOWRUN_DATA", std::nullopt);
  environment.set("XDG_CACHE_HOME", work.path());
  EXPECT_EQ(find(put("toy.tar.gz", archive_of(entries))), work.path() / "flowrun/data/toy");
}

TEST_F(Settings, MistakesAreNamed) {
  EXPECT_ERROR(find(), "FLOWRUN_DATA_SOURCES is empty");
  environment.set("FLOWRUN_DATA", put("a-file", ""));
  EXPECT_ERROR(find(), "set FLOWRUN_DATA to another folder");
  environment.set("FLOWRUN_DATA_TIMEOUT", "soon");
  EXPECT_ERROR(find(), "FLOWRUN_DATA_TIMEOUT: ");
  use_sources("pakages");
  EXPECT_THAT([&] { find(); },
              ThrowsMessage<UsageError>(AllOf(HasSubstr("FLOWRUN_DATA_SOURCES: 'pakages'"),
                                              HasSubstr("did you mean packages?"))));
}

}  // namespace
}  // namespace flowrun::testing
