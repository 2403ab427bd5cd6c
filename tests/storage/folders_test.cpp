// Blobs in a shared folder, and the settings that need no server.

#include <sys/stat.h>

#include "storage/storage.hpp"

namespace flowrun::testing {
namespace {

using SharedFolder = Storage;

dev_t device_of(const fs::path& path) {
  struct stat facts{};
  return ::stat(path.c_str(), &facts) == 0 ? facts.st_dev : 0;
}

TEST_F(SharedFolder, HoldsOneCopyForManyStores) {
  configure("[store]\nblobs = 'shared'\n");
  ok(keeping(weights));
  const std::uint64_t bytes = bytes_under(path("shared"));
  EXPECT_GT(bytes, weights.size());
  use_store("second");
  ok(keeping(weights));
  EXPECT_LT(bytes_under(path("shared")), bytes + 1000);
  EXPECT_THAT(files_under(path("second/blobs")), IsEmpty());
  unconfigure();
  EXPECT_TRUE(has_kept("exec/1", weights));
}

TEST_F(SharedFolder, MayBeOnAnotherFileSystem) {
  if (!fs::exists("/dev/shm") || device_of("/dev/shm") == device_of(work.path()))
    GTEST_SKIP() << "/dev/shm is not a second file system";
  const TemporaryFolder elsewhere("/dev/shm");
  configure(fmt::format("[store]\nblobs = '{}'\n", elsewhere.path().native()));
  ok(keeping(weights));
  EXPECT_TRUE(has_kept("exec/1", weights));
  EXPECT_THAT(files_under(elsewhere.path()), Not(IsEmpty()));
  EXPECT_THAT(files_under(path("store/scratch")), IsEmpty());
}

TEST_F(SharedFolder, ADamagedBlobYieldsToASoundCopyElsewhere) {
  ok(keeping(weights));
  configure("[store]\nblobs = 'shared'\n");
  ok(keeping(weights));
  for (const fs::path& file : files_under(path("shared"))) write_file(file, "rotten");
  EXPECT_TRUE(has_kept("exec/2", weights));
  fs::remove_all(path("store/blobs"));
  EXPECT_THAT(expect(1, {"get", "exec/2/command/kept"}).err, HasSubstr("is damaged"));
}

TEST_F(Storage, RefusesPlacesThatCannotHoldBlobs) {
  configure("[store]\nblobs = 's3://'\n");
  refused({"runs"}, "names no bucket");
  configure("[store]\nblobs = 's3://bucket'\nendpoint = '127.0.0.1'\n");
  refused({"runs"}, "must start with https:// or http://");
  configure("[store]\nblobs = 'store/cache/mine'\n");
  refused({"runs"}, "cannot be in the cache");
  configure("[store]\nblobs = 'flowrun.toml/blobs'\n");
  EXPECT_THAT(expect(1, keeping(weights)).err, HasSubstr("cannot create"));
}

TEST_F(Storage, FlowsAndTheCommandLoadNoS3Library) {
  const auto libraries_of = [](const std::string& program) {
    return run_and_capture({.arguments = {"ldd", built_program(program)}}).output;
  };
  EXPECT_THAT(libraries_of("flowrun-s3"), HasSubstr("libaws"));
  EXPECT_THAT(libraries_of("files"), Not(HasSubstr("libaws")));
  EXPECT_THAT(libraries_of("flowrun"), Not(HasSubstr("libaws")));
}

}  // namespace
}  // namespace flowrun::testing
