// gc and verify where blobs are outside the store.

#include <flowrun/artifacts/bucket_client.hpp>

#include "storage/storage.hpp"
#include "store/catalog.hpp"
#include "store/schema.hpp"

namespace flowrun::testing {
namespace {

fs::path name_of_blob(const std::string& bytes) { return Digest::of(bytes).hex().insert(2, "/"); }

using SharedCleanup = Storage;

TEST_F(SharedCleanup, FreesABlobWhenItsLastStoreLetsGo) {
  configure("[store]\nblobs = 'shared'\n");
  const std::string own = noise(100'000, 1);
  ok(keeping(weights));
  use_store("second");
  ok(keeping(weights));
  ok(keeping(own));
  EXPECT_THAT(ok({"gc", "--keep-last", "0"}).err, HasSubstr("for other stores"));
  EXPECT_FALSE(fs::exists(path("shared") / name_of_blob(own)));
  use_store("store");
  EXPECT_TRUE(has_kept("exec/1", weights));
  ok({"gc", "--keep-last", "0"});
  EXPECT_EQ(files_under(path("shared")).size(), 4);  // Two for each store.
}

TEST_F(SharedCleanup, AStoreThatIsGoneHoldsNothingOnceItsFileIsDeleted) {
  configure("[store]\nblobs = 'shared'\n");
  ok(keeping(weights));
  const fs::path first = files_under(path("shared/stores")).at(0);
  use_store("second");
  ok({"exec", "--", "true"});
  ok({"gc"});
  EXPECT_TRUE(fs::exists(path("shared") / name_of_blob(weights)));
  fs::remove(first);
  ok({"gc"});
  EXPECT_FALSE(fs::exists(path("shared") / name_of_blob(weights)));
}

TEST_F(SharedCleanup, WaitsUntilAStoreOfAnEarlierReleaseHasMarkedItsBlobs) {
  configure("[store]\nblobs = 'shared'\n");
  ok(keeping(weights));
  fs::remove_all(path("shared/marked"));
  for (const fs::path& file : files_under(path("shared"))) {
    if (file.has_extension()) fs::remove(file);
  }
  use_store("second");
  ok(keeping(weights));
  EXPECT_THAT(ok({"gc", "--keep-last", "0"}).err, HasSubstr("run gc in each"));
  use_store("store");
  ok({"gc"});
  use_store("second");
  EXPECT_THAT(ok({"gc"}).err, HasSubstr("for other stores"));
  use_store("store");
  ok({"verify"});
}

TEST_F(SharedCleanup, AWriterWaitsForASweepAndStoresAgainWhatThatRemoves) {
  configure("[store]\nblobs = 'shared'\n");
  ok(keeping(weights));
  write("shared/sweeps/under-way");
  use_store("second");
  const auto writer = start(keeping(weights));
  const fs::path blob = path("shared") / name_of_blob(weights);
  ASSERT_TRUE(eventually([&] { return entries_of(blob.parent_path()).size() >= 3; }));  // Its mark.
  fs::remove(blob);
  fs::remove(path("shared/sweeps/under-way"));
  EXPECT_EQ(writer->wait().status, 0);
  EXPECT_TRUE(has_kept("exec/1", weights));
}

TEST_F(SharedCleanup, IsSafeBesideAnotherStoresRuns) {
  configure("[store]\nblobs = 'shared'\n");
  const auto churn = [&](const char* store) {
    use_store(store);
    Command loop = command({});
    loop.arguments = {
        "sh", "-ec",
        R"(for i in 1 2 3 4 5 6; do "$0" "$1"; "$0" verify; "$0" gc --keep-last 0; done)",
        built_program("flowrun"), built_program("ordeal")};
    return std::make_unique<Started>(loop);
  };
  const std::array loops{churn("store"), churn("second")};
  for (const auto& loop : loops) EXPECT_EQ(loop->wait().status, 0) << loop->err();
}

TEST_F(SharedCleanup, ReplacedCheckpointsGoUnlessAnotherStoreHasThem) {
  configure("[store]\nblobs = 'shared'\n");
  expect(1, act({"checkpoints; throw"}));
  EXPECT_EQ(large_files_under(path("shared")), 1);
  use_store("second");
  ok(act({"checkpoints; true"}));
  EXPECT_EQ(large_files_under(path("shared")), 1);
  use_store("store");
  ok({"verify"});
}

TEST_F(SharedCleanup, ACopyOfAStoreIsAnotherStore) {
  configure("[store]\nblobs = 'shared'\n");
  ok(keeping(weights));
  fs::copy(path("store"), path("copy"), fs::copy_options::recursive);
  use_store("copy");
  ok({"gc", "--keep-last", "0"});
  use_store("store");
  EXPECT_TRUE(has_kept("exec/1", weights));
}

TEST_F(SharedCleanup, ACopyIsSafeFromItsOriginalAfterOneGc) {
  configure("[store]\nblobs = 'shared'\n");
  ok(keeping(weights));
  fs::copy(path("store"), path("copy"), fs::copy_options::recursive);
  use_store("copy");
  ok({"gc"});
  use_store("store");
  ok({"gc", "--keep-last", "0"});
  use_store("copy");
  EXPECT_TRUE(has_kept("exec/1", weights));
}

TEST_F(SharedCleanup, BlobsThatAreMovedThereByHandAreSafe) {
  ok(keeping(weights));
  configure("[store]\nblobs = 'shared'\n");
  ok({"exec", "--", "true"});
  use_store("second");
  ok(keeping(noise(100'000, 1)));
  EXPECT_THAT(ok({"gc", "--keep-last", "0"}).err, HasSubstr("run gc in each"));
  use_store("store");
  ok({"gc"});
  fs::copy(path("store/blobs"), path("shared"), fs::copy_options::recursive);
  fs::remove_all(path("store/blobs"));
  fs::last_write_time(path("shared") / name_of_blob(weights),
                      fs::file_time_type::clock::now() - std::chrono::years(1));
  use_store("second");
  ok({"gc"});
  use_store("store");
  EXPECT_TRUE(has_kept("exec/1", weights));
}

TEST_F(SharedCleanup, NeitherStoreHarmsTheOtherIfOneWritesIntoTheOthersFolder) {
  ok(keeping(weights));
  use_store("guest");
  configure("[store]\nblobs = 'store/blobs'\n");
  ok(keeping(noise(100'000, 1)));
  EXPECT_THAT(ok({"gc"}).err, HasSubstr("belongs to another store"));
  use_store("store");
  ok({"gc"});
  EXPECT_TRUE(has_kept("exec/1", weights));
  use_store("guest");
  EXPECT_TRUE(has_kept("exec/1", noise(100'000, 1)));
}

TEST_F(SharedCleanup, SoIsACopyAtTheSamePath) {
  configure("[store]\nblobs = 'shared'\n");
  ok({"exec", "--", "true"});
  fs::rename(path("store"), path("original"));
  fs::copy(path("original"), path("store"), fs::copy_options::recursive);
  ok(keeping(weights));
  fs::rename(path("store"), path("copy"));
  fs::rename(path("original"), path("store"));
  ok({"gc"});
  EXPECT_TRUE(fs::exists(path("shared") / name_of_blob(weights)));
}

TEST_F(SharedCleanup, AStoreWhoseBlobsAreALinkJoinsWhatItLeadsTo) {
  ok(keeping(weights));
  fs::create_directory(path("guest"));
  fs::create_directory_symlink(path("store/blobs"), path("guest/blobs"));
  use_store("guest");
  ok(keeping(noise(100'000, 1)));
  for (const char* store : {"guest", "store"}) {
    use_store(store);
    ok({"gc"});
  }
  EXPECT_TRUE(has_kept("exec/1", weights));
  use_store("guest");
  EXPECT_TRUE(has_kept("exec/1", noise(100'000, 1)));
}

TEST_F(SharedCleanup, FilesThatFlowrunDidNotWriteStay) {
  configure("[store]\nblobs = 'shared'\n");
  const Words files{"store/users/list.csv", "store/claims/2025.csv",
                    "shared/" + Digest::of("").hex()};
  for (const std::string& file : files) write(file, "mine");
  ok(keeping(weights));
  ok({"gc", "--keep-last", "0"});
  EXPECT_FALSE(fs::exists(path("shared") / name_of_blob(weights)));
  for (const std::string& file : files) EXPECT_EQ(read(file), "mine") << file;
}

TEST_F(SharedCleanup, AFolderThatIsNotMountedIsNotTakenForDamage) {
  configure("[store]\nblobs = 'shared'\n");
  ok(keeping(weights));
  fs::rename(path("shared"), path("disk"));
  fs::create_directory(path("shared"));
  EXPECT_THAT(expect(1, {"resume"}).err, HasSubstr("Mount it"));
  unconfigure();
  EXPECT_THAT(ok({"resume"}).err, HasSubstr("its result was reused"));
  EXPECT_THAT(expect(1, {"gc"}).err, HasSubstr("places.json"));
}

class BucketCleanup : public StorageWithS3 {
 protected:
  void SetUp() override {
    StorageWithS3::SetUp();
    configure(minio.store_table() + "patience = '300ms'\n");
  }
  bool holds(const fs::path& name) const {
    return fs::exists(minio.data() / "bucket/blobs" / name);
  }
  void put(const std::string& name, const std::string& bytes) {
    write("object", bytes);
    for (const auto& [key, value] : minio.variables()) before_[key] = variable(key);
    change_environment(minio.variables());
    BucketClient client({"s3://bucket/blobs", minio.endpoint()}, built_program("flowrun-s3"));
    EXPECT_EQ(client.ask({BucketRequest::Verb::upload, name, path("object"), 60'000}).error, "");
    change_environment(before_);
  }

 private:
  EnvironmentChanges before_;
};

TEST_F(BucketCleanup, FreesObjectsBesideARunningFlow) {
  ok(keeping(weights));
  ok(keeping(noise(100'000, 1)));
  put("notes.txt", "mine");
  ok({"rm", "exec/1"});
  const auto running = start(act({std::string("checkpoint; ") + gate}));
  ASSERT_TRUE(appears("started"));
  EXPECT_GT(json({"du"})["bytes_unneeded"], weights.size());
  ok({"gc", "--dry-run"});
  EXPECT_TRUE(holds(name_of_blob(weights)));
  ok({"gc"});
  EXPECT_FALSE(holds(name_of_blob(weights)));
  EXPECT_FALSE(fs::exists(path("store/cache") / name_of_blob(weights)));
  EXPECT_TRUE(holds("notes.txt"));
  write("go");
  EXPECT_EQ(running->wait().status, 0);
  ok({"verify"});
}

TEST_F(BucketCleanup, ARunFreesItsReplacedCheckpointsAndGcSparesTheLast) {
  const auto running = start(act({std::string("checkpoints; ") + gate + "; false"}));
  ASSERT_TRUE(appears("started"));
  EXPECT_TRUE(eventually([&] { return large_files_under(minio.data() / "bucket") == 1; }));
  EXPECT_EQ(json({"gc"})["blobs"]["count"], 0);
  write("go");
  EXPECT_EQ(running->wait().status, 1);
  EXPECT_EQ(large_files_under(path("store/cache")), 1);
  ok({"verify"});
}

TEST_F(BucketCleanup, WaitsForJobsThatMayBeAdopted) {
  expect(1, act({"throw"}));
  Database(path("store/catalog.sqlite"), catalog_migrations)
      .run("UPDATE attempts SET host = 'cloud', job = 'ours', finished = NULL", {});
  put("jobs/ours/result", "done");
  put(name_of_blob(weights), weights);
  EXPECT_THAT(ok({"gc"}).err, HasSubstr("actions/1 may have jobs that use it"));
  EXPECT_TRUE(holds(name_of_blob(weights)));

  ok({"rm", "actions/1", "--force"});
  ok({"gc"});
  EXPECT_FALSE(holds(name_of_blob(weights)));
  EXPECT_FALSE(holds("jobs/ours/result"));
}

TEST_F(BucketCleanup, LeavesWhatOtherStoresAndTheirJobsMayNeed) {
  ok(keeping(weights));
  put("jobs/theirs/result", "done");
  EXPECT_THAT(ok({"gc", "--keep-last", "0"}).err,
              HasSubstr("jobs/theirs/ in it is another store's"));

  configure(minio.store_table("s3://bucket/team"));
  use_store("first");
  ok(keeping(weights));
  use_store("second");
  ok(keeping(weights));
  EXPECT_THAT(ok({"gc", "--keep-last", "0"}).err, HasSubstr("for other stores"));
  use_store("first");
  EXPECT_TRUE(holds(name_of_blob(weights)));
  ok({"verify"});
  ok({"gc", "--keep-last", "0"});
  EXPECT_FALSE(holds("../team" / name_of_blob(weights)));
}

TEST_F(BucketCleanup, VerifyLooksPastTheCacheAndResumeMendsAnObject) {
  ok(keeping(weights));
  put(name_of_blob(weights), "rotten");
  EXPECT_THAT(expect(1, {"verify"}).out, HasSubstr("exec/1/command/kept: "));
  fs::remove_all(path("store/cache"));
  ok({"resume"});
  EXPECT_THAT(ran(), ElementsAre("command"));
  ok({"verify"});
}

TEST_F(BucketCleanup, AnOutageIsNotTakenForDamage) {
  ok(keeping(weights));
  fs::remove_all(path("store/cache"));
  minio.stop();
  unconfigure();
  const Finished verified = expect(1, {"verify"});
  EXPECT_THAT(verified.err, HasSubstr("out of reach"));
  EXPECT_EQ(verified.out, "");
  expect(1, {"gc"});
  EXPECT_THAT(ok({"resume"}).err, HasSubstr("its result was reused"));
}

}  // namespace
}  // namespace flowrun::testing
