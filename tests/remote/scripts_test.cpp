// Scripts on other machines: their files, their environments, and notebooks.

#include <csignal>

#include <flowrun/support/text.hpp>

#include "cloud/clouds.hpp"

namespace flowrun::testing {
namespace {

class Scripts : public Clouds {
 public:
  Scripts() { environment["XDG_CACHE_HOME"] = path("cache"); }

  Finished in_project(const Words& arguments) const {
    Command there = command(arguments);
    there.folder = path("project");
    return Started(there).wait();
  }

  void create_environment(const std::string& name, const std::string& package,
                          Words options = {"--no-install"}) const {
    write("recipe.yml", "channels: [conda-forge, nodefaults]\ndependencies: [" + package + "]\n");
    options.insert(options.begin(), {"env", "create", name, "-f", "recipe.yml"});
    ok(options);
  }

  static std::string fetch(const std::string& url) {
    const std::size_t port = url.rfind(':') + 1;
    const std::size_t target = url.find('/', port);
    return run_and_capture({.arguments = {"bash", "-c",
                                          R"(exec 3<>/dev/tcp/127.0.0.1/$0 &&
                      printf 'GET %s HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n' "$1" >&3 && cat <&3)",
                                          url.substr(port, target - port), url.substr(target)}})
        .output;
  }

  void expect_a_notebook_on(
      const std::string& executor, const std::string& folder,
      const std::function<void()>& work_in_it = [] {}) {
    create_environment("lab", "jupyterlab=4");
    write("notebooks/mine.ipynb", "{}");
    const auto notebook =
        start({"notebook", "--gpu", "--on", executor, "--env", "lab", "--folder", folder});
    const auto has_ended = [&] { return notebook->process().wait_for({}).has_value(); };
    while (notebook->out().empty() && !has_ended())
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
    const std::string address(trim(notebook->out()));
    ASSERT_THAT(address, HasSubstr("/lab?token=")) << notebook->err();
    const std::string files = address.substr(0, address.find("/lab")) + "/api/contents";
    const std::string token = address.substr(address.find('?'));
    EXPECT_THAT(fetch(files + token), HasSubstr("mine.ipynb"));
    EXPECT_THAT(fetch(files), HasSubstr("403 Forbidden"));
    EXPECT_EQ(tasks_by("devices")["command"].size(), 1);
    EXPECT_THAT(ok({"logs"}).out, Not(HasSubstr(token)));
    work_in_it();

    notebook->process().send_signal(SIGINT);
    EXPECT_EQ(notebook->wait().status, 130);
    EXPECT_EQ(json({"runs"})[0]["status"], "cancelled");
    EXPECT_THAT(fetch(files), HasSubstr("refused"));
  }
};

TEST_F(Scripts, ResumeRunsTheEditedScriptAndKeepsTheTrialsOfAnUneditedOne) {
  REQUIRE_SERVER(use_lab());
  write("project/score.sh", "cat offset.*");
  write("project/offset.txt", "1");
  in_project({"sweep", "-p", "x=int(1,9)", "--maximize", "--trials", "1", "--on", "lab", "--", "sh",
              "score.sh", "{x}"});
  write("project/offset.txt", "2");
  ok({"resume", "--trials", "2"});
  EXPECT_EQ(tasks_by("reused")["trial.0"], true);
  EXPECT_EQ(get("sweep/2/trial.1/score"), 2);

  write("project/score.sh", "echo 0");
  ok({"resume"});
  EXPECT_EQ(get("sweep/3/best/score"), 0);
  EXPECT_EQ(ok({"get", "sweep/3/code/score.sh"}).out, "echo 0");
}

TEST_F(Scripts, AFileThatWasSentIsNoOutput) {
  REQUIRE_SERVER(use_lab());
  write("project/model.pt", "old");
  EXPECT_THAT(in_project({"exec", "--on", "lab", "-o", "model.pt", "--", "true"}).err,
              HasSubstr("did not write model.pt"));
}

TEST_F(Scripts, TheFolderGoesWithoutWhatIsIgnoredAndTheOutputsComeBack) {
  REQUIRE_SERVER(use_lab());
  write("project/train.sh",
        "find . -type f | sort; echo weights >out/model.pt; echo warning >&2; exit 4");
  write("project/.gitignore", "*.log\n");
  write("project/.flowrunignore", "data/\n");
  for (const char* file : {"out/a b.txt", "out/old.log", "data/large"})
    write(fs::path("project") / file);
  const Finished finished = in_project(
      {"exec", "--gpu", "--on", "lab", "--output", "out/model.pt", "--", "sh", "train.sh"});
  EXPECT_EQ(finished.status, 4);
  EXPECT_EQ(finished.out, "./.flowrunignore\n./.gitignore\n./out/a b.txt\n./train.sh\n");
  EXPECT_THAT(finished.err, HasSubstr("warning\n"));
  EXPECT_EQ(read("project/out/model.pt"), "weights\n");
}

TEST_F(Scripts, AllOfGitsRulesDecideWhatIsSentAlsoOnResume) {
  REQUIRE_SERVER(use_lab());
  for (const char* file :
       {".env", "private", "local", "data/large", "data/small", "images/a", "sub/notes"})
    write(fs::path("project") / file);
  ASSERT_TRUE(run_and_capture({.arguments = {"sh", "-c", R"(git init -q . && git init -q sub &&
      printf '.env\ndata/\nimages\n' >.gitignore && echo private >>.git/info/exclude &&
      echo local >.git/mine && git config core.excludesFile "$PWD/.git/mine" &&
      ln -s /scratch/only-there link)"},
                               .folder = path("project")})
                  .status.ok());
  write("project/.flowrunignore", "\xEF\xBB\xBF!data/small\r\n/sub/notes\r\n");
  const std::string sent = "./.flowrunignore\n./.gitignore\n./data/small\n./images/a\n./link\n";

  const Finished first = in_project({"exec", "--on", "lab", "--input", "images/", "--", "sh", "-c",
                                     "find . ! -type d | LC_ALL=C sort; false"});
  EXPECT_EQ(first.out, sent);
  EXPECT_THAT(first.err, HasSubstr("sent: .env, local, private, sub/, data/large ("));
  EXPECT_EQ(in_project({"resume"}).out, sent);
  EXPECT_EQ(in_project({"resume", "--files", "."}).out, sent);
  write("files.json", R"({"files": ["project"]})");
  refused({"resume", "--params", "files.json"}, "on the command line");
}

TEST_F(Scripts, WhatTheCommandDidNotChangeIsNotWrittenBack) {
  REQUIRE_SERVER(use_lab());
  for (const char* file : {"project/model.pt", "project/plots/old"}) write(file, "as sent");
  const std::string script =
      "echo new >plots/new; " + here("echo newer | tee project/model.pt >project/plots/old");
  in_project({"exec", "--on", "lab", "--output", "model.pt", "--output", "plots", "--", "sh", "-c",
              script});
  EXPECT_EQ(read("project/model.pt"), "newer\n");
  EXPECT_EQ(read("project/plots/old"), "newer\n");
  EXPECT_EQ(read("project/plots/new"), "new\n");
}

TEST_F(Scripts, AFileThatWritingBackReplacesIsKept) {
  REQUIRE_SERVER(use_lab());
  write("project/.gitignore", "model.pt\nplots\n");
  for (const char* file : {"project/model.pt", "project/plots/loss", "project/plots/other"})
    write(file, "mine");
  const Finished finished =
      in_project({"exec", "--on", "lab", "-o", "model.pt", "-o", path("project/plots"), "--", "sh",
                  "-c", "mkdir plots; touch model.pt plots/loss; false"});
  EXPECT_THAT(finished.err, HasSubstr("kept as exec/1/command/model.pt-replaced"));
  EXPECT_EQ(ok({"get", "exec/1/command/model.pt-replaced"}).out, "mine");
  ok({"get", "exec/1/command/plots-replaced", "-o", "copy"});
  EXPECT_EQ(read("copy/loss"), "mine");
  EXPECT_EQ(read("project/plots/loss"), "");
  EXPECT_EQ(read("project/plots/other"), "mine");
}

TEST_F(Scripts, WritingBackKeepsALinkedFolderOfTheUsersAndWritesNothingIntoIt) {
  REQUIRE_SERVER(use_lab());
  write("elsewhere/old", "old");
  fs::create_directories(path("project/out"));
  fs::create_directory_symlink(path("elsewhere"), path("project/out/linked"));
  in_project({"exec", "--on", "lab", "-o", "out", "--", "touch", "out/new"});
  EXPECT_TRUE(fs::is_symlink(path("project/out/linked")));
  in_project({"exec", "--on", "lab", "-o", "out", "--", "touch", "out/linked/new"});
  EXPECT_FALSE(fs::exists(path("elsewhere/new")));
  EXPECT_TRUE(fs::exists(path("project/out/linked/new")));
  EXPECT_EQ(read("project/out/linked/old"), "old");
}

TEST_F(Scripts, RotatedCheckpointsAndTheirLinkEndUpAsTheyWouldHere) {
  REQUIRE_SERVER(use_lab());
  write("project/.gitignore", "out\n");
  write("project/train.sh", R"sh(mkdir -p out; cd out; old=$(readlink latest); new=$((old + 1))
      mkdir $new; echo $new >$new/weights; ln -sfn $new latest; rm -rf "$old"; test $new = 3)sh");
  const auto listing = [&] {
    return run_and_capture({.arguments = {"ls", "-F", path("project/out")}}).output;
  };
  in_project({"exec", "--on", "lab", "-o", "out", "--", "sh", "train.sh"});
  EXPECT_THAT(in_project({"resume"}).err, Not(HasSubstr("replaces")));
  EXPECT_EQ(listing(), "2/\nlatest@\n");
  EXPECT_THAT(ok({"resume", "--on", "local"}).err, Not(HasSubstr("left out")));
  EXPECT_EQ(listing(), "3/\nlatest@\n");
}

TEST_F(Scripts, ResumingElsewhereStopsTheJobAndGoesOnFromWhatItSaves) {
  REQUIRE_SERVER(use_lab());
  crash({"exec", "--on", "lab", "--no-upload", "-o", "model", "--", "sh", "-c",
         "cat model && exit; trap 'echo saved >model' TERM; (" + here("touch started") +
             "); sleep 600 & wait"},
        "started");
  EXPECT_EQ(ok({"resume", "--on", "local"}).out, "saved\n");
}

TEST_F(Scripts, AJobThatFinishedUnwatchedIsWrittenBackWhenResumedHere) {
  REQUIRE_SERVER(use_lab());
  write("model", "mine");
  crash({"exec", "--on", "lab", "--no-upload", "-o", "model", "--", "sh", "-c",
         "echo new >model; " + here(gate)},
        "started");
  write("go");
  std::this_thread::sleep_for(std::chrono::seconds(1));
  ok({"resume", "--on", "local"});
  EXPECT_EQ(read("model"), "new\n");
  EXPECT_EQ(ok({"get", "exec/1/command/model-replaced"}).out, "mine");
}

TEST_F(Scripts, WritingBackRemovesNothingThatTheCommandNeverSaw) {
  REQUIRE_SERVER(use_lab());
  write("project/.gitignore", "out\n");
  write("project/out/notes", "mine");
  in_project({"exec", "-o", "out", "--", "sh", "-c", "mkdir -p out; touch out/model; false"});
  ASSERT_EQ(in_project({"resume", "--from", "command", "--on", "lab"}).status, 1);
  EXPECT_EQ(read("project/out/notes"), "mine");
}

TEST_F(Scripts, AListOfWhatToSendBringsNoIgnoredFileButALinkedInputComesWhole) {
  REQUIRE_SERVER(use_lab());
  write("project/.gitignore", ".env\n*.csv\n");
  write("project/.flowrunignore", "/*\n!/src/\n");
  for (const char* file : {"src/.env", "src/v2/README", "src/v2/a.csv"})
    write(fs::path("project") / file);
  fs::create_directory_symlink("src/v2", path("project/data"));
  EXPECT_EQ(in_project({"exec", "--on", "lab", "--input", "data", "--", "sh", "-c",
                        "find -L . -type f | LC_ALL=C sort"})
                .out,
            "./data/README\n./data/a.csv\n./src/v2/README\n");
}

TEST_F(Scripts, TextFilesTravelWithoutASecretAndTheCommandFindsItThere) {
  REQUIRE_SERVER(use_lab());
  environment["T"] = "hunter2-very-secret";
  write("project/settings", "token: hunter2-very-secret");
  const Finished finished =
      in_project({"exec", "--on", "lab", "--secret", "T", "--retries", "1", "-o", "args", "--",
                  "sh", "-c", "grep -c $T args || { cp settings args; false; }"});
  EXPECT_EQ(finished.out, "1\n") << finished.err;
  EXPECT_EQ(read("project/args"), read("project/settings"));
  EXPECT_EQ(run_and_capture({.arguments = {"grep", "-rl", "hunter2", path("store"), path("homes")}})
                .output,
            "");
}

TEST_F(Scripts, LinkedFoldersGoAlongAndAnOutputHasItsFolder) {
  REQUIRE_SERVER(use_lab());
  write("library/code", "shared");
  fs::create_directories(path("project/out"));
  fs::create_directory_symlink("../library", path("project/lib"));
  fs::create_directory_symlink(".", path("project/loop"));
  const Finished finished = in_project(
      {"exec", "--on", "lab", "--output", "out/copy", "--", "cp", "lib/code", "out/copy"});
  EXPECT_EQ(read("project/out/copy"), "shared") << finished.err;
}

TEST_F(Scripts, TooLargeAFolderIsRefusedWithItsLargestPart) {
  configure(
      "[executors.lab]\ntype = 'ssh'\nhosts = ['unused']\nssh_options = ['-oProxyCommand=false']");
  write("project/small", "x");
  write("project/data/large", std::string(3000, 'x'));
  const Finished finished =
      in_project({"exec", "--on", "lab", "--max-upload", "2KiB", "--", "true"});
  EXPECT_EQ(finished.status, 2);
  EXPECT_THAT(finished.err, HasSubstr("2.9 KiB is data; the limit is 2.0 KiB"));
}

TEST_F(Scripts, ASweepTakesItsFolderAlong) {
  REQUIRE_SERVER(use_lab());
  write("project/score.sh", "echo flowrun-report 0 $1; echo $1");
  const Finished finished =
      in_project({"sweep", "--param", "x=int(1,4)", "--sampler", "grid", "--maximize", "--on",
                  "trial=lab", "--", "sh", "score.sh", "{x}"});
  EXPECT_EQ(finished.status, 0) << finished.err;
  EXPECT_EQ(get("sweep/1/best/score"), 4);
}

TEST_F(Scripts, ANamedEnvironmentIsInstalledWhereItIsUsedAndRecorded) {
  REQUIRE_SERVER(use_lab());
  create_environment("tools", "ninja");
  EXPECT_EQ(json({"env", "list"})[0]["installed"], false);
  const Words which = act({"command -v ninja"}, {"--env", "act=tools"});
  EXPECT_THAT(ok(which).out, HasSubstr(path("cache/flowrun/environments").native()));
  EXPECT_EQ(json({"env", "list"})[0]["installed"], true);
  EXPECT_EQ(json({"show"})["environments"]["tools"], read("recipe.yml"));

  ok({"env", "rm", "tools"});
  refused(which, "there is no environment 'tools'");
  EXPECT_THAT(ok({"resume", "--on", "lab", "--from", "act"}).out,
              HasSubstr("my site/environments"));
  create_environment("tools", "ninja>=1");
  EXPECT_EQ(json({"resume", "--dry-run"})[0]["reason"], "its environment changed");
}

TEST_F(Scripts, WithoutOneAScriptGetsACopyOfTheActiveEnvironment) {
  REQUIRE_SERVER(use_lab());
  create_environment("tools", "ninja", {});
  environment["CONDA_PREFIX"] =
      path("cache/flowrun/environments") / json({"env"})[0]["id"].get<std::string>();
  EXPECT_THAT(ok({"exec", "--on", "lab", "--no-upload", "--", "sh", "-c", "command -v ninja"}).out,
              HasSubstr("my site/environments"));
  EXPECT_THAT(json({"show"})["environments"]["active"].get<std::string>(),
              ::testing::ContainsRegex("- ninja=[0-9.]+=h"));
}

TEST_F(Scripts, AnEnvironmentThatCannotBeInstalledIsNotKept) {
  write("recipe.yml", "channels: [conda-forge, nodefaults]\ndependencies: [ninja=0.0.0]\n");
  expect(1, {"env", "create", "broken", "-f", "recipe.yml"});
  EXPECT_THAT(json({"env", "list"}), IsEmpty());
  refused({"env", "create", "../x", "-f", "recipe.yml"}, "cannot be the name");
}

TEST_F(Scripts, ANotebookOnAHostIsBehindATokenAndATunnel) {
  REQUIRE_SERVER(use_lab());
  expect_a_notebook_on("lab", path("notebooks"));
}

TEST_F(Scripts, ANotebookOnAClusterIsToo) {
  REQUIRE_SERVER(use_lab());
  REQUIRE_SERVER(use_cluster("sbatch_options = ['--mem=1G']"));
  expect_a_notebook_on("cluster", path("notebooks"));
}

TEST_F(Scripts, NotebooksOutliveARentedMachine) {
  REQUIRE_SERVER(use_aws());
  environment["HOME"] = work.path();
  expect_a_notebook_on("aws", "notebooks", [&] {
    write_file(cloud->ask("homes")[0].get<std::string>() + "/notebooks/new.ipynb", "saved");
  });
  EXPECT_EQ(read("notebooks/new.ipynb"), "saved");
  EXPECT_THAT(cloud->ask("endings"), ElementsAre("Client.UserInitiatedShutdown"));
}

TEST_F(Scripts, AnIdleNotebookEndsByItself) {
  REQUIRE_SERVER(use_lab());
  create_environment("lab", "jupyterlab=4");
  ok({"notebook", "--on", "lab", "--env", "lab", "--idle", "1s", "--folder", path("notebooks")});
  EXPECT_EQ(json({"runs"})[0]["status"], "succeeded");
}

}  // namespace
}  // namespace flowrun::testing
