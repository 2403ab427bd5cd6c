#include "common/cli.hpp"

namespace flowrun::testing {
namespace {

class Parameters : public Cli {
 public:
  Json echoed(const std::string& name) const { return get("parameters/latest/echo/" + name); }

  void refused_with(Words arguments, const std::string& complaint) const {
    arguments.insert(arguments.begin(), {"parameters", "--name", "x"});
    refused(arguments, complaint);
    EXPECT_THAT(json({"runs"}), IsEmpty());
  }
};

TEST_F(Parameters, HelpListsThem) {
  const std::string help = ok({"parameters", "--help"}).out;
  EXPECT_THAT(help, HasSubstr("What to call the experiment (required)"));
  EXPECT_THAT(help, HasSubstr("Passes over the data (default: 3)"));
  EXPECT_THAT(help, HasSubstr("--optimizer sgd|adam|rmsprop"));
}

TEST_F(Parameters, StayUnchangedThroughRunAndResume) {
  for (const std::string name : {"08", "", "-12", "false", "@home", "[1, 2]", "naïve \"one\""}) {
    ok({"parameters", "--name", name, "--epochs", "0", "--shuffle", "false"});
    ok({"resume", "--from", "echo"});
    EXPECT_EQ(echoed("name"), name);
    EXPECT_EQ(echoed("epochs"), 0);
    EXPECT_EQ(echoed("shuffle"), false);
  }
  ok({"diamond", "--number", "-12"});
  EXPECT_EQ(get("diamond/1/a/number"), -12);
}

TEST_F(Parameters, ListsAreTakenAsPeopleTypeThem) {
  write("rates.json", "[0.01,\n 0.001]\n");
  for (const std::string list : {"[0.01,0.001]", "[0.01, 0.001]", "0.01,0.001", "@rates.json"}) {
    EXPECT_EQ(json({"survivors", "--rates", list})["parameters"]["rates"], "[0.01, 0.001]"_json);
  }
  EXPECT_EQ(json({"survivors", "--rates=[1e-2]"})["parameters"]["rates"], "[0.01]"_json);
  EXPECT_EQ(json({"survivors", "-p", "rates=0.01"})["parameters"]["rates"], "[0.01]"_json);
}

TEST_F(Parameters, AStructKeepsTheDefaultsOfFieldsLeftOut) {
  ok({"parameters", "--name", "x", "--schedule", R"({"rate": 0.5})", "--no-shuffle"});
  EXPECT_EQ(echoed("schedule"), R"({"rate": 0.5, "milestones": [10, 20]})"_json);
  EXPECT_EQ(echoed("shuffle"), false);
}

TEST_F(Parameters, ComeFromJsonOrTomlAndFlagsWin) {
  write("p.json", "\xEF\xBB\xBF{\"name\": \"08\",\r\n \"epochs\": 5, \"labels\": [\"a,b\"]}\r\n");
  write("p.toml", "name = '08'\nepochs = 5\nlabels = ['a,b']\n");
  for (const char* file : {"p.json", "p.toml"}) {
    ok({"parameters", "--params", file, "--epochs", "6"});
    EXPECT_EQ(echoed("name"), "08");
    EXPECT_EQ(echoed("epochs"), 6);
    EXPECT_EQ(echoed("labels"), R"(["a,b"])"_json);
  }
}

TEST_F(Parameters, BadValuesAreRefusedBeforeAnyTask) {
  refused({"parameters"}, "--name: it is required");
  refused_with({"--epochs", "12abc"}, "'12abc' is not a whole number");
  refused_with({"--epochs", "99999999999"}, "99999999999");
  refused_with({"--epochs", "1.5"}, "--epochs");
  refused_with({"--epochs", "-1"}, "it cannot be negative");
  refused_with({"--epochs"}, "it needs a value");
  refused_with({"--epochs", "1", "--epochs", "2"}, "given twice");
  refused_with({"--shuffle", "maybe"}, "neither true nor false");
  refused_with({"--optimizer", "adm"}, "did you mean adam?");
  refused_with({"--labels", "[a, b"}, "lacks a closing ]");
  refused_with({"--schedule", R"({"rat": 1})"}, "rat");
  refused({"files", "--input", "absent.txt"}, "absent.txt");
  refused({"fanout", "--width", "-1"}, "--width");
}

TEST_F(Parameters, MisspellingsGetTheNearestName) {
  refused({"fanuot"}, "did you mean fanout?");
  refused({"resum"}, "did you mean resume?");
  refused_with({"--epoch", "1"}, "did you mean --epochs?");
  refused_with({"--keep-goin"}, "did you mean --keep-going?");
  refused_with({"--with", "retrys=1"}, "did you mean retries?");
  refused_with({"--with", "eco.retries=1"}, "did you mean echo?");
  write("p.toml", "epoch = 1");
  refused_with({"--params", "p.toml"}, "did you mean epochs?");
}

TEST_F(Parameters, BadFilesAreRefusedWithTheirCause) {
  write("p.toml", "name = 'x'\nepochs = = 1");
  refused_with({"--params", "p.toml"}, "line 2");
  write("p.json", R"({"epochs": 1, "epochs": 2})");
  refused_with({"--params", "p.json"}, "'epochs' is given twice");
  write("p.json", std::string("\xFF\xFE{\0}\0", 6));
  refused_with({"--params", "p.json"}, "UTF-16");
}

}  // namespace
}  // namespace flowrun::testing
