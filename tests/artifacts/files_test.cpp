#include <sys/stat.h>

#include <fstream>

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/file.hpp>
#include <flowrun/artifacts/values.hpp>

#include "common/temporary_store.hpp"
#include "common/throws.hpp"

namespace flowrun {
namespace {

struct Files : ::testing::Test, testing::TemporaryStore {
  TemporaryFolder work;
  const std::string large = std::string(300000, 'x');

  fs::path file_with(const fs::path& name, std::string_view content) const {
    fs::create_directories((work.path() / name).parent_path());
    write_file(work.path() / name, content);
    return work.path() / name;
  }
};

TEST_F(Files, KeepTheirContentAndName) {
  for (const std::string& content : {std::string(), std::string("small"), large}) {
    const auto file =
        load_artifact<File>(store, save_artifact(store, File(file_with("a.txt", content))));
    EXPECT_EQ(file.name(), "a.txt");
    EXPECT_EQ(file.size(), content.size());
    EXPECT_EQ(file.read(), content);
    EXPECT_EQ(std::string(std::istreambuf_iterator<char>(*file.open()), {}), content);
    EXPECT_EQ(read_file(file.path()), content);
    EXPECT_EQ(file.path().filename(), "a.txt");
  }
}

TEST_F(Files, EqualBytesAreStoredOnce) {
  const Artifact first = save_artifact(store, File(file_with("a", large)));
  const std::size_t blobs = blob_count();
  EXPECT_EQ(save_artifact(store, File(file_with("a", large))), first);
  EXPECT_EQ(blob_count(), blobs);
}

TEST_F(Files, WritingToAnInputLeavesTheStoreAlone) {
  const Artifact stored = save_artifact(store, File(file_with("a", large)));
  const auto input = load_artifact<File>(store, stored);
  std::ofstream(input.path(), std::ios::app) << "more";
  EXPECT_EQ(load_artifact<File>(store, save_artifact(store, input)).read(), large + "more");
  EXPECT_EQ(load_artifact<File>(store, stored).read(), large);
}

TEST_F(Files, DamageIsNoticedAndStoringAgainRepairsIt) {
  const File original(file_with("a", large));
  const Artifact stored = save_artifact(store, original);
  write_file(store.blobs().path_of(*store.envelope(stored).blob), std::string(large.size(), 'y'));
  EXPECT_ERROR(load_artifact<File>(store, stored).read(), "is damaged");
  EXPECT_ERROR(export_artifact(store, stored, work.path() / "out"), "is damaged");
  EXPECT_FALSE(fs::exists(work.path() / "out"));
  save_artifact(store, original);
  EXPECT_EQ(load_artifact<File>(store, stored).read(), large);
}

TEST_F(Files, AMissingFileIsNamed) {
  EXPECT_ERROR(save_artifact(store, File(work.path() / "nope")), "nope: No such file");
  EXPECT_ERROR(save_artifact(store, File(work.path())), "it is not a file");
}

TEST_F(Files, ADirectoryRoundTrips) {
  file_with("tree/deep/er/big", large);
  fs::permissions(file_with("tree/run.sh", "true"), fs::perms::owner_all);
  fs::create_directory(work.path() / "tree/empty");
  fs::create_symlink("run.sh", work.path() / "tree/link");

  const Artifact stored = save_artifact(store, Directory(work.path() / "tree"));
  const fs::path copy = load_artifact<Directory>(store, stored).path();
  EXPECT_EQ(read_file(copy / "deep/er/big"), large);
  EXPECT_EQ(read_file(copy / "link"), "true");
  EXPECT_TRUE(fs::is_directory(copy / "empty"));
  EXPECT_NE(fs::status(copy / "run.sh").permissions() & fs::perms::owner_exec, fs::perms::none);
  EXPECT_EQ(save_artifact(store, Directory(copy)), stored);
}

TEST_F(Files, ADirectoryCannotWriteOutsideItsFolder) {
  const Artifact file = save_artifact(store, File(file_with("a", "x")));
  const Artifact tree = save_document(store, {{"../escaped", artifact_node(file)}}, "directory");
  EXPECT_ERROR(export_artifact(store, tree, work.path() / "out"), "leads out of its folder");
  EXPECT_FALSE(fs::exists(work.path() / "escaped"));
}

TEST_F(Files, ADirectoryKeepsBrokenAndCircularLinksAsLinks) {
  const std::map<std::string, std::string> links{{"broken", "gone"}, {"self", "self"},
                                                 {"a/up", ".."},     {"above", ".."},
                                                 {"a/to-b", "../b"}, {"b/to-a", "../a"}};
  const fs::path tree = work.path() / "tree";
  for (const auto& [name, target] : links) {
    fs::create_directories((tree / name).parent_path());
    fs::create_symlink(target, tree / name);
  }
  ASSERT_EQ(::mkfifo((tree / "pipe").c_str(), 0600), 0);
  const fs::path copy =
      load_artifact<Directory>(store, save_artifact(store, Directory(tree))).path();
  for (const char* name : {"broken", "self", "a/up", "above"})
    EXPECT_EQ(fs::read_symlink(copy / name), links.at(name));
  EXPECT_EQ(fs::read_symlink(copy / "a/to-b/to-a"), "../a");
}

TEST_F(Files, ADirectoryIsNeverWrittenThroughALink) {
  const Document file = artifact_node(save_artifact(store, File(file_with("a", "x"))));
  const fs::path outside = work.path() / "outside";
  fs::create_directories(outside);
  fs::create_directories(work.path() / "out");
  fs::create_symlink(outside, work.path() / "out/there");
  fs::create_symlink(outside / "c", work.path() / "out/file");
  const Document entries{{"stored", outside.native()},
                         {"stored/a", file},
                         {"there/b", file},
                         {"there/empty", nullptr},
                         {"file", file}};
  export_artifact(store, save_document(store, entries, "directory"), work.path() / "out");
  EXPECT_TRUE(fs::is_empty(outside));
  EXPECT_EQ(read_file(work.path() / "out/there/b"), "x");
}

}  // namespace
}  // namespace flowrun
