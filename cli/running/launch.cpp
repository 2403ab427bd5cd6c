#include "running/launch.hpp"

#include <csignal>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/support/text.hpp>
#include <flowrun/support/units.hpp>

#include "cloud/preflight.hpp"
#include "console.hpp"
#include "inspecting/run_json.hpp"
#include "plan/validate.hpp"
#include "remote/leftovers.hpp"
#include "run/coordinator.hpp"
#include "running/command_job.hpp"
#include "running/display.hpp"
#include "running/git_state.hpp"
#include "running/interrupts.hpp"
#include "running/job_options.hpp"
#include "running/parameters.hpp"
#include "running/provisions.hpp"
#include "running/secrets.hpp"
#include "running/summary.hpp"
#include "running/write_back.hpp"

namespace flowrun::cli {
namespace {

Digest snapshot_into(const StoreFolder& store, const fs::path& executable) {
  store.create();
  return store.snapshot(executable);
}

void announce_detached(const RunRecord& run, bool json) {
  print(json ? Document{{"run", run.name()}, {"status", "running"}}.dump() + "\n"
             : run.name() + "\n");
  tell(fmt::format("Follow it with: {}\n", command_to_type("logs -f " + run.name())));
}

/// The exit status that a shell would have seen, or 124 for a timeout.
int exec_status(const Failure& failure) {
  switch (failure.kind) {
    case Failure::Kind::timeout:
      return 124;
    case Failure::Kind::signal:
      return 128 + failure.code;
    case Failure::Kind::out_of_memory:
      return 128 + SIGKILL;
    case Failure::Kind::exit:
      return failure.code == 0 ? 1 : failure.code;
    default:
      return 1;
  }
}

}  // namespace

Launcher::Launcher(Config config, FlowSource source)
    : config_(std::move(config)),
      store_(StoreFolder::locate(config_)),
      source_(std::move(source)),
      code_(snapshot_into(store_, source_.executable)),
      staged_(store_.program(code_), expected_executable(source_.reference), store_.scratch()),
      program_(staged_.path()),
      browser_(store_) {
  validate(plan());
}

Job Launcher::plan_job(const RunOptions& options, const std::optional<RunRecord>& resumed) {
  Job job{.plan = plan(),
          .run = {.flow = plan().flow,
                  .resumed_from = resumed ? std::optional(resumed->id) : std::nullopt,
                  .seed = options.seed.value_or(resumed ? resumed->seed : 0),
                  .owner = Owner::this_process(),
                  .tags = options.tags,
                  .source = source_.reference,
                  .code = code_,
                  .folder = fs::current_path()},
          .config = config_,
          .program = staged_.path(),
          .pass_through = source_.reference == "exec",
          .is_detached = options.detach};
  apply_options(job, options, resumed ? browser_.catalog().inputs_of(resumed->id) : RunInputs{});
  return job;
}

void Launcher::take_parameters(Job& job, const RunOptions& options,
                               std::vector<GivenParameter> parameters, ArtifactStore& store) {
  const auto resolve = [&] {
    job.inputs.parameters = resolve_parameters(
        program_, store, {parameters, options.parameter_files, job.inputs.parameters});
  };
  if (!built_in_flow(source_.reference)) {
    resolve();
    job.code = program_.describe_code();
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
  if (job.run.resumed_from) job.inputs.parameters.at("files").paths.clear();
  resolve();
  describe_command(job, store, options, other_folder);
}

int Launcher::launch(Job job, const RunOptions& options,
                     const std::vector<GivenParameter>& parameters, Detachment& detachment) {
  Catalog& catalog = browser_.catalog();
  job.inputs.plan = to_text(job.plan);
  Pools pools(job.config, store_);
  cloud::check_steps(job, pools);
  {
    const TemporaryFolder scratch(store_.scratch());
    ArtifactStore artifacts(BlobStore(store_.blobs()), scratch.path());
    refuse_to_store_secrets(job, artifacts);
    take_parameters(job, options, parameters, artifacts);
    if (job.run.resumed_from) {
      const RunRecord resumed = catalog.run(*job.run.resumed_from);
      const auto changes = RunCode(job, catalog, artifacts).changes_since(resumed.id);
      tell(describe_changes(changes, resumed, job));
      if (job.command && changes.empty() && job.from.empty()) job.command->began = resumed.started;
    }
    if (options.dry_run) {
      print_forecast(forecast(job, catalog, artifacts), cloud::planned_submissions(job, pools),
                     options.json);
      return 0;
    }
  }

  install_local_environments(job);
  provide_gpu_program(job, source_, store_);
  record_git_state(job.run, job.plan);
  if (job.run.resumed_from) collect_jobs_that_cannot_be_adopted(job);
  catch_interrupts();
  outlive_terminal();
  job.run.started = unix_time();
  catalog.create_run(job.run, job.inputs);
  staged_.renew();
  if (detachment.wanted()) {
    announce_detached(job.run, options.json);
    detachment.complete(store_.coordinator_log(job.run.id));
  }

  Executors executors(program_, job.config, pools, store_, job.run.id);
  Display display(job, options.json);
  if (const auto resumed = job.run.resumed_from)
    display.say(fmt::format("{} resumes {}", job.run.name(), catalog.run(*resumed).name()));
  // A command in a pipe ends with its reader, as it would without flowrun.
  const auto is_cut_off = [&] {
    return job.pass_through && display.has_lost_its_reader() && !has_lost_terminal();
  };
  const auto interrupts = [&] { return interrupt_count() + (is_cut_off() ? 1 : 0); };
  const RunRecord run = coordinate(job, {&store_, &catalog, &executors, &display, interrupts});
  display.close();
  clear_up_after(job, run);

  const std::vector<TaskRecord> failed = display.tally().failed;
  tell(summarize(browser_, run, display.tally(), job.pass_through));
  if (const Cost cost = executors.cost_so_far(); cost.seconds > 0) {
    tell(fmt::format("Machine time: {}; estimated cost: {}\n",
                     format_duration(Seconds(cost.seconds)), cost.describe()));
  }
  if (options.json) print_json(run_with_tasks_json(browser_, run));
  if (run.status == Status::cancelled && interrupts() == 0 && !run.error.empty()) return 1;
  if (run.status == Status::cancelled) return is_cut_off() ? 128 + SIGPIPE : interrupted_status;
  if (run.status == Status::succeeded) return 0;
  return job.pass_through ? exec_status(*catalog.attempts(failed.at(0).origin).back().failure) : 1;
}

void Launcher::clear_up_after(const Job& job, const RunRecord& run) {
  if (job.pass_through) bring_outputs_back(browser_, run, job.resources.secrets);
  if (run.status == Status::succeeded) stop_leftover_jobs(run, job, {});
}

bool Launcher::stop_leftover_jobs(const RunRecord& run, const Job& job,
                                  const std::set<std::string>& spared_executors) try {
  const std::size_t jobs =
      hosts::stop_leftover_jobs(browser_.catalog(), run, job.config, store_, job.resources.secrets,
                                spared_executors, [] { return interrupt_count() > 0; });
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

void Launcher::collect_jobs_that_cannot_be_adopted(const Job& job) {
  std::set<std::string> in_use;
  for (const Plan::Node& step : job.plan.nodes) in_use.insert(step.options.executor);
  const RunRecord resumed = browser_.catalog().run(*job.run.resumed_from);
  if (stop_leftover_jobs(resumed, job, in_use) && job.pass_through)
    bring_outputs_back(browser_, resumed, job.resources.secrets);
}

FlowSource find_flow_of(const RunRecord& run, const StoreFolder& store) {
  if (auto built_in = built_in_flow(run.source)) return *std::move(built_in);
  if (fs::path(run.source).is_absolute() ? fs::exists(run.source) : names_flow(run.source))
    return find_flow(run.source);
  tell(
      fmt::format("{} is gone, so the executable kept with {} is used.\n", run.source, run.name()));
  const fs::path kept = store.program(run.code);
  if (fs::exists(kept) && Digest::of_file(kept) != run.code)
    throw Error(fmt::format("the stored executable {} is damaged", kept.native()));
  FlowProgram::check(kept);
  return {run.source, kept};
}

Plan checked_plan(const FlowSource& source) {
  Plan plan = FlowProgram(source.executable).plan();
  validate(plan);
  return plan;
}

}  // namespace flowrun::cli
