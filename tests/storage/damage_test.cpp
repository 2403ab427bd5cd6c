// Blobs, programs and catalogs that are damaged, missing, or from a later version.

#include "storage/ordeal.hpp"
#include "store/catalog.hpp"
#include "store/loss_check.hpp"
#include "store/schema.hpp"

namespace flowrun::testing {
namespace {

class Damage : public Ordeal {
 public:
  static void flip_a_bit(const fs::path& file) {
    std::string bytes = read_file(file);
    bytes[bytes.size() / 2] ^= 1;
    write_file(file, bytes);
  }
  std::map<fs::path, Digest> contents() const {
    std::map<fs::path, Digest> all;
    for (const fs::path& file : files_under(path("store"))) all[file] = Digest::of_file(file);
    return all;
  }
};

TEST_F(Damage, ToAnyBlobIsFoundAndMendedByResume) {
  ok(ordeal({"--width", "1"}));
  ok({"gc"});
  const std::vector<fs::path> blobs = files_under(path("store/blobs"));
  ASSERT_GT(blobs.size(), 5);
  for (const fs::path& blob : blobs) {
    for (const bool is_missing : {false, true}) {
      SCOPED_TRACE(blob);
      is_missing ? void(fs::remove(blob)) : flip_a_bit(blob);
      const std::string report = expect(1, {"verify"}).out;
      EXPECT_THAT(report, ::testing::ContainsRegex("^ordeal/[0-9]+/(start|grow.0|join)"));
      EXPECT_THAT(report, HasSubstr(blob.native() + (is_missing ? " is missing" : " is damaged")));
      ok({"resume"});
      EXPECT_LE(ran().size(), 1);
      ok({"verify"});
    }
  }
  EXPECT_TRUE(has_unbroken_result(1));
}

TEST_F(Damage, IsNamedByEveryArtifactThatItHits) {
  ok(keeping(weights));
  ok(keeping(noise(100'000, 1)));
  ok(keeping(weights));
  flip_a_bit(path("store/blobs") / Digest::of(weights).hex().insert(2, "/"));
  Words hit;
  const Json verdict = Json::parse(expect(1, {"verify", "--json"}).out);
  for (const Json& damage : verdict["damage"]) hit.push_back(damage["subject"]);
  EXPECT_THAT(hit, ElementsAre("exec/3/command/kept", "exec/1/command/kept"));
  EXPECT_THAT(ok({"resume", "--dry-run"}).out, HasSubstr("its stored result is damaged"));
}

TEST_F(Damage, ToAnInputNeverReachesAStep) {
  const std::string text(100'000, 'x');
  write("input", text);
  ok({"files", "--input", "input"});
  fs::remove(path("input"));
  flip_a_bit(path("store/blobs") / Digest::of(text).hex().insert(2, "/"));
  EXPECT_THAT(expect(1, {"verify"}).out, HasSubstr("files/1/parameters/input: "));
  EXPECT_THAT(expect(1, {"resume", "--from", "split"}).err, HasSubstr("is damaged"));
  write("input", text);
  ok({"resume", "--input", "input"});
  ok({"verify"});
}

TEST_F(Damage, ToACheckpointMakesItsTaskStartAfresh) {
  expect(1, act({"checkpoint; test -e mended"}));
  for (const fs::path& blob : files_under(path("store/blobs"))) flip_a_bit(blob);
  EXPECT_THAT(expect(1, {"verify"}).out, HasSubstr("actions/1/act.0/checkpoint: "));
  write("mended");
  EXPECT_THAT(ok({"resume"}).err, HasSubstr("act.0 starts afresh"));
  EXPECT_EQ(get("actions/2/act.0/result"), "test -e mended");
}

TEST_F(Damage, ToAProgramIsFoundAndNeverRun) {
  fs::copy_file(built_program("caching"), path("mine"));
  ok({path("mine")});
  flip_a_bit(files_under(path("store/programs")).at(0));
  EXPECT_THAT(expect(1, {"verify"}).out, HasSubstr("caching/1: its executable"));
  fs::rename(path("mine"), path("away"));
  EXPECT_THAT(expect(1, {"resume"}).err, HasSubstr("is damaged"));
  fs::rename(path("away"), path("mine"));
  ok({"resume"});
  ok({"verify"});
}

TEST_F(Damage, ToAnEnvelopeStopsGcFromGuessing) {
  ok(keeping(weights));
  const fs::path payload = path("store/blobs") / Digest::of(weights).hex().insert(2, "/");
  for (const fs::path& blob : files_under(path("store/blobs"))) {
    if (blob != payload) flip_a_bit(blob);
  }
  EXPECT_THAT(expect(1, {"gc"}).err, HasSubstr("no blob is removed until exec/1/command/kept"));
  EXPECT_TRUE(fs::exists(payload));
  ok({"gc", "--keep-last", "0"});
  EXPECT_THAT(files_under(path("store/blobs")), IsEmpty());
}

TEST_F(Damage, ToEnvelopesIsMarkedByShow) {
  write("input", std::string(2000, 'x'));
  ok({"files", "--input", "input"});
  for (const fs::path& blob : files_under(path("store/blobs"))) flip_a_bit(blob);
  const Finished shown = ok({"show"});
  EXPECT_THAT(shown.out, HasSubstr("lines = (damaged)"));
  EXPECT_THAT(shown.out, HasSubstr("report = report.txt (8 B)"));
  EXPECT_EQ(occurrences(shown.err, "is damaged"), 1);
  EXPECT_EQ(occurrences(ok({"show", "files/1/split"}).out, "(damaged)"), 2);
  EXPECT_EQ(json({"show"})["parameters"]["input"]["preview"], "(damaged)");
  EXPECT_EQ(tasks_by("artifacts")["split"]["lines"]["preview"], "(damaged)");
  expect(1, {"show", "files/1/split/lines"});
  expect(1, {"show", "files/1/split/lines", "--json"});
  EXPECT_TRUE(json({"show"})["parameters"]["input"].contains("error"));
}

TEST_F(Damage, ToAParameterIsNotBadInput) {
  write("input", std::string(2000, 'x'));
  ok({"files", "--input", "input"});
  for (const fs::path& blob : files_under(path("store/blobs"))) flip_a_bit(blob);
  EXPECT_THAT(expect(1, {"resume"}).err, HasSubstr("--input: the stored file"));
  refused({"resume", "--input", "absent"}, "--input: cannot store the file");
  fs::remove_all(path("store/blobs"));
  write("store/blobs");
  EXPECT_THAT(expect(1, {"resume", "--input", "input"}).err, HasSubstr("--input: "));
}

TEST_F(Damage, ThatCannotBeRuledOutIsToldOf) {
  configure("[store]\nblobs = 'former'\n");
  ok(keeping(weights));
  unconfigure();
  fs::rename(path("former"), path("unmounted"));
  EXPECT_THAT(ok({"resume"}).err, HasSubstr("out of reach are reused unchecked: cannot find"));
  EXPECT_THAT(ran(), IsEmpty());
  EXPECT_THAT(ok({"show"}).out, HasSubstr("kept = (not read)"));
}

TEST_F(Damage, IsStillFoundAfterAFormerFolderWasOutOfReach) {
  const BlobLocation location{.folder = path("store/blobs"), .former = {{path("unmounted")}}};
  ArtifactStore store(BlobStore(location), path("scratch"));
  const Artifact near = store.put({.type = "file", .format = "bytes"}, weights);
  flip_a_bit(store.blobs().path_of(Digest::of(weights)));

  LossCheck check(store, LossCheck::Depth::nearby);
  EXPECT_EQ(check.loss_in(Artifact::stored(Digest::of("far"))), std::nullopt);
  EXPECT_THAT(check.outage().value_or(""), HasSubstr("unmounted"));
  EXPECT_THAT(check.loss_in(near).value_or(""), HasSubstr("is damaged"));
}

TEST_F(Damage, ThatIsKnownInAFormerFolderCountsAfterAnotherWasOutOfReach) {
  ArtifactStore former(BlobStore(path("former/blobs")), path("scratch"));
  const Artifact moved = former.put({.type = "file", .format = "bytes"}, weights);
  flip_a_bit(former.blobs().path_of(Digest::of(weights)));
  fs::create_directories(path("store"));
  const BlobLocation location{.folder = path("store/blobs"),
                              .former = {{path("former/blobs")}, {path("unmounted")}}};
  const ArtifactStore store(BlobStore(location), path("scratch"));
  EXPECT_THROW(store.blobs().fetch(Digest::of(weights)), Error);

  LossCheck check(store, LossCheck::Depth::nearby);
  EXPECT_EQ(check.loss_in(Artifact::stored(Digest::of("far"))), std::nullopt);
  EXPECT_THAT(check.loss_in(moved).value_or(""), HasSubstr("is damaged"));
}

TEST_F(Damage, AFlowOfAnotherProtocolIsToldFromOtherPrograms) {
  std::string program = read_file(built_program("caching"));
  const std::string mark = std::string(".flowrun") + '\0';
  for (auto at = program.find(mark); at != std::string::npos; at = program.find(mark, at))
    program[at + 1] = 'x';
  write("later", program);
  refused({"run", "./later"}, "was built for another version of flowrun; build the flow again");
  refused({"run", "/bin/sh"}, "is not a flow;");
}

TEST_F(Damage, ToTheCatalogIsFoundAndStopsGc) {
  ok(keeping(weights));
  std::size_t page = 0;
  Database(path("store/catalog.sqlite"), catalog_migrations)
      .run("SELECT rootpage FROM sqlite_schema WHERE name = 'tasks'", {},
           [&](const Row& row) { page = static_cast<std::size_t>(row.integer("rootpage")); });
  // The table now seems to have no rows.
  write("store/catalog.sqlite",
        read("store/catalog.sqlite").replace((page - 1) * 4096 + 3, 2, 2, '\0'));
  const std::size_t blobs = files_under(path("store/blobs")).size();
  EXPECT_THAT(expect(1, {"verify"}).out, HasSubstr("catalog: "));
  expect(1, {"gc"});
  EXPECT_EQ(files_under(path("store/blobs")).size(), blobs);
}

TEST_F(Damage, AStoreOfALaterVersionIsRefusedUntouched) {
  ok(keeping(weights));
  ok({"export", "-o", "run.tar.zst"});
  Database(path("store/catalog.sqlite"), catalog_migrations).run("PRAGMA user_version = 999", {});
  const auto before = contents();
  for (const Words& arguments : std::vector<Words>{{"caching"},
                                                   {"resume"},
                                                   {"runs"},
                                                   {"rm", "exec/1"},
                                                   {"gc"},
                                                   {"du"},
                                                   {"verify"},
                                                   {"tag", "exec", "x"},
                                                   {"import", "run.tar.zst"}}) {
    EXPECT_THAT(expect(1, arguments).err, HasSubstr("upgrade flowrun"));
    EXPECT_EQ(contents(), before) << arguments[0];
  }
}

}  // namespace
}  // namespace flowrun::testing
