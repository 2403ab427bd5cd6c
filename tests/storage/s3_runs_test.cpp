// Runs whose blobs are in S3.

#include "storage/storage.hpp"

namespace flowrun::testing {
namespace {

using S3Runs = StorageWithS3;

TEST_F(S3Runs, KeepTheirBlobsInTheBucket) {
  configure(minio.store_table() + "cache = '0'\n");
  write("input", std::string(100'000, 'x') + "\nshort\n");
  ok({"files", "--input", "input"});
  EXPECT_EQ(ok({"get", "files/1/count/report"}).out, "2 lines\n");
  EXPECT_THAT(files_under(path("store/blobs")), IsEmpty());
  EXPECT_THAT(files_under(path("store/cache")), ElementsAre(path("store/cache/usage")));
  EXPECT_THAT(files_under(minio.data() / "bucket/blobs"), Not(IsEmpty()));
}

TEST_F(S3Runs, SendAFileThatIsLargerThanTheirMemory) {
  configure(minio.store_table() + "cache = '0'\n");
  ok({"exec", "--with", "memory=128MiB", "--output", "large", "--", "truncate", "--size=300M",
      "large"});
  ok({"get", "exec/1/command/large", "-o", "copy"});
  EXPECT_EQ(fs::file_size(path("copy")), std::uint64_t{300} << 20);
}

TEST_F(S3Runs, LoseNoTaskToAnOutage) {
  configure(minio.store_table());
  const auto run = start(keeping(weights, gate));
  ASSERT_TRUE(appears("started"));
  minio.stop();
  write("go");
  ASSERT_TRUE(eventually([&] { return occurrences(run->err(), "is out of reach") > 0; }));
  minio.start();
  EXPECT_EQ(run->wait().status, 0) << run->err();
  EXPECT_EQ(tasks_by("attempts")["command"], 1);
  fs::remove_all(path("store/cache"));
  EXPECT_TRUE(has_kept("exec/1", weights));
}

TEST_F(S3Runs, AreCancelledWhileAListIsSplitInAnOutage) {
  configure(minio.store_table() + "patience = '1h'\n");
  environment["PROBE"] = "long_list";
  const auto run = start({built_program("probe")});
  ASSERT_TRUE(eventually([&] { return files_under(path("store/claims")).size() > 20; }));
  minio.stop();
  ASSERT_TRUE(eventually([&] { return occurrences(run->err(), "is out of reach") > 0; }));
  ok({"cancel", "long_list/1"});
  EXPECT_EQ(run->wait().status, 130);
}

TEST_F(S3Runs, FailWhenPatienceEndsAndCanBeResumed) {
  configure(minio.store_table() + "patience = '300ms'\n");
  const auto run = start(keeping(weights, gate));
  ASSERT_TRUE(appears("started"));
  minio.stop();
  write("go");
  EXPECT_EQ(run->wait().status, 1);
  EXPECT_THAT(run->err(), HasSubstr("was out of reach for 300ms"));
  minio.start();
  configure(minio.store_table());
  ok({"resume"});
  EXPECT_TRUE(has_kept("exec/2", weights));
}

TEST_F(S3Runs, DoNotStartWithoutTheBucketOrItsCredentials) {
  const auto complaint = [&] { return expect(1, {"exec", "--", "touch", "ran"}).err; };
  configure(minio.store_table("s3://no-such-bucket") + "patience = '1h'\n");
  EXPECT_THAT(complaint(), HasSubstr("s3://no-such-bucket: the bucket does not exist"));

  configure(minio.store_table() + "patience = '1h'\n");
  environment["AWS_SECRET_ACCESS_KEY"] = "wrong";
  EXPECT_THAT(complaint(), HasSubstr("does not accept the credentials"));
  environment["AWS_ACCESS_KEY_ID"] = "unknown";
  EXPECT_THAT(complaint(), HasSubstr("InvalidAccessKeyId"));
  environment["AWS_ACCESS_KEY_ID"] = environment["AWS_SECRET_ACCESS_KEY"] = std::nullopt;
  EXPECT_THAT(complaint(), HasSubstr("found no credentials"));
  EXPECT_FALSE(fs::exists(path("ran")));
  EXPECT_FALSE(fs::exists(path("store/places.json")));
}

TEST_F(S3Runs, TakeCredentialsFromAProfile) {
  configure(minio.store_table() + "cache = '0'\n");
  environment["AWS_ACCESS_KEY_ID"] = environment["AWS_SECRET_ACCESS_KEY"] = std::nullopt;
  environment["AWS_PROFILE"] = "lab";
  write(*environment["AWS_SHARED_CREDENTIALS_FILE"],
        fmt::format("[lab]\naws_access_key_id = {}\naws_secret_access_key = {}\n",
                    Minio::access_key, Minio::secret_key));
  ok(keeping(weights));
  EXPECT_TRUE(has_kept("exec/1", weights));
}

TEST_F(S3Runs, StayReadableWhateverTheSettingsBecome) {
  const std::vector<std::string> settings{
      "", minio.store_table() + "cache = '0'\n", "[store]\nblobs = 'shared'\n",
      minio.store_table("s3://bucket/later/") + "cache = '0'\n"};
  for (std::size_t i = 0; i < settings.size(); ++i) {
    configure(settings[i]);
    ok(keeping(noise(100'000, i)));
  }
  for (const std::string& text : {settings[1], settings[2], std::string()}) {
    configure(text);
    for (std::size_t i = 0; i < settings.size(); ++i)
      EXPECT_TRUE(has_kept(fmt::format("exec/{}", i + 1), noise(100'000, i))) << i << text;
  }
}

TEST_F(S3Runs, MoveBetweenAFolderStoreAndAnS3Store) {
  expect(1, {"checkpoints"});
  ok(keeping(weights));
  ok({"export", "checkpoints", "-o", "failed.run"});
  ok({"export", "exec", "-o", "weights.run"});

  use_store("cloud");
  configure(minio.store_table() + "cache = '0'\n");
  ok({"import", "weights.run"});
  ok({"import", "failed.run"});
  EXPECT_THAT(ok({"resume"}).out, HasSubstr("Starting at epoch 3"));
  EXPECT_THAT(files_under(path("cloud/blobs")), IsEmpty());
  ok({"export", "checkpoints", "-o", "resumed.run"});
  ok({"export", "exec", "-o", "weights.run"});

  use_store("third");
  unconfigure();
  minio.stop();
  ok({"import", "resumed.run"});
  ok({"import", "weights.run"});
  EXPECT_EQ(get("checkpoints/2/train/loss"), 1.0 / 64);
  EXPECT_TRUE(has_kept("exec/1", weights));
}

}  // namespace
}  // namespace flowrun::testing
