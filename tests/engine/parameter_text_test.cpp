#include "model/parameter_text.hpp"

#include <nlohmann/json.hpp>

#include <flowrun/artifacts/values.hpp>

#include "common/throws.hpp"

namespace flowrun::cli {
namespace {

template <class T>
std::string typed(std::string_view text) {
  return parse_typed(text, type_tag<T>()).dump();
}

TEST(ParameterText, NumbersInAList) {
  for (const char* text :
       {"[0.5,1]", " [ 0.5 , 1 ] ", "0.5,1", "(0.5, 1,)", "5e-1 +1", ".5\r\n1\r\n"})
    EXPECT_EQ(typed<std::vector<double>>(text), "[0.5,1.0]") << text;
  EXPECT_EQ(typed<std::vector<double>>("[]"), "[]");
  EXPECT_EQ(typed<std::vector<std::vector<int>>>("[[1,2],[],[3]]"), "[[1,2],[],[3]]");
}

TEST(ParameterText, StringsInAList) {
  EXPECT_EQ(typed<std::vector<std::string>>(R"([08, it's, "a,\"b", 'c]'])"),
            R"(["08","it's","a,\"b","c]"])");
  EXPECT_EQ(typed<std::vector<std::string>>("two words"), R"(["two words"])");
}

TEST(ParameterText, LargeIntegersKeepEveryDigit) {
  EXPECT_EQ(typed<std::uint64_t>("18446744073709551615"), "18446744073709551615");
  EXPECT_EQ(typed<std::int64_t>("-9007199254740993"), "-9007199254740993");
}

TEST(ParameterText, MistakesAreNamed) {
  using Rates = std::vector<double>;
  EXPECT_ERROR(typed<Rates>("[0.01,"), "lacks a closing ]");
  EXPECT_ERROR(typed<Rates>("0.01]"), "closes nothing");
  EXPECT_ERROR(typed<Rates>("[1,,2]"), "an empty element");
  EXPECT_ERROR(typed<Rates>("[0.01,fast]"), "'fast' is not a number");
  EXPECT_ERROR(typed<Rates>("nan"), "'nan' is not a number");
  EXPECT_ERROR(typed<Rates>("0,01"), "decimal comma");
}

}  // namespace
}  // namespace flowrun::cli
