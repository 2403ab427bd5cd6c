#include "runtime/programs.hpp"

#include <fmt/format.h>

#include <flowrun/support/text.hpp>
#include <flowrun/support/user.hpp>

#include "core/validate.hpp"
#include "execution/environments.hpp"
#include "runtime/python.hpp"
#include "runtime/secrets.hpp"

namespace flowrun {
namespace {

Digest snapshot_into(const StoreFolder& store, const fs::path& executable) {
  store.create();
  if (python::is_bundle(executable)) refuse_secrets_in(executable);
  return store.snapshot(executable);
}

bool has_libtorch_without_cuda(const fs::path& program) {
  const std::vector<fs::path> libraries = libraries_of(program);
  const auto has = [&](std::string_view name) {
    return std::ranges::any_of(libraries, [&](const fs::path& library) {
      return library.filename().native().starts_with(name);
    });
  };
  return has("libtorch_cpu.") && !has("libtorch_cuda.");
}

Program program_for_gpus(const fs::path& executable, const StoreFolder& store) {
  const Digest code = store.snapshot(executable);
  return {{store.program(code)}, code, recipe_for_libraries(libraries_of(executable))};
}

Program python_for_hosts(const fs::path& bundle, const StoreFolder& store) {
  const TemporaryFolder scratch(store.scratch());
  const std::string recipe = python::ship(bundle, scratch.path() / "program");
  refuse_secrets_in(scratch.path() / "program");
  const Digest code = store.snapshot(scratch.path() / "program");
  return {{store.program(code)}, code, recipe, recipe};
}

}  // namespace

void refuse_secrets_in(const fs::path& code) {
  if (const auto name = secrets_of({}).found_in(MappedFile(code).bytes())) {
    throw UsageError(fmt::format(
        "the flow's code, or a value or file that goes with it, holds the secret {0}; read "
        "os.environ[\"{0}\"] inside the step instead, and give the step secrets=[\"{0}\"]",
        *name));
  }
}

fs::path executable_for_gpus(const Plan::Node& step, const FlowSource& source) {
  if (!has_libtorch_without_cuda(source.executable)) return source.executable;
  const std::optional<Build> build = Build::with_cuda();
  const std::optional<FlowSource> variant = build ? rebuild_in(*build, source) : std::nullopt;
  if (!variant) {
    throw UsageError(fmt::format(
        "step '{}' goes to a GPU on {}, but {} has a libtorch without CUDA; build it with one, or "
        "set allow_cpu = true for that executor",
        step.name, step.options.executor, source.executable.native()));
  }
  return variant->executable;
}

Programs::Started::Started(FlowSource found, const StoreFolder& store)
    : source(std::move(found)),
      code(snapshot_into(store, source.executable)),
      staged(store.program(code), expected_executable(source.reference), store.scratch()),
      server(std::make_shared<FlowServer>(command_of(staged.path()), source.reference)),
      is_python(python::is_bundle(staged.path())) {}

Programs::Programs(FlowSource source, const StoreFolder& store) : store_(&store) {
  start(std::move(source));
}

Programs::Started& Programs::start(FlowSource source) {
  Started& flow = flows_.emplace_back(std::move(source), *store_);
  servers_.push_back(flow.server);
  return flow;
}

void Programs::renew() const {
  for (const Started& flow : flows_) flow.staged.renew();
}

ProgramCode Programs::describe_code() {
  ProgramCode code = server().describe_code();
  code.sources.insert(source().sources.begin(), source().sources.end());
  for (const auto& [name, borrowing] : code.borrowed) {
    Started*& lender = lenders_[borrowing.flow];
    if (!lender) lender = &start(find_lender(borrowing));
    check_fit(*server().plan().find_step(name), borrowing, lender->server->plan());
    ProgramCode theirs = lender->server->describe_code();
    if (theirs.commands.contains(borrowing.step))
      throw UsageError(fmt::format("step '{}' is a command; use flowrun.command instead", name));
    code.code_of_step[name] = code.codes.size();
    code.codes.push_back(theirs.codes.at(theirs.code_of_step.at(borrowing.step)));
    code.names.merge(theirs.names);
  }
  return code;
}

void Programs::provide(RunSpec& spec) {
  for (const auto& [name, id] : spec.plan.step_ids) {
    const Plan::Node& step = spec.plan.nodes[id];
    const auto borrowed = spec.code.borrowed.find(name);
    Started& flow =
        borrowed == spec.code.borrowed.end() ? flows_.front() : *lenders_.at(borrowed->second.flow);
    spec.programs[name] =
        step.is_remote() ? program_there(spec, step, flow) : program_here(spec, step, flow);
  }
}

Program Programs::program_here(RunSpec& spec, const Plan::Node& step, const Started& flow) {
  const std::string& name = step.options.conda;
  if (name.empty()) return {flow.server->command(), flow.code};
  const std::string& recipe = spec.plan.environments.at(name);
  if (!is_installed(recipe, environment_folder()))
    tell(fmt::format("flowrun: installing the environment {} (only needed once)\n", name));
  const fs::path folder = install_environment(recipe, environment_folder(), false);
  if (!spec.activations.contains(name)) spec.activations[name] = activation_of(folder);
  if (!flow.is_python || spec.runs_command(step)) return {flow.server->command(), flow.code};

  // It is started now, so that no step runs if the flow cannot be imported there.
  const std::vector<std::string> command = python::command(flow.staged.path(), folder);
  try {
    if (std::ranges::count(servers_, command, &FlowServer::command) == 0)
      servers_.push_back(std::make_shared<FlowServer>(command, flow.source.reference));
  } catch (const Error& error) {
    throw UsageError(fmt::format("in the environment of step '{}', {}", step.name, error.what()));
  }
  return {command, flow.code};
}

Program Programs::program_there(const RunSpec& spec, const Plan::Node& step, Started& flow) const {
  const fs::path& file = flow.staged.path();
  if (!flow.for_hosts) {
    flow.for_hosts = flow.is_python
                         ? python_for_hosts(file, *store_)
                         : Program{{file}, flow.code, recipe_for_libraries(libraries_of(file))};
  }
  if (spec.needs_cuda(step) && !flow.for_gpus) {
    const fs::path variant =
        flow.is_python ? flow.source.executable : executable_for_gpus(step, flow.source);
    flow.for_gpus =
        variant == flow.source.executable ? *flow.for_hosts : program_for_gpus(variant, *store_);
    if (flow.is_python)
      flow.for_gpus->libraries = flow.for_gpus->conda = recipe_with_cuda(flow.for_hosts->conda);
  }
  Program program = spec.needs_cuda(step) ? *flow.for_gpus : *flow.for_hosts;
  if (step.options.conda.empty()) return program;
  program.conda = recipe_to_install(spec, step);
  if (flow.is_python && !spec.runs_command(step)) program.libraries = program.conda;
  return program;
}

}  // namespace flowrun
