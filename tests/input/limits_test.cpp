#include <flowrun/artifacts/inspect.hpp>
#include <flowrun/support/limits.hpp>

#include "common/cli.hpp"
#include "common/temporary_store.hpp"
#include "common/throws.hpp"
#include "core/dataflow.hpp"
#include "core/validate.hpp"
#include "flow/plan_builder.hpp"
#include "store/logs.hpp"

namespace flowrun::testing {
namespace {

using Limits = Cli;

TEST_F(Limits, AForeachThatIsTooWideStartsNoTask) {
  EXPECT_THAT(expect(1, {"fanout", "--width", "1000001"}).err,
              HasSubstr("has 1000001 items, and the limit is 1000000"));
  EXPECT_THAT(ran(), ElementsAre("start"));
}

TEST_F(Limits, NestedForeachsThatMultiplyTooFarMakeNoTask) {
  const auto wire = [](Flow& flow) {
    const auto items = flow.constant(std::vector<int>(2000));
    flow.foreach(items, [&](Value<int> row) {
      flow.foreach(items, [&](Value<int> column) {
        flow.step("first", [](int) {})(row);
        flow.catching([&] { flow.step("second", [](int) {})(column); });
      });
    });
  };
  const Plan plan = wire_flow("test", wire).plan;
  TemporaryStore store;
  Dataflow dataflow(plan, store.store, {});
  const auto remark = std::get<Dataflow::Remark>(dataflow.next().value());
  EXPECT_TRUE(remark.fatal);
  EXPECT_THAT(remark.text, HasSubstr("the run to 8000000 tasks, and the limit is 5000000"));
  EXPECT_FALSE(dataflow.next());
}

void nest_blocks(Flow& flow, std::size_t depth) {
  if (depth == 0) {
    flow.step("inner", [] {})();
    return;
  }
  flow.switch_on(flow.constant(true), otherwise([&] { nest_blocks(flow, depth - 1); }));
}

TEST_F(Limits, BlocksNestOnlySoDeep) {
  const auto nested = [](std::size_t depth) {
    return wire_flow("test", [&](Flow& flow) { nest_blocks(flow, depth); }).plan;
  };
  EXPECT_NO_THROW(validate(nested(32)));
  EXPECT_ERROR(validate(nested(33)), "blocks are nested more than 32 deep");
}

TEST_F(Limits, ValuesNestOnlySoDeep) {
  const auto nested = [](std::size_t depth) {
    return std::string(depth, '[') + std::string(depth, ']');
  };
  const Document deepest = parse_json(nested(500));
  EXPECT_EQ(from_cbor(to_cbor(deepest)), deepest);
  EXPECT_ERROR(to_cbor(Document::array({deepest})), "nested more than 500 deep");
  write("p.json", R"({"schedule": )" + nested(1'000'000) + "}");
  refused({"parameters", "--params", "p.json"}, "p.json: it is nested more than 500 deep");
}

TEST_F(Limits, AParameterFileIsOnlySoLarge) {
  std::string text = R"({"name": "x"})";
  text.resize(limits::text_file_size, '\n');
  write("p.json", text);
  ok({"parameters", "--params", "p.json"});
  write("p.json", text + "\n");
  refused({"parameters", "--params", "p.json"}, "p.json is larger than 16.0 MiB");
  refused({"parameters", "--name", "x", "--labels", "@/dev/zero"}, "is larger than 16.0 MiB");
}

TEST_F(Limits, ALogUpToItsLimitIsWhole) {
  AttemptLog log(path("log"), 6);
  log.append("abc");
  log.append("def");
  log.finish();
  EXPECT_EQ(read("log"), "abcdef");
}

TEST_F(Limits, OutputThatAHostHasCutIsNotCutAgain) {
  LogLimit host(10);
  AttemptLog log(path("log"), 10 + (2 * LogLimit::end_size));
  std::string sent;
  for (int i = 0; i < 100; ++i) sent += host.feed(std::string(10'000, 'x'));
  EXPECT_EQ(sent, "xxxxxxxxxx\n[flowrun: this log is cut at 10 B]\n");
  sent += host.finish();
  log.append(sent);
  log.finish();
  EXPECT_TRUE(read("log") == sent);
}

TEST_F(Limits, ALongerLogKeepsItsStartAndItsEnd) {
  const std::string end = std::string(65'536 - 5, 'e') + "\nwhy\n";
  AttemptLog log(path("log"), 6);
  for (const std::string& bytes : Words{"abc", "defg", std::string(2047, '-'), end})
    log.append(bytes);
  const std::string start = "abcdef\n[flowrun: this log is cut at 6 B]\n";
  EXPECT_EQ(read("log"), start);
  log.finish();
  EXPECT_EQ(read("log"), start + "[flowrun: 2.0 KiB left out; the end follows]\n" + end);
}

}  // namespace
}  // namespace flowrun::testing
