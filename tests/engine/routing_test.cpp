#include "backends/config.hpp"
#include "common/throws.hpp"
#include "flow/plan_builder.hpp"

namespace flowrun {
namespace {

constexpr std::string_view two_executors = R"([executors.lab]
type = "ssh"
hosts = ["gpu1"]
[executors.cluster]
type = "slurm"
)";

Config config_with(const std::string& text) {
  return Config::load({"/here/flowrun.toml", std::string(two_executors) + text});
}

std::string routed(const std::string& step, const StepOptions& options) {
  Plan plan = wire_flow("tune", [&](Flow& flow) { flow.step(step, [] {}, options)(); }).plan;
  route_steps(plan, config_with(R"(
    [[routes]]
    step = "plot*"
    executor = "local"
    [[routes]]
    flow = "other"
    executor = "cluster"
    [[routes]]
    gpu = true
    executor = "lab"
    [[routes]]
    cpus = 8
    memory = "64GiB"
    executor = "cluster")"));
  return plan.nodes[0].options.executor;
}

TEST(Routes, TheFirstWhoseConditionsAllHoldIsTaken) {
  EXPECT_EQ(routed("train", {}), "");
  EXPECT_EQ(routed("train", {.gpus = 0.5}), "lab");
  EXPECT_EQ(routed("plot_loss", {.gpus = 1}), "");
  EXPECT_EQ(routed("train", {.cpus = 8, .memory = 64_GiB}), "cluster");
  EXPECT_EQ(routed("train", {.cpus = 8}), "");
}

TEST(Routes, AStepsOwnExecutorWinsAndMustExist) {
  EXPECT_EQ(routed("train", {.gpus = 1, .executor = "local"}), "");
  EXPECT_ERROR(routed("train", {.executor = "clustr"}), "did you mean cluster?");
}

TEST(Config, AMistakeIsRefusedWithItsLine) {
  EXPECT_ERROR(config_with("partiton = 'x'"),
               "/here/flowrun.toml:6: there is no key 'partiton'; did you mean partition?");
  EXPECT_ERROR(config_with("hosts = ['a']"), ":6: there is no key 'hosts'; did you mean host?");
  EXPECT_ERROR(config_with("max_tasks = '5'"), ":6: max_tasks: expected a whole number");
  EXPECT_ERROR(config_with("\nallow_cpu = 1"), ":7: allow_cpu: expected true or false");
  EXPECT_ERROR(config_with("patience = 'long'"), ":6: patience: 'long' is not a duration");
  EXPECT_ERROR(config_with("host = '-oProxyCommand=x'"), "is not the name of a host");
  EXPECT_ERROR(config_with("[executor.a]"), "did you mean executors?");
  EXPECT_ERROR(config_with("[executors.a]\ntype = 'slrum'"), ":7: type: there is no type 'slrum'");
  EXPECT_ERROR(config_with("[executors.a]\ntype = 'ssh'"), ":6: an ssh executor needs hosts");
  EXPECT_ERROR(config_with("[[routes]]\nexecutor = 'lap'"), ":7: executor: there is no executor");
  EXPECT_ERROR(config_with("[routes]"), "write each route as [[routes]]");
  EXPECT_ERROR(config_with("x = = 1"), "flowrun.toml:6: ");
}

}  // namespace
}  // namespace flowrun
