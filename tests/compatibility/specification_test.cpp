// docs/stored-format.md is true, and enough to read a store by.

#include "common/readers.hpp"
#include "compatibility/fixtures.hpp"
#include "store/database.hpp"
#include "store/schema.hpp"

namespace flowrun::testing {
namespace {

TEST(StorageSpecification, NamesEveryTableAndColumn) {
  const std::string page = read_file(fixtures_folder() / "../../docs/stored-format.md");
  const TemporaryFolder folder;
  std::size_t columns = 0;
  const auto look_up = [&](const Row& row) {
    const std::size_t start = page.find("\n| **`" + row.bytes("owner") + "`**");
    ASSERT_NE(start, std::string::npos) << row.bytes("owner");
    const std::size_t end = std::min(page.find("\n| **`", start + 1), page.find("\n\n", start));
    EXPECT_THAT(page.substr(start, end - start), HasSubstr("`" + row.bytes("name") + "`"));
    ++columns;
  };
  Database(folder.path() / "catalog.sqlite", catalog_migrations)
      .run(
          "SELECT tbl_name AS owner, info.name AS name"
          " FROM sqlite_schema, pragma_table_info(tbl_name) AS info"
          " WHERE sqlite_schema.type = 'table' AND tbl_name NOT LIKE 'sqlite%'",
          {}, look_up);
  EXPECT_GT(columns, 70);
}

using SpecifiedStore = Fixture;

TEST_P(SpecifiedStore, IsReadByAnIndependentReader) {
  REQUIRE_READERS();
  ok({"resume", "keepsake/1", "--reuse", "all"});  // So the store has a run of this build too.
  const Json runs = Json::parse(run_python(fixtures_folder() / "read_store.py", {path("store")}));
  EXPECT_EQ(runs.size(), json({"runs"}).size());
  for (const std::string run : {"keepsake/1", "keepsake/3"}) {
    const Json& found = runs.at(run);
    EXPECT_GT(found["keys"], 10);
    EXPECT_GT(found["artifacts"].size(), 25);
    for (const auto& [address, value] : found["artifacts"].items())
      EXPECT_EQ(value, json({"get", fs::path(run) / address})) << address;
    for (const Json& trial : json({"trials", run}))
      EXPECT_EQ(found["trials"].at(trial["task"].get<std::string>()), trial["parameters"]);
    EXPECT_EQ(found["logs"].at("start"), "The rate is 0.1\n");
  }
}

INSTANTIATE_TEST_SUITE_P(Compatibility, SpecifiedStore, ::testing::ValuesIn(releases()),
                         Fixture::name_of_test);

}  // namespace
}  // namespace flowrun::testing
