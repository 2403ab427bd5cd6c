// Parsers of what the engine's processes and files hold.

#include <flowrun/support/files.hpp>

#include "common/throws.hpp"
#include "core/validate.hpp"
#include "flow/plan_builder.hpp"
#include "input/fuzz.hpp"
#include "model/graph.hpp"
#include "model/options.hpp"
#include "protocol/frames.hpp"

namespace flowrun::testing {
namespace {

template <class T>
void fuzz_frames(const std::vector<T>& samples) {
  Seeds seeds(samples.size());
  std::ranges::transform(samples, seeds.begin(), to_frame<T>);
  fuzz(600, seeds, [](const std::string& frame) {
    const std::string again = to_frame(from_frame<T>(frame));
    EXPECT_EQ(to_frame(from_frame<T>(again)), again);
  });
}

TEST(Fuzz, WorkerMessages) {
  const Artifact artifact = Artifact::stored(Digest::of("x"));
  fuzz_frames<Message>({{0, Metric{"loss", 3, 0.5, 1e9}},
                        {1, Progress{1, 2, "batches"}},
                        {2, Checkpoint{artifact}},
                        {3, AskValue{"x", {.high = 1, .choices = {"a", 1.5}}}},
                        {4, Result{Failure{.cause = "threw"}, {artifact}, {{"kept", artifact}}}}});
  fuzz_frames<TaskSpec>({{.step = "train", .inputs = {artifact}, .scratch = "/tmp"}});
  fuzz_frames<Launch>({{.environment = {{"A", "b"}, {"C", std::nullopt}}}});
  fuzz_frames<Report>({{.ending = {Failure::Kind::signal, "died", 9}, .peak_memory = 1 << 20}});
  fuzz_frames<Reply>({{.sequence = 1, .value = "adam"}});
  fuzz_frames<ServerRequest>({ParseParameter{"epochs", "\x01"}, StartSupervisor{}});
}

TEST(Fuzz, FramesOnASocket) {
  const auto framed = [](const std::string& frame) {
    const std::uint64_t size = frame.size();
    return std::string(reinterpret_cast<const char*>(&size), sizeof size) + frame;
  };
  fuzz(500, {framed("one") + framed("") + framed("three")}, [&](const std::string& bytes) {
    const std::string sent = bytes.substr(0, 4096);
    auto [near, far] = Socket::pair();
    write_all(near.get(), sent, "a socket");
    near.stop_sending();
    std::string received;
    while (const auto frame = far.receive()) received += framed(*frame);
    EXPECT_TRUE(sent.starts_with(received));
    if (received != sent) throw Error("the last frame is cut short");
  });
}

int doubled(int number) { return 2 * number; }

Plan plan_with_blocks() {
  const auto wire = [](Flow& flow) {
    flow.foreach(flow.param("numbers", std::vector{1, 2}), [&](Value<int> number) {
      return flow.switch_on(number,
                            when(1, [&] { return flow.step("a", doubled)(number).as("x"); }),
                            otherwise([&] { return number; }));
    });
  };
  return wire_flow("test", wire).plan;
}

TEST(Fuzz, Plans) {
  fuzz(3000, {to_text(plan_with_blocks())}, [](const std::string& text) {
    const Plan plan = plan_from_text(text);
    validate(plan);
    EXPECT_THAT(to_dot(plan, {}), ::testing::StartsWith("digraph"));
  });
}

TEST(StoredPlans, ThatClaimAHugeSizeOrPointNowhereAreRefused) {
  Plan plan = plan_with_blocks();
  std::string text = to_text(plan);
  EXPECT_ERROR(plan_from_text(text.replace(text.find("4 test"), 1, "99999999999")), "damaged");
  plan.nodes[0].scope = plan.nodes[0].bodies[0];
  EXPECT_ERROR(plan_from_text(to_text(plan)), "do not fit together");
}

TEST(StoredPlans, OfALaterVersionAreRefused) {
  std::string text = to_text(plan_with_blocks());
  EXPECT_ERROR(plan_from_text(text.replace(text.find("3 4 test"), 1, "4")), "a newer flowrun");
}

TEST(Fuzz, Overrides) {
  const Plan wired = plan_with_blocks();
  const Seeds seeds{"a.timeout=1m", "memory=4GiB", "gpus=0.5", "a.env.X=1", "cpus=all"};
  fuzz(1000, seeds, [&](const std::string& text) {
    Plan plan = wired;
    apply(Override::parse(text), plan);
    validate(plan);
    EXPECT_EQ(to_text(plan_from_text(to_text(plan))), to_text(plan));
  });
}

}  // namespace
}  // namespace flowrun::testing
