#include "cloud/clouds.hpp"

namespace flowrun::testing {
namespace {

class Ec2 : public Clouds {
 public:
  static constexpr const char* terminated = "Client.UserInitiatedShutdown";
  static constexpr const char* shut_down = "Client.InstanceInitiatedShutdown";

  Json launches() const { return cloud->ask("requests_of", {"RunInstances"}); }
  void use_aws_without_bucket(const std::string& more_keys) {
    use_aws(more_keys);
    std::string settings = read("flowrun.toml");
    if (const auto profile = settings.find("instance_profile"); profile != std::string::npos)
      write("flowrun.toml", settings.insert(profile, "# "));
  }
  Json endings() const { return cloud->ask("endings"); }
};

TEST_F(Ec2, ACommandGetsTheMachineThatWasNamedWhichOpensOnlySshAndIsTerminated) {
  REQUIRE_SERVER(use_aws());
  cloud->ask("set", {"is_cold", true});
  write("project/train.sh", "echo GPU $CUDA_VISIBLE_DEVICES; echo weights >model.pt");
  Command there = command({"exec", "--gpu", "--on", "aws", "--vm-type", "g5.xlarge", "--region",
                           "us-west-2", "--spot", "--output", "model.pt", "--", "sh", "train.sh"});
  there.folder = path("project");
  const Finished finished = Started(there).wait();
  EXPECT_EQ(finished.out, "GPU 0\n") << finished.err;
  EXPECT_EQ(read("project/model.pt"), "weights\n");
  EXPECT_THAT(endings(), ElementsAre(terminated));
  EXPECT_TRUE(fs::is_empty(path("store/machines")));

  const Json launch = launches().at(0);
  EXPECT_EQ(launch["InstanceType"], "g5.xlarge");
  EXPECT_EQ(launch["InstanceMarketOptions.MarketType"], "spot");
  EXPECT_EQ(launch["InstanceInitiatedShutdownBehavior"], "terminate");
  const Json group{{"GroupIds", Json::array({launch["NetworkInterface.1.SecurityGroupId.1"]})}};
  const Json rules = cloud->ask(
      "call_ec2", {"describe_security_groups", group})["SecurityGroups"][0]["IpPermissions"];
  ASSERT_EQ(rules.size(), 1);
  EXPECT_EQ(rules[0]["FromPort"], 22);
  EXPECT_EQ(rules[0]["ToPort"], 22);
}

TEST_F(Ec2, QueuedWorkReusesTheCheapestMachineThatFits) {
  REQUIRE_SERVER(use_aws("max_machines = 1"));
  ok(act_in_cloud(Words(3, "true"), {"--with", "act.gpus=1", "--with", "act.gpu_memory=20GiB"}));
  ASSERT_EQ(launches().size(), 1);
  EXPECT_EQ(launches()[0]["InstanceType"], "g6.xlarge");
}

TEST_F(Ec2, AnIdleMachineIsTerminatedWhileTheRunGoesOn) {
  REQUIRE_SERVER(use_aws("idle = '0s'"));
  const auto run = start(act_in_cloud({"true"}, {"--join", gate}));
  EXPECT_TRUE(eventually([&] { return endings() == Json{terminated}; })) << run->err();
  write("go");
  EXPECT_EQ(run->wait().status, 0);
}

TEST_F(Ec2, WithoutItsCoordinatorAMachineFinishesDeliversAndShutsDown) {
  REQUIRE_SERVER(use_aws("patience = '2s'"));
  const std::string large = "# " + std::string(50'000, 'x') + "\n";  // The result is the script.
  const std::string script = large + here(std::string("echo once | tee -a starts; ") + gate);
  crash(act_in_cloud({script}), "started");
  std::this_thread::sleep_for(std::chrono::seconds(4));
  EXPECT_THAT(endings(), ElementsAre(nullptr));
  write("go");
  ASSERT_TRUE(eventually([&] { return endings() == Json{shut_down}; }));

  ok({"resume"});
  EXPECT_EQ(get("actions/2/act.0/result"), script);
  EXPECT_EQ(ok({"logs", "actions/2/act.0"}).out, "once\n");
  EXPECT_EQ(read("starts"), "once\n");
  EXPECT_EQ(launches().size(), 1);
  EXPECT_FALSE(bucket_holds_jobs());
}

TEST_F(Ec2, WithNoBucketAMachineStopsWithItsDiskAndResumeCollects) {
  REQUIRE_SERVER(use_aws_without_bucket("patience = '2s'\nspot = true"));
  // The watch must have seen the machine in use, or it goes on waiting for a first connection.
  crash(act_in_cloud({here(std::string("sleep 4; echo once >>starts; ") + gate)}), "started");
  write("go");
  ASSERT_TRUE(eventually([&] { return endings() == Json{shut_down}; }));
  EXPECT_EQ(json({"machines"})[0]["state"], "stopped");

  ok({"resume"});
  EXPECT_EQ(read("starts"), "once\n");
  ASSERT_EQ(launches().size(), 1);
  EXPECT_EQ(launches()[0]["InstanceMarketOptions.SpotOptions.SpotInstanceType"], "persistent");
  EXPECT_EQ(cloud->ask("requests_of", {"CancelSpotInstanceRequests"}).size(), 1);
  EXPECT_THAT(json({"machines"}), IsEmpty());
}

TEST_F(Ec2, ALiveCoordinatorRenewsTheLifetime) {
  REQUIRE_SERVER(use_aws("lifetime = '12s'"));
  ok(act_in_cloud({"sleep 14"}));
  EXPECT_EQ(tasks_by("attempts")["act.0"], 1);
  EXPECT_THAT(endings(), ElementsAre(terminated));
}

TEST_F(Ec2, UnwatchedATaskSavesItsWorkAndItsMachineEndsWithItsLifetime) {
  REQUIRE_SERVER(use_aws("lifetime = '16s'\nsetup = 'sleep 600 >/dev/null 2>&1 &'"));
  crash(act_in_cloud({"save when stopped; " + here("touch started")}), "started");
  ASSERT_TRUE(eventually([&] { return endings() == Json{shut_down}; }));
  ok({"resume"});
  EXPECT_EQ(get("actions/2/act.0/result"), "restored");
}

TEST_F(Ec2, ASpotNoticeReachesTheTaskWhichGoesOnElsewhere) {
  REQUIRE_SERVER(use_aws("spot = true"));
  const auto run = start(act_in_cloud({"save when stopped; " + here("touch started")}));
  ASSERT_TRUE(appears("started")) << run->err();
  cloud->ask("give_spot_notices");
  EXPECT_EQ(run->wait().status, 0) << run->err();
  EXPECT_EQ(get("actions/1/act.0/result"), "restored");
  EXPECT_EQ(launches().size(), 2);
}

TEST_F(Ec2, AReclaimedSpotMachineIsReplaced) {
  REQUIRE_SERVER(use_aws("spot = true"));
  const auto run = start(act_in_cloud({"checkpoint; echo saved; " + here(gate)}));
  ASSERT_TRUE(eventually([&] { return !run->out().empty(); })) << run->err();
  cloud->ask("end_machines", {"Server.SpotInstanceTermination"});
  EXPECT_THAT(run->wait().err, HasSubstr("took the spot machine back"));
  EXPECT_EQ(get("actions/1/act.0/result"), "restored 1048576");
  EXPECT_THAT(endings(), ElementsAre("Server.SpotInstanceTermination", terminated));
}

TEST_F(Ec2, ALaunchThatIsRefusedSaysWhyAndResumeMayTryAnotherType) {
  REQUIRE_SERVER(use_aws());
  cloud->ask("set", {"faults", Json::parse(R"({"runinstances": [["Unsupported", 400]]})")});
  EXPECT_THAT(expect(1, act_in_cloud({"true"}, {"--vm-type", "p5.48xlarge"})).err,
              ::testing::ContainsRegex("could not get a machine.*Unsupported"));
  ok({"resume", "--vm-type", "t3.large"});
  EXPECT_EQ(launches().at(0)["InstanceType"], "t3.large");
}

TEST_F(Ec2, ALackOfMachinesIsWaitedOut) {
  REQUIRE_SERVER(use_aws());
  cloud->ask(
      "set",
      {"faults",
       Json::parse(
           R"({"runinstances": [["InsufficientInstanceCapacity", 400], ["VcpuLimitExceeded", 400]]})")});
  EXPECT_THAT(ok(act_in_cloud({"true"})).err, HasSubstr("waiting for a m6i.large"));
  EXPECT_EQ(tasks_by("attempts")["act.0"], 1);
}

TEST_F(Ec2, AMachineThatCouldNotDeliverGetsNoTask) {
  REQUIRE_SERVER(use_aws("setup = 'export AWS_SECRET_ACCESS_KEY=wrong'"));
  EXPECT_THAT(expect(1, act_in_cloud({here("touch ran")})).err,
              HasSubstr("could not deliver results"));
  EXPECT_FALSE(fs::exists(path("ran")));
  EXPECT_THAT(endings(), ElementsAre(terminated));
}

TEST_F(Ec2, ATrialWithNobodyToAskDoesNotKeepItsMachine) {
  REQUIRE_SERVER(use_aws("patience = '3s'\nsetup = 'export PROBE=studies'"));
  environment["PROBE"] = "studies";
  crash({built_program("probe"), "--trials", "1", "--script", here(gate), "--on", "trial=aws"},
        "started");
  write("go");
  EXPECT_TRUE(eventually([&] { return endings() == Json{shut_down}; }));
}

TEST_F(Ec2, CtrlCTerminatesAMachineThatSshNoLongerReaches) {
  REQUIRE_SERVER(use_aws());
  const auto run = start(act_in_cloud({here(gate)}));
  ASSERT_TRUE(appears("started")) << run->err();
  cloud->ask("hang_machines");
  ASSERT_TRUE(eventually([&] { return occurrences(run->err(), "cannot reach") > 0; }));
  run->process().send_signal(SIGINT);
  EXPECT_EQ(run->wait().status, 130);
  EXPECT_THAT(endings(), ElementsAre(terminated));
}

TEST_F(Ec2, AMachineThatIsStillStartingIsTerminatedOnCtrlC) {
  REQUIRE_SERVER(use_aws("setup = 'exit'"));
  const auto run = start(act_in_cloud({"true"}));
  ASSERT_TRUE(eventually([&] { return !launches().empty(); })) << run->err();
  run->process().send_signal(SIGINT);
  EXPECT_EQ(run->wait().status, 130);
  EXPECT_THAT(endings(), ElementsAre(terminated));
}

TEST_F(Ec2, AnImageIsRunByDocker) {
  REQUIRE_SERVER(use_aws());
  EXPECT_EQ(ok(act_in_cloud({"echo inside"}, {"--image", "torch:2", "--with", "act.gpus=1"})).out,
            "[act.0] inside\n");
  EXPECT_THAT(read_file(cloud->ask("homes")[0].get<std::string>() + "/docker"),
              ::testing::ContainsRegex("^run .*--gpus=all .* torch:2 job "));
}

TEST_F(Ec2, MachinesListsAndStopsOnlyWhatFlowrunStarted) {
  REQUIRE_SERVER(use_aws());
  const std::string stranger = cloud->ask("start_a_stranger");
  crash(act_in_cloud({here(gate)}), "started");
  const Json listed = json({"machines"});
  ASSERT_EQ(listed.size(), 1);
  EXPECT_EQ(listed[0]["run"], "actions/1");
  EXPECT_EQ(listed[0]["dollars_an_hour"], 0.096);
  refused({"machines", "stop", listed[0]["name"], stranger}, "none was stopped");
  refused({"machines", "stop"}, "or --all");
  ok({"machines", "stop", "--all"});
  EXPECT_THAT(endings(), ElementsAre(terminated));
  const Json question{{"InstanceIds", Json::array({stranger})}};
  EXPECT_EQ(cloud->ask("call_ec2", {"describe_instances",
                                    question})["Reservations"][0]["Instances"][0]["State"]["Name"],
            "running");
}

TEST_F(Ec2, MaxCostStopsARunResumably) {
  REQUIRE_SERVER(use_aws("[prices]\n'm6i.large' = 3600"));
  const Words waits = act_in_cloud({here(gate)}, {"--vm-type", "m6i.large", "--max-cost", "12"});
  EXPECT_THAT(expect(1, waits).err, HasSubstr("reached its --max-cost of $12.00"));
  EXPECT_THAT(endings(), ::testing::Each(terminated));
  const Json shown = json({"show"});
  EXPECT_EQ(shown["status"], "cancelled");
  EXPECT_EQ(shown["error"], "it has reached its --max-cost of $12.00");
  const Json& cost = shown["cost"];
  EXPECT_GE(cost["dollars"], 12);
  EXPECT_NEAR(cost["dollars"].get<double>(), cost["machine_seconds"].get<double>(), 1e-3);
  EXPECT_THAT(ok({"show"}).out, HasSubstr("m6i.large"));
  write("go");
  ok({"resume", "--max-cost", "1000"});
  EXPECT_EQ(launches().back()["InstanceType"], "m6i.large");
}

TEST_F(Ec2, WhatCannotWorkIsRefusedBeforeAnythingIsRented) {
  REQUIRE_SERVER(use_aws());
  refused(act_in_cloud({"true"}, {"--with", "act.gpus=2", "--vm-type", "g5.xlarge"}),
          "2 GPUs, but g5.xlarge gives");
  refused(act_in_cloud({"true"}, {"--with", "act.gpus=9"}), "no known machine type");
  refused(act_in_cloud({"true"}, {"--vm-type", "x9.huge", "--max-cost", "5"}), "no known price");
  refused(act_in_cloud({"true"}, {"--max-cost", "nan"}), "expected dollars");
  refused(act({"true"}, {"--spot"}), "need a step that goes to a cloud");
  const Json submits =
      json(act_in_cloud({"true"}, {"--with", "act.gpus=1", "--dry-run"}))[0]["submits"];
  EXPECT_EQ(submits["RunInstances"]["InstanceType"], "g4dn.xlarge");
  EXPECT_THAT(launches(), IsEmpty());
}

}  // namespace
}  // namespace flowrun::testing
