// What `flowrun import` refuses, leaving nothing behind.

#include "storage/storage.hpp"
#include "store/archives/run_archive.hpp"
#include "store/archives/tar.hpp"
#include "store/catalog.hpp"
#include "store/schema.hpp"

namespace flowrun::testing {
namespace {

/// A sound archive, taken apart so that a test can spoil it.
class BadArchives : public Storage {
 protected:
  void SetUp() override {
    ok(keeping(weights, "echo said"));
    hand_over("exec");
    const Descriptor file = open_file(path("run.tar.zst"), O_RDONLY);
    TarReader tar(file.get());
    while (const auto name = tar.next())
      tar.read([&](std::string_view chunk) { files[*name] += chunk; });
    manifest = Json::parse(files.extract(RunManifest::file_name).mapped());
  }

  void add(const std::string& name, const std::string& bytes) {
    files[name] = bytes;
    manifest["files"][name] = Digest::of(bytes).hex();
  }
  void change_catalog(const std::string& sql) {
    write("changed.sqlite", files.at("catalog.sqlite"));
    Database(path("changed.sqlite"), catalog_migrations).run(sql, {});
    add("catalog.sqlite", read("changed.sqlite"));
  }

  void expect_file_refused(const std::string& name, const std::string& complaint) const {
    refused({"import", name}, complaint);
    EXPECT_THAT(json({"runs"}), IsEmpty());
    for (const char* folder : {"theirs/logs", "theirs/programs", "theirs/scratch"})
      EXPECT_THAT(files_under(path(folder)), IsEmpty());
  }
  void repack(const std::string& file) const {
    std::string bytes;
    TarWriter tar([&](std::string_view chunk) { bytes += chunk; });
    tar.add_bytes(RunManifest::file_name, manifest.dump());
    for (const auto& [name, content] : files) tar.add_bytes(name, content);
    tar.finish();
    write(file, bytes);
  }
  void expect_refused(const std::string& complaint) const {
    repack("bad");
    expect_file_refused("bad", complaint);
  }

  Json manifest;
  std::map<std::string, std::string> files;
  const std::string blob = "blobs/" + Digest::of(weights).hex();
};

TEST_F(BadArchives, ThatAreNoneOrCutShort) {
  expect_file_refused("absent", "cannot import absent: there is no such file");
  expect_file_refused("kept", "not an exported run");
  write("empty");
  expect_file_refused("empty", "not an exported run");
  const std::string whole = read("run.tar.zst");
  write("cut", whole.substr(0, whole.size() - 100'000));
  expect_file_refused("cut", "it is damaged");
  import();
  EXPECT_TRUE(has_kept("exec/1", weights));
}

TEST_F(BadArchives, OfALaterVersion) {
  change_catalog("PRAGMA user_version = 1000");
  expect_refused("upgrade flowrun");
  manifest["format"] = 2;
  expect_refused("it is of format 2");
}

TEST_F(BadArchives, WithAChangedFile) {
  for (auto& [name, content] : files) {
    content[0] ^= 1;
    expect_refused(name + " in it is damaged");
    content[0] ^= 1;
  }
}

TEST_F(BadArchives, ThatLackABlob) {
  files.erase(blob);
  expect_refused("it lacks " + blob);
  manifest["files"].erase(blob);
  expect_refused("it lacks " + blob);
}

TEST_F(BadArchives, WithNamesThatLeadElsewhere) {
  for (const std::string name : {"logs/1/../../../../../out", "logs/1/..", "../../../out"}) {
    files[name] = "x";
    expect_refused("is not on its list of files");
    add(name, "x");
    expect_refused("is no file of an exported run");
    files.erase(name);
    manifest["files"].erase(name);
  }
  EXPECT_FALSE(fs::exists(path("out")));
}

TEST_F(BadArchives, CannotClaimJobsOnAHost) {
  change_catalog("UPDATE attempts SET host = 'nowhere.invalid', job = 'j', finished = NULL");
  repack("claiming");
  ok({"import", "claiming"});
  Catalog catalog(path("theirs/catalog.sqlite"));
  EXPECT_THAT(catalog.jobs_of(1), IsEmpty());
  EXPECT_EQ(catalog.attempts({1, 0}).at(0).job, "j");
}

TEST_F(BadArchives, WithACatalogThatMakesNoSense) {
  change_catalog("UPDATE runs SET flow = '../out'");
  expect_refused("cannot be the name of a run");
  change_catalog("UPDATE tasks SET origin_run = 7");
  expect_refused("lacks the run with id 7");
  change_catalog("UPDATE runs SET resumed_from = id");
  expect_refused("resumes a later run");
  add("catalog.sqlite", weights);
  expect_refused("its catalog cannot be read");
}

}  // namespace
}  // namespace flowrun::testing
