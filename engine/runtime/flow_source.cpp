#include "runtime/flow_source.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <flowrun/support/digest.hpp>
#include <flowrun/support/error.hpp>
#include <flowrun/support/text.hpp>
#include <flowrun/support/user.hpp>

#include "core/validate.hpp"
#include "execution/flow_server.hpp"
#include "runtime/compiling/compiler.hpp"
#include "runtime/compiling/source_file.hpp"
#include "runtime/python.hpp"

namespace flowrun {
namespace {

bool is_shipped(const std::string& name) {
  return std::ranges::count(shipped_flow_names(), name) > 0;
}

FlowSource find_shipped(const std::string& name, const Build& build) {
  build.make(name);
  const fs::path executable = build.program(name);
  if (!fs::exists(executable))
    throw UsageError(fmt::format("{0} is not built; build the CMake target {0}", name));
  return {name, executable};
}

bool is_within(const fs::path& path, const fs::path& folder) {
  return *fs::weakly_canonical(path).lexically_relative(folder).begin() != "..";
}

}  // namespace

Build Build::own() { return {this_program().parent_path().parent_path(), {}}; }

std::optional<Build> Build::with_cuda() {
  const auto folder = nonempty_variable("FLOWRUN_CUDA_BUILD");
  if (!folder) return std::nullopt;
  return Build(*folder, {{"FLOWRUN_VARIANT", "cuda"}});
}

void Build::make(const std::string& target) const {
  const auto builder = nonempty_variable("FLOWRUN_BUILDER");
  if (builder && !Process({.arguments = {*builder, target}, .environment = variant_}).wait().ok())
    throw Error("cannot build " + target);
}

std::vector<ShippedFlow> shipped_flows() {
  std::vector<ShippedFlow> flows;
  for (const std::string& line :
       split(try_read_file(Build::own().share() / "flows.tsv").value_or(""), '\n')) {
    if (const auto fields = split(line, '\t'); fields.size() == 2)
      flows.push_back({fields[0], fields[1]});
  }
  return flows;
}

std::vector<std::string> shipped_flow_names() { return names_of(shipped_flows()); }

bool names_flow(const std::string& word) {
  return is_shipped(word) || word.find('/') != std::string::npos || is_source_file(word) ||
         python::file_in(word) || fs::is_regular_file(word) || fs::is_regular_file(word + ".cpp");
}

FlowSource find_flow(const std::string& word, bool was_a_flow, const fs::path& earlier) {
  if (is_shipped(word)) return find_shipped(word, Build::own());
  if (!names_flow(word)) {
    throw UsageError(
        fmt::format("there is no flow '{}'{}", word, suggest(word, shipped_flow_names())));
  }
  if (const auto file = python::file_in(word)) {
    if (!fs::is_regular_file(*file)) throw UsageError("there is no file " + file->native());
    const std::string reference = fs::absolute(word).lexically_normal();
    const auto folder = std::make_shared<TemporaryFolder>();
    return {reference, python::pack(reference, folder->path(), earlier), folder};
  }
  const bool lacks_extension = !fs::is_regular_file(word) && fs::is_regular_file(word + ".cpp");
  const fs::path path = fs::absolute(lacks_extension ? word + ".cpp" : word).lexically_normal();
  if (!fs::is_regular_file(path)) throw UsageError(fmt::format("there is no file {}", word));
  if (!is_source_file(path)) {
    if (!python::is_bundle(path)) FlowServer::check(path, was_a_flow);
    return {path, path};
  }
  if (FlowSource flow = compile_flow(path, Build::own()); FlowServer::is_flow(flow.executable))
    return flow;
  throw UsageError(fmt::format("{} is not a flow; its main must call flowrun::main", word));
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
  return compile_flow(source.reference, build);
}

std::string place_now(const std::string& path, const RunRecord& run, const StoreFolder& store) {
  const fs::path project = fs::weakly_canonical(store.root()).parent_path();
  const fs::path source = python::file_in(run.source).value_or(run.source);
  if (!source.is_absolute() || nonempty_variable("FLOWRUN_STORE") ||
      is_within(run.folder, project) || is_within(source, project))
    return path;
  // The run may have been started in a folder below the project's top.
  fs::path top;
  for (const fs::path& part : fs::path(run.folder)) {
    top /= part;
    const bool was_top = top != top.root_path() && is_within(source, top) &&
                         fs::is_regular_file(project / source.lexically_relative(top));
    if (was_top)
      return is_within(path, top) ? (project / fs::path(path).lexically_relative(top)).native()
                                  : path;
  }
  return path;
}

FlowSource find_flow_of(const RunRecord& run, const StoreFolder& store) {
  if (auto built_in = built_in_flow(run.source)) return *std::move(built_in);
  const fs::path kept = store.program(run.code);
  if (const std::string now = place_now(run.source, run, store); now != run.source) {
    tell(fmt::format("The store has moved since {}, so {} is used.\n", run.name(), now));
    return find_flow(now, true, kept);
  }
  const fs::path file = python::file_in(run.source).value_or(run.source);
  if (file.is_absolute() ? fs::exists(file) : names_flow(run.source))
    return find_flow(run.source, true, kept);
  tell(fmt::format("{} is gone, so the {} kept with {} is used. If it has moved, give --flow.\n",
                   run.source, python::is_bundle(kept) ? "code" : "executable", run.name()));
  if (fs::exists(kept) && Digest::of_file(kept) != run.code)
    throw Error(fmt::format("the stored executable {} is damaged", kept.native()));
  if (!python::is_bundle(kept)) FlowServer::check(kept, true);
  return {run.source, kept};
}

FlowSource find_lender(const Borrowing& borrowing) {
  if (!python::file_in(borrowing.flow)) return find_flow(borrowing.flow);
  throw UsageError(borrowing.flow +
                   " is in Python, and cpp_step takes C++; import its step instead");
}

Words command_of(const fs::path& file) {
  return python::is_bundle(file) ? python::command(file) : Words{file};
}

Plan checked_plan(const FlowSource& source) {
  FlowServer server(command_of(source.executable), source.reference);
  validate(server.plan());
  if (python::is_bundle(source.executable)) {
    for (const auto& [step, borrowing] : server.describe_code().borrowed)
      check_fit(*server.plan().find_step(step), borrowing, checked_plan(find_lender(borrowing)));
  }
  return server.plan();
}

}  // namespace flowrun
