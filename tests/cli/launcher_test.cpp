// The real launcher in a toy checkout, with stand-ins for the conda tool and for the compiler.

#include <csignal>

#include <fmt/format.h>

#include "common/cli.hpp"

namespace flowrun::testing {
namespace {

class Launcher : public Cli {
 public:
  Launcher() {
    for (const char* folder :
         {"scripts", "cmake", "support", "artifacts", "formats", "s3", "engine"})
      fs::create_directories(checkout / folder);
    for (const char* file :
         {"flowrun", "scripts/common.sh", "scripts/toolchain.sh", "CMakePresets.json"})
      fs::copy_file(fs::path(CHECKOUT) / file, checkout / file);
    for (const char* file : {"flows/CMakeLists.txt", "examples/CMakeLists.txt", "environment.yml"})
      write(checkout / file, "# toy\n");
    write(checkout / "environment-cuda.yml", "# cuda\n");
    write(checkout / "CMakeLists.txt", R"(
        cmake_minimum_required(VERSION 3.25)
        project(toy NONE)
        add_custom_command(OUTPUT bin/flowrun DEPENDS cli/main.sh VERBATIM
          COMMAND toy-compiler ${PROJECT_SOURCE_DIR}/cli/main.sh bin/flowrun)
        add_library(flowrun INTERFACE bin/flowrun))");
    write_script(checkout / "cli/main.sh", R"(echo "first $*")");
    write_tool("micromamba", R"(mkdir -p "$3/bin")");
    write_tool("toy-compiler", R"(cp "$1" "$2")");
    environment["PATH"] = path("tools").native() + ":" + variable("PATH").value();
    environment["FLOWRUN_VARIANT"] = "cpu";
  }

  void write_script(const fs::path& file, const std::string& script) const {
    write(file, "#!/bin/sh\n" + script + "\n");
    fs::permissions(path(file), fs::perms::owner_all);
  }

  /// It notes its call, and waits for as long as there is a file hold-NAME.
  void write_tool(const std::string& name, const std::string& script) const {
    write_script("tools/" + name, fmt::format(R"(echo {1} >>"{0}/calls"
        while test -e "{0}/hold-{1}"; do sleep 0.01; done; {2})",
                                              work.path().native(), name, script));
  }

  std::unique_ptr<Started> launch() const {
    return std::make_unique<Started>(Command{.arguments = {checkout / "flowrun", "a b"},
                                             .folder = work.path(),
                                             .environment = environment,
                                             .own_session = true});
  }

  [[nodiscard]] bool is_called(const std::string& tool) const {
    return eventually([&] { return occurrences(read("calls"), tool) > 0; });
  }

  fs::path checkout = path("my checkout");
};

TEST_F(Launcher, SetsUpOnceAndRebuildsOnlyWhatIsStale) {
  const Finished first = launch()->wait();
  ASSERT_EQ(first.out, "first a b\n") << first.err;
  EXPECT_THAT(first.err, HasSubstr("installing environment.yml"));
  EXPECT_EQ(launch()->wait().err, "");

  write_script(checkout / "cli/main.sh", "echo second");
  EXPECT_EQ(launch()->wait().out, "second\n");
  EXPECT_EQ(read("calls"), "micromamba\ntoy-compiler\ntoy-compiler\n");

  write(checkout / "environment.yml", "# another pin\n");
  EXPECT_THAT(launch()->wait().err, HasSubstr("installing environment.yml"));
}

TEST_F(Launcher, ShowsWhatItsToolsPrintOnlyIfTheyFail) {
  write_tool("micromamba", R"(seq 300; mkdir -p "$3/bin")");
  write_tool("toy-compiler", R"(echo chatter; cp "$1" "$2")");
  EXPECT_EQ(launch()->wait().err,
            "flowrun: installing environment.yml into .build/env-cpu (only needed once)\n"
            "flowrun: configuring the build\nflowrun: building flowrun\n");

  write_script(checkout / "cli/main.sh", "echo second");
  write_tool("toy-compiler", "echo 'main.sh:1: no semicolon'; false");
  EXPECT_THAT(launch()->wait().err, HasSubstr("main.sh:1: no semicolon\n"));

  write(checkout / "environment.yml", "# another pin\n");
  write_tool("micromamba", "printf 'nothing provides toy'; false");
  const Finished failed = launch()->wait();
  EXPECT_EQ(failed.status, 1);
  EXPECT_THAT(failed.err, HasSubstr("nothing provides toy\n"));
}

TEST_F(Launcher, OnATerminalItShowsTheTimeLeft) {
  if (!find_program("script")) GTEST_SKIP() << "there is no `script` to make a terminal";
  write_tool("micromamba", R"(echo '  Install: 100 packages'
      for n in $(seq 7); do echo Linking $n; sleep 1; done; mkdir -p "$3/bin")");
  environment["TERM"] = "xterm";
  const Finished finished = Started({.arguments = {"script", "-qec", "./flowrun", "/dev/null"},
                                     .folder = checkout,
                                     .environment = environment})
                                .wait();
  EXPECT_THAT(finished.out, ::testing::ContainsRegex("[0-9] of 100, about [0-9]+ (s|min) left"));
  EXPECT_EQ(occurrences(finished.out, "\n"), 4) << finished.out;
}

TEST_F(Launcher, ASecondOneWaitsForTheFirst) {
  write("hold-micromamba");
  const auto first = launch();
  ASSERT_TRUE(is_called("micromamba"));
  const auto second = launch();
  EXPECT_TRUE(eventually([&] { return occurrences(second->err(), "waiting for another") > 0; }));
  fs::remove(path("hold-micromamba"));
  EXPECT_EQ(first->wait().out, "first a b\n");
  EXPECT_EQ(second->wait().out, "first a b\n");
  EXPECT_EQ(read("calls"), "micromamba\ntoy-compiler\n");
}

TEST_F(Launcher, AnInterruptedStageIsDoneAgain) {
  for (const std::string tool : {"micromamba", "toy-compiler"}) {
    write("hold-" + tool);
    const auto interrupted = launch();
    ASSERT_TRUE(is_called(tool));
    ::kill(-interrupted->process().id(), SIGTERM);
    EXPECT_NE(interrupted->wait().status, 0);
    fs::remove(path("hold-" + tool));
  }
  EXPECT_EQ(launch()->wait().out, "first a b\n");
  EXPECT_EQ(occurrences(read("calls"), "micromamba"), 2);
}

TEST_F(Launcher, TheCudaVariantHasItsOwnEnvironment) {
  environment["FLOWRUN_VARIANT"] = "cuda";
  EXPECT_THAT(launch()->wait().err, HasSubstr("environment-cuda.yml into .build/env-cuda"));
}

TEST_F(Launcher, WithNoCondaToolItSaysHowToGetOne) {
  fs::create_directory(path("basics"));
  for (const char* tool : {"bash", "dirname", "readlink", "mkdir", "flock"})
    fs::create_symlink(find_program(tool).value(), path("basics") / tool);
  environment["PATH"] = path("basics");
  environment["MAMBA_EXE"] = environment["CONDA_EXE"] = std::nullopt;
  const Finished finished = launch()->wait();
  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(finished.err, HasSubstr("micromamba is a single file that needs no root"));
}

}  // namespace
}  // namespace flowrun::testing
