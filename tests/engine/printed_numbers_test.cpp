#include "built_in/printed_numbers.hpp"

#include <gmock/gmock.h>

namespace flowrun::cli {
namespace {

TEST(PrintedNumbers, AreReadAsScriptsPrintThem) {
  const std::map<std::string, double> lines{
      {"acc: 0.93", 0.93},
      {"acc=tensor(0.93)", 0.93},
      {"acc = tensor([0.9300], device='cuda:0', grad_fn=<MeanBackward0>)", 0.93},
      {"acc: tf.Tensor(0.93, shape=(), dtype=float32)", 0.93},
      {R"({"epoch":3,"acc":9.3e-1,"val_acc":1})", 0.93},
      {"{'acc': np.float64(0.93), 'loss': 2}", 0.93},
      {"{'acc': '0.93'}", 0.93},
      {"2026-01-01 10:00:00,123 INFO - acc: 93.5%", 93.5},
      {"100%|##| 5/5 [00:01<00:00, acc=.93]", 0.93},
      {"Test set: acc: 9300/10000 (93%)", 0.93},
      {"It ends with acc: 0.93.", 0.93},
      {"acc: 0.1 -> acc: -0.93", -0.93},
      {"acc: 1,234,567.5", 1234567.5},
      {"acc=12,loss=3", 12},
      {"acc: 1.5M", 1.5e6},
      {"acc: 900k steps", 9e5},
      {"acc: 3m", 3},
      {"acc: 2MB", 2},
      {"acc: 12.5ms", 12.5},
      {"...acc:\t-inf", -HUGE_VAL},
      {without_colours("\x1b[1macc\x1b[0m: \x1b[32;1m0.93\x1b[0m\x1b["), 0.93}};
  for (const auto& [line, number] : lines)
    EXPECT_EQ(number_printed_as("acc", line), number) << line;
  EXPECT_TRUE(std::isnan(*number_printed_as("acc", "acc: NaN")));
  EXPECT_EQ(number_printed_as("Val Acc (%)", "Train Acc (%): 1 | Val Acc (%): 2"), 2);
}

TEST(PrintedNumbers, AreNotTakenFromOtherNamesNorFromWhatOnlyBeginsLikeOne) {
  for (const char* line : {"val_acc: 1", "val/acc: 1", "top-acc=1", "accuracy: 1", "acc5: 1",
                           "acc 1", "acc: none", "acc: 0,93", "acc: 0:01:23", "acc: 1.2.3",
                           "acc: 2026-01-01", "acc: info", "acc: [1, 2]", "acc:"})
    EXPECT_EQ(number_printed_as("acc", line), std::nullopt) << line;
}

TEST(PrintedNumbers, OfALineAreEachNamedByTheWordBefore) {
  using ::testing::FieldsAre;
  EXPECT_THAT(numbers_printed_in(R"(10:42:07 {"val/loss": 0.5, "name": "x", "top-1" : 3} lr=1e-3)"),
              ::testing::ElementsAre(FieldsAre("val/loss", 0.5), FieldsAre("top-1", 3),
                                     FieldsAre("lr", 1e-3)));
}

}  // namespace
}  // namespace flowrun::cli
