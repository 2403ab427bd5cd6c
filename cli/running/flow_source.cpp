#include "running/flow_source.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <flowrun/support/error.hpp>
#include <flowrun/support/text.hpp>

#include "executors/flow_program.hpp"
#include "running/single_file.hpp"

namespace flowrun::cli {
namespace {

bool is_shipped(const std::string& name) {
  return std::ranges::count(shipped_flow_names(), name) > 0;
}

bool is_source_file(const fs::path& path) {
  return path.extension() == ".cpp" || path.extension() == ".cc" || path.extension() == ".cxx";
}

FlowSource find_shipped(const std::string& name, const Build& build) {
  build.make(name);
  const fs::path executable = build.program(name);
  if (!fs::exists(executable))
    throw UsageError(fmt::format("{0} is not built; build the CMake target {0}", name));
  return {name, executable};
}

}  // namespace

std::vector<ShippedFlow> shipped_flows() {
  std::vector<ShippedFlow> flows;
  for (const std::string& line :
       split(try_read_file(Build::own().share() / "flows.tsv").value_or(""), '\n')) {
    if (const auto fields = split(line, '\t'); fields.size() == 2)
      flows.push_back({fields[0], fields[1]});
  }
  return flows;
}

std::vector<std::string> shipped_flow_names() {
  std::vector<std::string> names;
  for (const ShippedFlow& flow : shipped_flows()) names.push_back(flow.name);
  return names;
}

bool names_flow(const std::string& word) {
  return is_shipped(word) || word.find('/') != std::string::npos || is_source_file(word) ||
         fs::is_regular_file(word) || fs::is_regular_file(word + ".cpp");
}

FlowSource find_flow(const std::string& word) {
  if (is_shipped(word)) return find_shipped(word, Build::own());
  if (!names_flow(word)) {
    throw UsageError(
        fmt::format("there is no flow '{}'{}", word, suggest(word, shipped_flow_names())));
  }
  const bool lacks_extension = !fs::is_regular_file(word) && fs::is_regular_file(word + ".cpp");
  const fs::path path = fs::absolute(lacks_extension ? word + ".cpp" : word).lexically_normal();
  if (!fs::is_regular_file(path)) throw UsageError(fmt::format("there is no file {}", word));
  const fs::path executable = is_source_file(path) ? compile_flow(path, Build::own()) : path;
  FlowProgram::check(executable);
  return {path, executable};
}

std::optional<FlowSource> built_in_flow(const std::string& name) {
  if (name != "exec" && name != "sweep") return std::nullopt;
  return FlowSource{name, Build::own().program("flowrun-" + name)};
}

fs::path expected_executable(const std::string& reference) {
  if (const auto built_in = built_in_flow(reference)) return built_in->executable;
  return is_shipped(reference) ? Build::own().program(reference) : fs::path(reference);
}

std::optional<FlowSource> rebuild_in(const Build& build, const FlowSource& source) {
  if (is_shipped(source.reference)) return find_shipped(source.reference, build);
  if (!is_source_file(source.reference)) return std::nullopt;
  build.make("flowrun_steps");
  return FlowSource{source.reference, compile_flow(source.reference, build)};
}

}  // namespace flowrun::cli
