// Exported runs that were spoiled on their way, or made by something else.

#include "common/cli.hpp"
#include "input/fuzz.hpp"
#include "store/archives/run_archive.hpp"
#include "store/archives/tar.hpp"
#include "store/catalog.hpp"
#include "store/schema.hpp"

namespace flowrun::testing {
namespace {

class FuzzImport : public Cli {
 protected:
  using Files = std::map<std::string, std::string>;

  void SetUp() override {
    ok({"fanout", "--width", "2", "--tag", "best"});
    ok({"export", "fanout", "-o", "run.tar.zst"});
    Files files = unpacked("run.tar.zst");
    catalog = files.at(RunManifest::catalog_name);
    manifest = RunManifest::parse(files.at(RunManifest::file_name));
  }

  Files unpacked(const std::string& name) const {
    Files files;
    const Descriptor file = open_file(path(name), O_RDONLY);
    TarReader tar(file.get());
    while (const auto entry = tar.next())
      tar.read([&](std::string_view chunk) { files[*entry] += chunk; });
    return files;
  }

  /// Without the program, which inspecting does not need.
  std::string archive_with(const std::string& given_catalog) const {
    const RunManifest list{manifest.run,
                           {{RunManifest::catalog_name, Digest::of(given_catalog).hex()}}};
    std::string bytes;
    TarWriter tar([&](std::string_view chunk) { bytes += chunk; });
    tar.add_bytes(RunManifest::file_name, list.to_text());
    tar.add_bytes(RunManifest::catalog_name, given_catalog);
    tar.finish();
    return bytes;
  }

  /// Imports the run, with that change to its catalog, into an empty store.
  Finished import_changed(const std::string& sql) {
    write("changed.sqlite", catalog);
    Database(path("changed.sqlite"), catalog_migrations).run(sql, {});
    write("changed.tar.zst", archive_with(read("changed.sqlite")));
    fs::remove_all(path("theirs"));
    environment["FLOWRUN_STORE"] = path("theirs");
    return flowrun({"import", "changed.tar.zst"});
  }

  void expect_no_crash_in_inspecting() const {
    for (const Words& words : std::vector<Words>{{"runs"},
                                                 {"show"},
                                                 {"show", "--json"},
                                                 {"show", "latest/square"},
                                                 {"show", "latest/join"},
                                                 {"graph", "fanout/1"},
                                                 {"logs"}}) {
      EXPECT_GE(flowrun(words).status, 0) << ::testing::PrintToString(words);
    }
  }

  std::string catalog;
  RunManifest manifest;
};

TEST_F(FuzzImport, Manifests) {
  manifest.files["logs/1/0.1.log"] = Digest::of("").hex();
  fuzz(1000, {manifest.to_text()}, [](const std::string& text) {
    for (const auto& [name, sum] : RunManifest::parse(text).files)
      EXPECT_FALSE(fs::path(name).lexically_normal().native().find_first_of("./") == 0);
  });
}

TEST_F(FuzzImport, Tars) {
  fuzz(300, {archive_with("short")}, [&](const std::string& bytes) {
    write_quickly(path("tar"), bytes);
    EXPECT_LE(unpacked("tar").size(), 2);
  });
}

TEST_F(FuzzImport, Catalogs) {
  std::vector<std::pair<std::string, std::string>> columns;
  write("changed.sqlite", catalog);
  Database(path("changed.sqlite"), catalog_migrations)
      .run(
          "SELECT t.name AS t, c.name AS c FROM sqlite_schema t, pragma_table_info(t.name) c"
          " WHERE t.name IN ('runs', 'run_inputs', 'tasks', 'attempts') AND c.pk = 0",
          {}, [&](const Row& row) { columns.emplace_back(row.bytes("t"), row.bytes("c")); });
  const Words values{"NULL", "-1", "2000000000", "1e300", "''", "'../x'", "x'80'", "x'81f6'"};
  Mutator mutator;
  for (int round = 0; round < fuzz_rounds(12); ++round) {
    const auto& [table, column] = mutator.one_of(columns);
    const std::string sql =
        fmt::format("UPDATE OR IGNORE {} SET {} = {}", table, column, mutator.one_of(values));
    SCOPED_TRACE(sql);
    const Finished imported = import_changed(sql);
    EXPECT_GE(imported.status, 0);
    if (imported.status == 0) expect_no_crash_in_inspecting();
  }
}

TEST_F(FuzzImport, TasksMustFitTheirPlan) {
  for (const auto& [change, complaint] : Files{{"name = 'other'", "cannot be the name of a task"},
                                               {"attempts = 2", "lacks attempts"},
                                               {"artifacts = x'80'", "does not fit its step"},
                                               {"status = 'fine'", "unknown status"}}) {
    EXPECT_THAT(import_changed("UPDATE tasks SET " + change).err, HasSubstr(complaint)) << change;
  }
}

TEST_F(FuzzImport, ATimeThatIsNoDateIsLeftOut) {
  EXPECT_EQ(import_changed("UPDATE runs SET started = 1e18").status, 0);
  EXPECT_EQ(json({"show"})["started"], nullptr);
  ok({"runs"});
}

}  // namespace
}  // namespace flowrun::testing
