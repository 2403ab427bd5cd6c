#include <csignal>

#include "common/cli.hpp"

namespace flowrun::testing {
namespace {

class Gpus : public Cli {
 public:
  void use_driver() {
    environment["FLOWRUN_GPUS"] = std::nullopt;
    environment["LD_LIBRARY_PATH"] = NVML_STAND_IN_FOLDER;
  }

  Words listed(const std::string& field) const {
    Words values;
    for (const Json& gpu : json({"gpus"})) values.push_back(gpu[field]);
    return values;
  }

  std::string visible_to(Words exec_options) const {
    exec_options.insert(exec_options.begin(), "exec");
    exec_options.insert(exec_options.end(), {"--", "printenv", "CUDA_VISIBLE_DEVICES"});
    return ok(exec_options).out;
  }
};

TEST_F(Gpus, AreDiscoveredInPciBusOrder) {
  use_driver();
  EXPECT_THAT(listed("uuid"), ElementsAre("GPU-aaaa", "GPU-bbbb", "GPU-cccc"));
  EXPECT_THAT(ok({"gpus"}).out, ::testing::ContainsRegex("2 +Large +1.0 GiB of 80.0 GiB +35%"));
  EXPECT_EQ(ok({"exec", "--gpu", "--", "printenv", "CUDA_DEVICE_ORDER"}).out, "PCI_BUS_ID\n");
}

TEST_F(Gpus, InheritedTokensAreHandedOnUnchanged) {
  use_driver();
  for (const std::string tokens : {"1,2", "GPU-cccc,GPU-aa", "MIG-dddd,0"}) {
    environment["CUDA_VISIBLE_DEVICES"] = tokens;
    EXPECT_EQ(visible_to({"--gpus", "2"}), tokens + "\n");
  }
  for (const std::string none : {"", "-1"}) {
    environment["CUDA_VISIBLE_DEVICES"] = none;
    EXPECT_THAT(listed("gpu"), IsEmpty());
    EXPECT_EQ(visible_to({"--gpu"}), "\n");
  }
}

TEST_F(Gpus, AMinimumOfMemoryPicksTheDevice) {
  use_driver();
  EXPECT_EQ(visible_to({"--gpu", "--with", "gpu_memory=40GiB"}), "2\n");
  refused({"exec", "--gpu", "--with", "gpu_memory=81GiB", "--", "true"}, "1 GPU with 81.0 GiB");
}

TEST_F(Gpus, TooManyAreRefusedBeforeAnyStep) {
  environment["FLOWRUN_GPUS"] = "0";
  refused(act({"true"}, {"--with", "join.gpus=4"}),
          "step 'join' asks for 4 GPUs, but this machine has 1");
}

TEST_F(Gpus, WithNoneStepsFallBackToTheCpuAfterOneNotice) {
  EXPECT_EQ(
      occurrences(ok(act({"device", "device"}, {"--with", "act.gpus=1"})).err, "no GPU found"), 1);
  EXPECT_EQ(get("actions/1/act.0/result"), "cpu");
  refused(act({"true"}, {"--with", "act.gpus=1", "--require-gpu"}), "this machine has 0");
}

TEST_F(Gpus, ResumeStillRequiresThem) {
  environment["FLOWRUN_GPUS"] = "0";
  expect(1, act({"false"}, {"--with", "act.gpus=1", "--require-gpu"}));
  environment["FLOWRUN_GPUS"] = "";
  refused({"resume"}, "this machine has 0");
}

TEST_F(Gpus, ATaskSeesExactlyItsOwnAndShowSaysWhich) {
  environment["FLOWRUN_GPUS"] = "4,5";
  const std::string print = R"(echo "<$CUDA_VISIBLE_DEVICES>")";
  EXPECT_EQ(ok(act({print, "device"}, {"--with", "act.gpus=2", "--join", print})).out,
            "[act.0] <4,5>\n<>\n");
  EXPECT_EQ(get("actions/1/act.1/result"), "cuda:0");
  EXPECT_EQ(tasks_by("devices")["act.0"], R"(["4", "5"])"_json);
  EXPECT_THAT(tasks_by("devices")["join"], IsEmpty());
}

TEST_F(Gpus, NoDeviceEverHasTwoHoldersAcrossStores) {
  environment["FLOWRUN_GPUS"] = "0,1";
  const Words tasks(
      4, "d=gpu$CUDA_VISIBLE_DEVICES; mkdir $d && echo $d >>used && sleep 0.2 && rmdir $d");
  const Words arguments = act(tasks, {"--with", "act.gpus=1", "--max-workers", "4"});
  const auto first = start(arguments);
  environment["FLOWRUN_STORE"] = path("another store");
  ok(arguments);
  EXPECT_EQ(first->wait().status, 0);
  EXPECT_GT(occurrences(read("used"), "gpu0\n"), 0);
  EXPECT_GT(occurrences(read("used"), "gpu1\n"), 0);
}

TEST_F(Gpus, FractionsShareOne) {
  environment["FLOWRUN_GPUS"] = "0";
  ok(act({gate, "touch go"}, {"--with", "act.gpus=0.5", "--max-workers", "2"}));
  EXPECT_EQ(tasks_by("devices")["act.1"], R"(["0"])"_json);
}

TEST_F(Gpus, AWaitingTaskSaysForWhomAndGoesOnWhenTheHolderIsKilled) {
  environment["FLOWRUN_GPUS"] = "0";
  const auto holder = start({"exec", "--gpu", "--", "sh", "-c", gate});
  ASSERT_TRUE(appears("started"));
  EXPECT_EQ(json({"gpus"})[0]["holders"][0]["task"], "exec/1/command");

  const auto waiter = start(act({"true"}, {"--with", "act.gpus=1"}));
  EXPECT_TRUE(eventually([&] { return occurrences(waiter->err(), "behind exec/1/command") > 0; }));
  EXPECT_THAT(ok({"gpus"}).out, HasSubstr("actions/1/act.0 waits for 1 GPU"));
  holder->process().send_signal(SIGKILL);
  EXPECT_EQ(waiter->wait().status, 0);
  EXPECT_THAT(json({"gpus"})[0]["holders"], IsEmpty());
}

TEST_F(Gpus, OneIsFreeOnlyOnceEveryProcessOfItsTaskIsGone) {
  environment["FLOWRUN_GPUS"] = "0";
  const auto holder =
      start({"exec", "--gpu", "--grace", "2s", "--", "sh", "-c",
             R"(setsid sh -c 'trap "" TERM; echo $$ >id; mv id held; exec sleep 600' &
                                wait)"});
  ASSERT_TRUE(appears("held"));
  const auto next = start({"exec", "--gpu", "--", "sh", "-c", "! kill -0 $(cat held)"});
  ASSERT_TRUE(eventually([&] { return occurrences(next->err(), "waits for") > 0; }));
  ok({"cancel", "exec/1"});
  EXPECT_EQ(next->wait().status, 0);
}

TEST_F(Gpus, ANestedRunSharesOutItsTasksDevices) {
  environment["FLOWRUN_GPUS"] = "3";
  EXPECT_EQ(ok({"exec", "--gpu", "--timeout", "1min", "--", built_program("flowrun"), "exec",
                "--gpu", "--", "printenv", "CUDA_VISIBLE_DEVICES"})
                .out,
            "3\n");
}

}  // namespace
}  // namespace flowrun::testing
