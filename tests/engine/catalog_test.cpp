#include "store/catalog.hpp"

#include <flowrun/support/units.hpp>

#include "common/throws.hpp"

namespace flowrun {
namespace {

constexpr std::array<const char*, 3> history{
    "CREATE TABLE notes (text); INSERT INTO notes VALUES ('kept')",
    "ALTER TABLE notes ADD COLUMN stars DEFAULT 5", "DROP TABLE notes; not SQL"};

class Migrations : public ::testing::Test {
 public:
  Database open(std::size_t version) const { return {file, std::span(history).first(version)}; }

  static std::vector<std::string> notes(Database database, const std::string& expression) {
    return database.rows("SELECT " + expression + " AS value FROM notes", {},
                         [](const Row& row) { return row.bytes("value"); });
  }

  TemporaryFolder folder;
  fs::path file = folder.path() / "catalog.sqlite";
};

TEST_F(Migrations, AnOlderFileIsBroughtUpToDateOnce) {
  open(1);
  open(2);
  EXPECT_THAT(notes(open(2), "text || stars"), ::testing::ElementsAre("kept5"));
}

TEST_F(Migrations, OneThatFailsChangesNothing) {
  open(1);
  EXPECT_ERROR(open(3), "syntax error");
  EXPECT_THAT(notes(open(1), "text"), ::testing::ElementsAre("kept"));
}

TEST_F(Migrations, ANewerFileIsRefusedUntouched) {
  open(2);
  const std::string before = read_file(file);
  EXPECT_ERROR(open(1), "upgrade flowrun");
  EXPECT_EQ(read_file(file), before);
}

TEST(Catalog, NumbersRunsPerFlowAndKeepsTextAsText) {
  const TemporaryFolder folder;
  Catalog catalog(folder.path() / "catalog.sqlite");
  const std::string tag = "'); DROP TABLE runs; --";
  for (const char* flow : {"a", "b", "a"}) {
    RunRecord run{.flow = flow, .seed = UINT64_MAX, .owner = Owner::this_process(), .tags = {tag}};
    catalog.create_run(run, {});
  }
  const RunRecord newest = catalog.runs().at(0);
  EXPECT_EQ(newest.name(), "a/2");
  EXPECT_EQ(newest.seed, UINT64_MAX);
  EXPECT_EQ(newest.status, Status::running);
  EXPECT_THAT(newest.tags, ::testing::ElementsAre(tag));
}

TEST(Catalog, PagesCountOnlyTheRunsThatMatch) {
  const TemporaryFolder folder;
  Catalog catalog(folder.path() / "catalog.sqlite");
  for (int number = 1; number <= 10; ++number) {
    RunRecord run{.flow = "a", .owner = Owner::this_process()};
    RunInputs inputs;
    if (number % 2 == 0) {
      run.tags = {"even"};
      inputs.parameters["even"] = {Artifact::inlined("")};
    }
    catalog.create_run(run, inputs);
  }
  const auto is_even = [](const RunFilter::Parameters& given) { return given.contains("even"); };
  for (const RunFilter& filter :
       {RunFilter{.tags = {"even"}, .limit = 2, .offset = 1},
        RunFilter{.accepts_parameters = is_even, .limit = 2, .offset = 1}}) {
    std::vector<std::int64_t> numbers;
    std::ranges::transform(catalog.runs(filter), std::back_inserter(numbers), &RunRecord::number);
    EXPECT_THAT(numbers, ::testing::ElementsAre(8, 6));
    EXPECT_THAT(catalog.briefs(filter),
                ::testing::ElementsAre(::testing::Field(&RunBrief::name, "a/8"),
                                       ::testing::Field(&RunBrief::name, "a/6")));
  }
}

TEST(Catalog, BriefsTellARunningRunFromACrashedOne) {
  const TemporaryFolder folder;
  Catalog catalog(folder.path() / "catalog.sqlite");
  RunRecord run{.flow = "a", .owner = Owner::this_process(), .tags = {"kept"}};
  catalog.create_run(run, {});
  --run.owner.process_start;
  catalog.create_run(run, {});
  const std::vector<RunBrief> briefs = catalog.briefs({});
  EXPECT_EQ(briefs.at(0).status, Status::crashed);
  EXPECT_THAT(briefs.at(0).tags, ::testing::ElementsAre("kept"));
  EXPECT_EQ(briefs.at(1).status, Status::running);
}

TEST(Owner, ALaterProcessWithTheSameIdIsNotTakenForIt) {
  Owner owner = Owner::this_process();
  EXPECT_TRUE(is_alive(owner, 0));
  --owner.process_start;
  EXPECT_FALSE(is_alive(owner, unix_time()));
}

TEST(Owner, OnAnotherMachineLivesByItsHeartbeat) {
  const Owner owner{.boot = "another", .process = 1};
  EXPECT_TRUE(is_alive(owner, unix_time() - 10));
  EXPECT_FALSE(is_alive(owner, unix_time() - 100));
}

}  // namespace
}  // namespace flowrun
