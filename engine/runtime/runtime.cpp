#include "runtime/runtime.hpp"

#include <csignal>
#include <random>
#include <thread>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/inspect.hpp>
#include <flowrun/support/linux.hpp>
#include <flowrun/support/text.hpp>
#include <flowrun/support/units.hpp>
#include <flowrun/support/user.hpp>

#include "core/validate.hpp"
#include "execution/local_executor.hpp"
#include "model/options.hpp"
#include "model/state.hpp"
#include "runtime/commands/given_command.hpp"
#include "runtime/coordinator.hpp"
#include "runtime/earlier_studies.hpp"
#include "runtime/hooks.hpp"
#include "runtime/leftovers.hpp"
#include "runtime/parameters.hpp"
#include "runtime/run_code.hpp"
#include "runtime/secrets.hpp"
#include "store/schedules.hpp"
#include "store/store_users.hpp"

namespace flowrun {
namespace {

/// Only interrupts from now on count.
UserScope scope_of(RunObserver& observer) {
  return {std::bind_front(&RunObserver::told, &observer),
          [&observer, before = observer.interrupts()] { return observer.interrupts() > before; }};
}

std::optional<RunRecord> run_to_resume(const RunRequest& request, Finder& finder) {
  if (!request.flow.empty()) return std::nullopt;
  if (finder.store().exists()) use_store(finder.store());
  RunRecord run = finder.run_only(request.run);
  if (run.status != Status::running) return run;
  throw UsageError(fmt::format("{} is still running; to stop it: {}", run.name(),
                               command_to_type("cancel " + run.name())));
}

FlowSource find_flow_for(const RunRequest& request, const std::optional<RunRecord>& resumed,
                         const StoreFolder& store) {
  if (resumed && request.moved_flow.empty()) return find_flow_of(*resumed, store);
  if (resumed) return find_flow(request.moved_flow, false, store.program(resumed->code));
  if (!request.pinned_program.empty()) return {request.flow, request.pinned_program};
  if (request.command.empty()) return find_flow(request.flow);
  if (auto built_in = built_in_flow(request.flow)) return *std::move(built_in);
  throw UsageError(
      fmt::format("only exec and sweep take a command, and {} does not", request.flow));
}

std::string trigger_of(RunRecord run, Catalog& catalog) {
  while (run.resumed_from) run = catalog.run(*run.resumed_from);
  return Schedules(catalog.path()).trigger_of(run.id);
}

void check_flow_name(const std::string& name) {
  if (name.empty() || (is_valid_name(name) && !Address::names_run(name))) return;
  throw UsageError(
      fmt::format("--name '{}' cannot be a flow's name; use letters, digits, _ and -", name));
}

void tell_of_old_defaults(const RunSpec& spec, const Plan& earlier, const ArtifactStore& store) {
  for (const Plan::Parameter& before : earlier.parameters) {
    const Plan::Parameter* now = spec.plan.find_parameter(before.name);
    if (!now || !before.fallback || now->fallback == before.fallback ||
        as_json(store, spec.inputs.parameters.at(before.name).value) != from_cbor(*before.fallback))
      continue;
    tell(
        fmt::format("--{} keeps its value, though its default has changed; give it to change it.\n",
                    before.name));
  }
}

/// `resume --direction minimize` turns a sweep round, and leaves it the name that `--score` gave.
void keep_name_of_score(std::vector<GivenParameter>& given, const Parameters& inherited,
                        const ArtifactStore& store) {
  const auto direction = std::ranges::find(given, "direction", &GivenParameter::name);
  if (direction == given.end() || !inherited.contains("direction") ||
      (direction->text != "minimize" && direction->text != "maximize"))
    return;
  const std::string before = to_text(store, inherited.at("direction").value);
  const auto objectives = Goals::parse_objectives(before);
  if (objectives.size() > 1)
    throw UsageError(
        fmt::format("give a direction for each score, as in --direction '{}'", before));
  if (!objectives[0].name.empty()) *direction->text += " " + objectives[0].name;
}

RunRecord await_end(Catalog& catalog, RunRecord run, const Plan& plan) {
  using namespace std::chrono_literals;
  std::chrono::milliseconds longest_grace{};
  for (const Plan::Node& node : plan.nodes)
    longest_grace = std::max(longest_grace, node.options.grace);
  const auto deadline = std::chrono::steady_clock::now() + 1min + longest_grace;
  for (; (run = catalog.run(run.id)).status == Status::running; std::this_thread::sleep_for(20ms)) {
    throw_if_interrupted();
    if (std::chrono::steady_clock::now() < deadline) continue;
    throw Error(fmt::format(
        "{} has not stopped yet: its tasks are still saving, or process {} on {} is suspended",
        run.name(), run.owner.process, run.owner.host));
  }
  return run;
}

}  // namespace

RunRecord start(const RunRequest& request, RunObserver& observer) {
  if (request.flow.empty()) throw UsageError("the request names no flow");
  const UserScope user = scope_of(observer);
  return Launcher(request).run(request, observer);
}

RunRecord resume(RunRequest request, RunObserver& observer) {
  request.flow.clear();
  const UserScope user = scope_of(observer);
  return Launcher(request).run(request, observer);
}

std::vector<Forecast> forecast(const RunRequest& request, RunObserver& observer) {
  const UserScope user = scope_of(observer);
  return Launcher(request).forecast(request, observer);
}

RunRecord cancel(const RunRequest& request, RunObserver& observer) {
  const Surroundings surroundings(request);
  const UserScope user = scope_of(observer);
  Finder finder;
  RunRecord run = finder.run_only(request.run);
  Catalog& catalog = finder.catalog();
  const Plan plan = finder.plan(run);
  const bool was_running = run.status == Status::running;
  if (was_running && run.owner.boot == this_boot()) ::kill(run.owner.process, SIGCONT);  // Ctrl-Z
  // A coordinator that waits to be started again reads this too.
  if (was_running || run.status == Status::crashed) catalog.request_cancel(run.id);
  run = await_end(catalog, run, plan);
  tell(fmt::format("{} {}{}\n", run.name(), was_running ? "" : "is not running; its status is ",
                   name_of(run.status)));

  use_store(finder.store());
  if (run.status == Status::crashed) catalog.transaction([&] { catalog.disown(run.id); });
  const Secrets secrets = secrets_of(plan);
  const Config config = Config::load();
  const std::size_t jobs = stop_leftover_jobs(catalog, run, config, finder.store(), secrets);
  if (jobs == 0) return run;
  tell(fmt::format("Stopped {} that it had left on other machines, and fetched what was saved.\n",
                   counted(jobs, "job")));
  if (run.source == "exec" && config.here.empty()) bring_outputs_back(finder, run, secrets);
  return run;
}

void Surroundings::adopt(const RunRequest& request) {
  fs::current_path(request.folder);
  EnvironmentChanges changes;
  for (const auto& [name, value] : all_variables()) changes[name] = std::nullopt;
  for (const auto& [name, value] : request.variables) changes[name] = value;
  std::erase_if(changes,
                [](const auto& change) { return variable(change.first) == change.second; });
  change_environment(changes);
}

Surroundings::~Surroundings() {
  try {
    adopt(before_);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a task has removed the folder
  }
}

Launcher::Launcher(const RunRequest& request)
    : surroundings_(request),
      resumed_(run_to_resume(request, finder_)),
      programs_(find_flow_for(request, resumed_, finder_.store()), finder_.store()) {
  validate(plan());
  if (resumed_ && plan().flow != resumed_->flow && !built_in_flow(source().reference))
    throw UsageError(fmt::format("{} now holds the flow {}, not {}", source().reference,
                                 plan().flow, resumed_->flow));
}

bool Launcher::has_outside_code() {
  const ProgramCode code = programs_.server().describe_code();
  return !code.commands.empty() || !code.borrowed.empty();
}

Launcher::Prepared Launcher::prepare(RunRequest request) {
  Catalog& catalog = finder_.catalog();
  // A flow that is written for Metaflow expects other random numbers in each run.
  const std::uint64_t new_seed = state::is_passed_in(plan()) ? std::random_device()() : 0;
  RunSpec spec{.plan = plan(),
               .run = {.flow = plan().flow,
                       .resumed_from = resumed_ ? std::optional(resumed_->id) : std::nullopt,
                       .seed = request.seed.value_or(resumed_ ? resumed_->seed : new_seed),
                       .owner = Owner::this_process(),
                       .tags = request.tags,
                       .source = source().reference,
                       .code = programs_.code(),
                       .folder = fs::current_path()},
               .config = config_,
               .pass_through = source().reference == "exec",
               .is_detached = request.detach,
               .resumes = resumed_ ? resumed_->name() : "",
               .trigger = resumed_ ? trigger_of(*resumed_, catalog) : request.trigger};
  if (resumed_ || !request.name.empty())
    spec.run.flow = spec.plan.flow = resumed_ ? resumed_->flow : request.name;
  check_flow_name(request.name);
  const bool is_new_command = !resumed_ && !request.command.empty();
  if (is_new_command) hide_credentials(request, plan().step_names().at(0));
  apply_options(spec, request, resumed_ ? catalog.inputs_of(resumed_->id) : RunInputs{});
  if (is_new_command) add_command(spec, request);
  for (auto& [name, inherited] : spec.inputs.parameters) {
    for (std::string& path : inherited.paths) {
      if (path.starts_with('/')) path = place_now(path, *resumed_, finder_.store());
    }
  }
  spec.inputs.plan = to_text(spec.plan);
  Pools pools = open_pools(spec, finder_.store());

  const TemporaryFolder scratch(finder_.store().scratch());
  ArtifactStore artifacts(BlobStore(finder_.store().blobs()), scratch.path());
  refuse_to_store_secrets(spec, artifacts);
  take_parameters(spec, request, artifacts);
  const Plan earlier = resumed_ ? finder_.plan(*resumed_) : Plan();
  pin_study_settings(spec, earlier, finder_, artifacts);
  if (resumed_) {
    const auto changes = RunCode(spec, catalog, artifacts).changes_since(resumed_->id);
    tell(describe_changes(changes, *resumed_, spec));
    tell_of_old_defaults(spec, earlier, artifacts);
    if (spec.command && changes.empty() && spec.from.empty())
      spec.command->began = resumed_->started;
  }
  spec.temporaries = Temporaries(spec.plan);
  find_dispensable_temporaries(spec, catalog, artifacts);
  return {std::move(spec), std::move(pools)};
}

void Launcher::take_parameters(RunSpec& spec, RunRequest& request, ArtifactStore& store) {
  std::vector<GivenParameter>& parameters = request.parameters;
  const auto resolve = [&] {
    spec.inputs.parameters = resolve_parameters(
        programs_.server(), store,
        {parameters, request.parameter_files, spec.inputs.parameters, request.trigger});
  };
  if (!built_in_flow(source().reference)) {
    resolve();
    spec.code = programs_.describe_code();
    return;
  }
  // A command's `files` are stored by the ignore rules, and never as a parameter's folder is.
  std::optional<fs::path> other_folder;
  if (const auto files = std::ranges::find(parameters, "files", &GivenParameter::name);
      files != parameters.end()) {
    if (!fs::is_directory(files->text.value_or(""))) throw UsageError("--files needs a folder");
    other_folder = fs::canonical(*files->text);
    parameters.erase(files);
  }
  if (spec.run.resumed_from) spec.inputs.parameters.at("files").paths.clear();
  keep_name_of_score(parameters, spec.inputs.parameters, store);
  resolve();
  describe_command(spec, store, request, other_folder);
}

std::vector<Forecast> Launcher::forecast(const RunRequest& request, RunObserver& observer) {
  const UserScope user = scope_of(observer);
  const auto [spec, pools] = prepare(request);
  const TemporaryFolder scratch(finder_.store().scratch());
  ArtifactStore artifacts(BlobStore(finder_.store().blobs()), scratch.path());
  std::vector<Forecast> tasks = forecast_tasks(spec, finder_.catalog(), artifacts);
  std::set<std::string> described;
  for (auto& [task, action, reason, submits, sends] : tasks) {
    const std::string step = task.substr(0, task.find('.'));
    const bool may_run = action == Forecast::Action::run || action == Forecast::Action::undecided;
    if (!may_run || !described.insert(step).second) continue;
    submits = planned_submission(spec, *spec.plan.find_step(step), pools);
    if (spec.command && spec.command->step == step) sends = what_command_gets(spec, artifacts);
  }
  return tasks;
}

RunRecord Launcher::run(const RunRequest& request, RunObserver& observer) {
  const UserScope user = scope_of(observer);
  LocalExecutor local(Build::own().program("flowrun-agent"));
  local.adopt(programs_.servers().front());  // It warms up meanwhile.
  Prepared prepared = prepare(request);
  RunSpec& spec = prepared.spec;
  programs_.provide(spec);
  for (const auto& server : programs_.servers()) local.adopt(server);
  record_git_state(spec.run, spec.plan);

  observer.prepared();
  spec.run.started = unix_time();
  finder_.catalog().create_run(spec.run, spec.inputs);
  programs_.renew();
  on_created(spec.run);
  observer.created(spec, finder_.store());
  const HookWatch hooks(config_, finder_.store(), spec.run.id);
  const bool writes_back = spec.pass_through && config_.here.empty();
  if (resumed_) {
    tell(fmt::format("{} resumes {}\n", spec.run.name(), resumed_->name()));
    std::set<std::string> in_use;  // Jobs on these executors may be adopted.
    for (const Plan::Node& step : spec.plan.nodes) in_use.insert(step.options.executor);
    if (stop_jobs_left_by(*resumed_, spec, in_use) && writes_back)
      bring_outputs_back(finder_, *resumed_, spec.resources.secrets);
  }
  RunRecord run;
  try {
    run = carry_out(prepared, local, observer);
  } catch (const std::exception& error) {
    hooks.explain_crash(error.what());
    throw;
  }

  const UserScope afterwards = scope_of(observer);
  if (writes_back) bring_outputs_back(finder_, run, spec.resources.secrets);
  if (run.status == Status::succeeded) stop_jobs_left_by(run, spec, {});
  return run;
}

RunRecord Launcher::carry_out(const Prepared& prepared, Executor& local, RunObserver& observer) {
  hosts::Spending spending;
  std::list<hosts::RemoteExecutor> remote;
  RunContext context{&finder_.store(), &finder_.catalog(), &observer, {{"", &local}}, &spending};
  for (const auto& [name, pool] : prepared.pools)
    context.executors[name] =
        &remote.emplace_back(*config_.executors.at(name), *pool, finder_.store(), spending);
  return coordinate(prepared.spec, context);
}

bool Launcher::stop_jobs_left_by(const RunRecord& run, const RunSpec& spec,
                                 const std::set<std::string>& spared_executors) try {
  const std::size_t jobs = stop_leftover_jobs(finder_.catalog(), run, config_, finder_.store(),
                                              spec.resources.secrets, spared_executors);
  if (jobs > 0) {
    tell(fmt::format(
        "flowrun: stopped {} that an earlier run had left, and fetched what was saved\n",
        counted(jobs, "job")));
  }
  return jobs > 0;
} catch (const Error& error) {
  tell(fmt::format("flowrun: {}\n", error.what()));
  return true;
}

}  // namespace flowrun
