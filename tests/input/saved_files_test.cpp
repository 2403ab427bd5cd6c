// Parameters and settings as editors and people save them.

#include <flowrun/support/text.hpp>

#include "backends/config.hpp"
#include "common/cli.hpp"
#include "common/throws.hpp"
#include "input/fuzz.hpp"
#include "model/parameter_text.hpp"
#include "runtime/parameters.hpp"

namespace flowrun::testing {
namespace {

constexpr const char* parameters_as_json = "{\n\"name\": \"é\",\n\"rates\": [0.5, 1]\n}\n";
constexpr const char* parameters_as_toml = "# A run\nname = 'é'\nrates = [0.5, 1]\n";
constexpr const char* settings = R"([store]
cache = "2GiB"

[executors.lab]
type = "ssh"
hosts = ["one.invalid"]
setup = """
module load cuda
"""

[executors.cloud]
type = "ec2"
lifetime = "2h"

[prices]
"g5.xlarge" = 1.21
"c7i.large" = { hourly = 0.09, cpus = 2, memory = "4GiB" }

[[routes]]
executor = "lab"
gpu = true
)";

/// The same text with a byte order mark, other line ends, and blank lines or none around it.
Words as_saved(const std::string& text) {
  Words forms{"\xEF\xBB\xBF" + text, "\n\n" + text + "\n \n", text.substr(0, text.size() - 1)};
  for (const char* ending : {"\r\n", "\r"}) {
    std::string& form = forms.emplace_back();
    for (const char byte : text) form += byte == '\n' ? ending : std::string(1, byte);
  }
  return forms;
}

class SavedFiles : public Cli {
 protected:
  fs::path saved(const std::string& name, std::string_view text) const {
    return write_quickly(path(name), text);
  }
  Document parameters(std::string_view text) const { return read_parameter_file(saved("p", text)); }
  Config config(std::string_view text) const {
    return Config::load({"flowrun.toml", read_text_file(saved("flowrun.toml", text))});
  }
};

TEST_F(SavedFiles, ParametersAreTheSame) {
  for (const char* clean : {parameters_as_json, parameters_as_toml}) {
    for (const std::string& text : as_saved(clean))
      EXPECT_EQ(parameters(text), R"({"name": "é", "rates": [0.5, 1]})"_json) << text;
  }
  for (const std::string& text : as_saved("a b\nc\n")) {
    EXPECT_EQ(parse_typed(read_text_file(saved("list", text)), "list<string>"),
              R"(["a b", "c"])"_json);
  }
}

TEST_F(SavedFiles, SettingsAreTheSame) {
  for (const std::string& text : as_saved(settings)) {
    const Config read = config(text);
    EXPECT_EQ(read.executors.at("lab")->setup, "module load cuda\n");
    EXPECT_EQ(read.executors.at("cloud")->cloud_settings()->prices.at(1).hourly, 1.21);
    EXPECT_EQ(read.routes.at(0).gpu, true);
  }
}

TEST_F(SavedFiles, AnEnvironmentIsTheSameWithAnyLineEnds) {
  environment["XDG_CONFIG_HOME"] = environment["XDG_CACHE_HOME"] = path("home");
  write("unix.yml", "dependencies:\n  - numpy\n");
  write("windows.yml",
        "\xEF\xBB\xBF"
        "dependencies:\r\n  - numpy\r\n");
  for (const std::string name : {"unix", "windows"})
    ok({"env", "create", name, "-f", name + ".yml", "--no-install"});
  const Json listed = json({"env", "list"});
  EXPECT_EQ(listed.at(0)["id"], listed.at(1)["id"]);
}

TEST_F(SavedFiles, WhatCannotBeReadHasItsCauseNamed) {
  EXPECT_ERROR(parameters(std::string("\xFF\xFE{\0}\0", 6)), "UTF-16");
  EXPECT_ERROR(parameters("a = 1\r\nb = 'caf\xE9'\r\n"), "line 2 is not UTF-8");
  EXPECT_ERROR(parameters("{\n\"a\": 1,\n}"), "remove the trailing comma on line 2");
  EXPECT_ERROR(parameters("{\"a\": [1, ]}"), "remove the trailing comma on line 1");
  EXPECT_ERROR(read_parameter_file(saved("p.json", "\n")), "it is empty");
  EXPECT_ERROR(config("[prices]\n'g5.xlarge' = 1,21\n"), "flowrun.toml:2");
  EXPECT_ERROR(config("[prices]\ng5.xlarge = 1.21\n"), "name in quotes");
  EXPECT_ERROR(parse_typed("1,000", "list<i32>"), "thousands separator");
  EXPECT_ERROR(parse_typed("Doe, J\nRoe, R", "list<string>"), "put each element in quotes");
}

TEST_F(SavedFiles, TomlThatTripsItsLibraryIsRefused) {
  EXPECT_ERROR(parameters("name = é\n"), "line 1");
  EXPECT_ERROR(config("[=]\n"), "flowrun.toml:1");
  std::string key = "a";
  for (int part = 0; part < 200'000; ++part) key += ".a";
  EXPECT_ERROR(parameters("\n" + key + " = 1\n"), "line 2: a dotted key has too many parts");
  EXPECT_ERROR(config("[" + key + "]\n"), "a dotted key has too many parts");
  EXPECT_EQ(parameters("text = '" + key + "'\n")["text"], key);
}

TEST_F(SavedFiles, FuzzedParameters) {
  fuzz(1000, {parameters_as_json, parameters_as_toml},
       [&](const std::string& text) { EXPECT_TRUE(parameters(text).is_object()); });
}

TEST_F(SavedFiles, FuzzedSettings) {
  fuzz(1000, {settings}, [&](const std::string& text) {
    const Config read = config(text);
    for (const Route& route : read.routes) EXPECT_NO_THROW(read.check_executor(route.executor));
  });
}

}  // namespace
}  // namespace flowrun::testing
