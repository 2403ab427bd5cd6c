// A store that several users share, one that is read-only or full, and tags.

#include <unistd.h>

#include <fmt/format.h>

#include "storage/ordeal.hpp"

namespace flowrun::testing {
namespace {

class Team : public Ordeal {
 protected:
  void SetUp() override {
    if (::geteuid() != 0) GTEST_SKIP() << "only root can act as two users";
    fs::permissions(work.path(), fs::perms{02775});
    ASSERT_EQ(::chown(work.path().c_str(), 0, 5000), 0);
    environment["HOME"] = work.path();
    if (as(5001, "022", {"--version"}).status != 0) GTEST_SKIP() << "others cannot read this build";
  }

  Finished as(int user, const std::string& umask, const Words& arguments, int group = 5000) const {
    Command switched = command(arguments);
    switched.arguments.insert(
        switched.arguments.begin(),
        {"setpriv", fmt::format("--reuid={}", user), fmt::format("--regid={}", user),
         fmt::format("--groups={}", group), "sh", "-c", "umask " + umask + R"(; exec "$@")", "sh"});
    return Started(switched).wait();
  }

  void take_turns(const std::string& umask) const {
    EXPECT_EQ(as(5001, umask, act({"checkpoint; echo first; false"})).status, 1);
    for (const Words& arguments : {Words{"resume"}, ordeal(), ordeal({"--tag", "best"}),
                                   Words{"export", "ordeal/1", "-o", "run.tar.zst"}}) {
      const Finished second = as(5002, umask, arguments);
      EXPECT_EQ(second.status, 0) << second.err;
    }
    for (const Words& arguments :
         {Words{"tag", "ordeal/1", "--move", "best"}, ordeal({"--width", "3"}),
          Words{"gc", "--keep-last", "0"}, Words{"verify"}}) {
      const Finished first = as(5001, umask, arguments);
      EXPECT_EQ(first.status, 0) << first.err;
    }
    EXPECT_TRUE(has_unbroken_result());
  }
};

TEST_F(Team, TakesTurnsWithAUmaskThatLetsTheGroupWrite) {
  fs::permissions(work.path(), fs::perms{03775});  // flowrun adds nothing in a sticky folder.
  take_turns("002");
}

TEST_F(Team, TakesTurnsWithTheUsualUmask) { take_turns("022"); }

TEST_F(Team, SharesAFolderOfBlobsBetweenStores) {
  configure("[store]\nblobs = 'shared'\n");
  for (const int user : {5001, 5002}) {
    use_store(std::to_string(user));
    const Finished run = as(user, "022", ordeal());
    EXPECT_EQ(run.status, 0) << run.err;
  }
}

TEST_F(Team, APrivateUmaskKeepsAStorePrivate) {
  EXPECT_EQ(as(5001, "077", ordeal()).status, 0);
  EXPECT_EQ(fs::status(path("store")).permissions() & fs::perms::group_all, fs::perms::none);
  EXPECT_THAT(as(5002, "077", ordeal()).err, HasSubstr("Permission denied"));
}

TEST_F(Team, AnOutsiderExportsWithoutWriting) {
  EXPECT_EQ(as(5001, "002", ordeal()).status, 0);
  EXPECT_THAT(as(5003, "022", ordeal(), 5003).err, HasSubstr("cannot write to the store"));
  const Finished exported = as(5003, "022", {"export", "-o", "-"}, 5003);
  ASSERT_EQ(exported.status, 0) << exported.err;
  write("run.tar.zst", exported.out);
  use_store("theirs");
  import();
  EXPECT_TRUE(has_unbroken_result());
}

using FullDisk = Ordeal;

TEST_F(FullDisk, ReadingRemovingAndCollectingWork) {
  if (!run_and_capture({.arguments = {"unshare", "-rm", "true"}}).status.ok())
    GTEST_SKIP() << "no small disk can be mounted here";
  fs::create_directory(path("disk"));
  use_store("disk/store");
  Command script = command({});
  script.arguments = {
      "unshare", "-rm", "sh", "-exc", R"(
    flowrun=$0
    full() { cat /dev/zero >>disk/filler || true; "$flowrun" "$@"; }
    mount -t tmpfs -o size=$(($(stat -Lc %s "$1") + 12000000)) small disk
    "$flowrun" "$1" --width 8
    "$flowrun" "$1"
    full runs; full show; full logs ordeal/1; full du; full verify; full export -o run.tar.zst
    full get ordeal/2/join/all -o all
    if full tag ordeal/1 best; then exit 1; fi
    full rm ordeal/1
    full gc
    "$flowrun" "$1"
    full gc --keep-last 1
    "$flowrun" verify)", built_program("flowrun"), built_program("ordeal")};
  const Finished finished = Started(script).wait();
  EXPECT_EQ(finished.status, 0) << finished.err;
  EXPECT_THAT(finished.err, HasSubstr("catalog.sqlite: No space left on device"));
  EXPECT_THAT(finished.out, HasSubstr("Removed ordeal/2"));
  EXPECT_EQ(read("all").size(), 2 * 70'003);
}

using Tags = Storage;

TEST_F(Tags, AMoveLeavesOneRunOfTheFlowWithTheTagAndIsRemembered) {
  for (int run = 0; run < 3; ++run) ok({"fanout", "--tag", run < 2 ? "live" : "new"});
  ok({"diamond", "--tag", "live"});
  ok({"tag", "fanout/3", "--move", "live"});
  EXPECT_EQ(json({"show", "fanout/@live"})["run"], "fanout/3");
  ok({"tag", "fanout/1", "--move", "live"});
  ok({"tag", "fanout/1", "--move", "live"});
  EXPECT_EQ(json({"show", "fanout/@live"})["run"], "fanout/1");
  EXPECT_EQ(json({"runs", "--tag", "live"}).size(), 2);

  ok({"rm", "fanout/3", "--force"});
  ok({"gc"});
  const Json history = json({"tag", "fanout", "--history"});
  ASSERT_EQ(history.size(), 6);
  EXPECT_EQ(history[0]["action"], "removed");
  EXPECT_EQ(history[1]["taken_from"], Json({"fanout/3"}));
  EXPECT_EQ(history[2]["taken_from"].size(), 2);
  EXPECT_EQ(history[1]["user"], json({"show"})["user"]);
  EXPECT_THAT(ok({"tag", "fanout/2", "--history"}).out,
              HasSubstr("moved to fanout/3, from fanout/"));
  refused({"tag", "--move", "live"}, "name the run");
  refused({"tag", "fanout", "--move", "live"}, "such as fanout/2");

  ok({"tag", "fanout/2", "live"});
  EXPECT_EQ(json({"runs", "fanout", "--tag", "live"}).size(), 1);
  expect(1, act({"throw"}));
  EXPECT_THAT(ok({"tag", "latest", "--move", "live"}).err, HasSubstr("its status is failed"));
}

TEST_F(Tags, AnImportPromotesNoRun) {
  ok({"fanout", "--tag", "live", "--tag", "theirs"});
  hand_over("fanout/1");
  ok({"fanout"});
  ok({"tag", "fanout/1", "--move", "live"});
  import();
  EXPECT_EQ(json({"tag", "fanout/2"}), Json({"theirs"}));
}

}  // namespace
}  // namespace flowrun::testing
