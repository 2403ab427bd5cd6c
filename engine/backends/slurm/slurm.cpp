#include "backends/slurm/slurm.hpp"

#include <unistd.h>

#include <cmath>

#include <fmt/format.h>

#include <flowrun/artifacts/values.hpp>
#include <flowrun/support/error.hpp>
#include <flowrun/support/text.hpp>

#include "backends/backend.hpp"
#include "backends/hosts/host_jobs.hpp"
#include "backends/ssh/ssh.hpp"
#include "registered_backends.hpp"
#include "store/section.hpp"

namespace flowrun::hosts {
namespace {

using namespace std::chrono_literals;

/// Below Slurm's default MaxArraySize.
constexpr std::size_t longest_array = 1000;

std::string run_slurm(Names arguments, const EnvironmentChanges& environment = {}) {
  const auto [status, output] =
      run_and_capture({.arguments = arguments, .environment = environment});
  if (status.ok()) return output;
  throw Error(fmt::format("{} {}: {}", arguments[0], status.describe(), one_line(trim(output))));
}

/// One part of an array has the array's own number, which would stand for all parts.
std::string own_job_id() {
  const auto array = variable("SLURM_ARRAY_JOB_ID");
  return array ? *array + "_" + variable("SLURM_ARRAY_TASK_ID").value_or("")
               : variable("SLURM_JOB_ID").value_or("");
}

class SlurmRunner final : public JobRunner {
 public:
  explicit SlurmRunner(SlurmOptions settings) : settings_(std::move(settings)) {}

  void examine() override {
    Names command = sbatch({});
    command.insert(command.end(), {"--test-only", "--wrap=true"});
    run_slurm(command);
    list_queue();
  }

  void submit(const JobSpec& like, const std::vector<JobFolder>& jobs,
              const EnvironmentChanges& secrets) override {
    for (std::size_t first = 0; first < jobs.size(); first += longest_array) {
      submit_array(like,
                   std::span(jobs).subspan(first, std::min(longest_array, jobs.size() - first)),
                   secrets);
    }
    polling_.expect_changes();
  }

  JobStatus status(const JobFolder& /*job*/, const std::string& handle) override {
    if (polling_.take_turn()) refresh();
    const auto found = statuses_.find(handle);
    return found == statuses_.end() ? slurm_status("", "") : found->second;
  }

  void cancel(const Names& handles) override {
    Names command{"scancel", "--quiet",
                  "--state=PENDING"};  // scancel would cut a running job's grace short.
    command.insert(command.end(), handles.begin(), handles.end());
    run_and_capture({.arguments = command});  // scancel fails for jobs that Slurm has forgotten.
    polling_.expect_changes();
  }

  std::string scheduler() const override { return "Slurm"; }
  std::optional<std::string> machine_name() const override {
    return nonempty_variable("SLURMD_NODENAME");
  }
  int allocated_cores() const override {
    return parse_number<int>(variable("SLURM_CPUS_ON_NODE").value_or("")).value_or(1);
  }

  std::chrono::seconds time_until_saving(std::chrono::seconds elapsed) const override try {
    return hosts::time_until_saving(
        run_slurm({"squeue", "--noheader", "--format=%L", "--jobs=" + own_job_id()}), elapsed);
  } catch (const Error&) {
    return 0s;
  }

  bool requeue() const override try {
    run_slurm({"scontrol", "requeue", own_job_id()});
    return true;
  } catch (const Error& error) {
    fmt::print(stderr, "{}\n", error.what());
    return false;
  }

 private:
  Names sbatch(const Executor::Attempt& attempt) const {
    Names command = sbatch_options(settings_, attempt);
    command.insert(command.begin(), "sbatch");
    return command;
  }

  void submit_array(const JobSpec& like, std::span<const JobFolder> jobs,
                    EnvironmentChanges variables) {
    std::string script = "#!/bin/sh\ntrap '' USR1\nset --";
    for (const JobFolder& job : jobs) script += " " + shell_quoted(job.path().native());
    if (jobs.size() > 1) script += "\nshift $SLURM_ARRAY_TASK_ID";
    script += fmt::format("\nexec {} job \"$1\" >>\"$1/agent.log\" 2>&1\n",
                          shell_quoted(this_program().native()));
    const fs::path file = jobs[0].path() / "script";
    write_file(file, script);

    Names command = sbatch(like.attempt);
    if (jobs.size() > 1) command.push_back(fmt::format("--array=0-{}", jobs.size() - 1));
    command.push_back(file);
    // flowrun may itself be running in an array.
    variables["SLURM_ARRAY_JOB_ID"] = std::nullopt;
    // The last line that sbatch prints is ID or ID;CLUSTER.
    const std::string id =
        split(split(trim(run_slurm(command, variables)), '\n').back(), ';').at(0);
    for (std::size_t index = 0; index < jobs.size(); ++index) {
      const std::string handle = jobs.size() > 1 ? fmt::format("{}_{}", id, index) : id;
      write_file(jobs[index].handle(), handle);
      statuses_[handle] = {JobStatus::Phase::queued};
    }
  }

  /// All of the user's jobs, in one call: asking for an id that Slurm has forgotten is an error.
  static std::string list_queue() {
    return run_slurm({"squeue", "--noheader", "--all", "--states=all", "--array",
                      fmt::format("--user={}", ::getuid()), "--format=%i|%T|%r"});
  }

  void refresh() {
    statuses_.clear();
    try {
      for (const std::string& line : split(list_queue(), '\n')) {
        if (const Names fields = split(line, '|'); fields.size() == 3)
          statuses_[fields[0]] = slurm_status(fields[1], fields[2]);
      }
    } catch (const Error& error) {
      fmt::print(stderr, "{}\n", error.what());
    }
  }

  SlurmOptions settings_;
  std::map<std::string, JobStatus> statuses_;
  PollingSchedule polling_;
};

/// The one host where Slurm takes jobs.
class LoginHost final : public SshPool {
 public:
  using SshPool::SshPool;
  std::optional<std::string> place(const Executor::Attempt& /*attempt*/,
                                   const std::vector<HostUse>& hosts) override {
    return hosts.at(0).name;
  }
};

class SlurmBackend final : public Backend {
 public:
  void read(Section& section) override {
    SlurmOptions options;
    section.read("host", hosts.emplace_back(),
                 [](const toml::node& node) { return checked_host(toml_text(node)); });
    section.read("ssh_options", ssh_options, toml_texts);
    section.read("max_wait", max_wait, toml_duration);
    section.read("gpu_type", options.gpu_type, toml_text);
    section.read("sbatch_options", options.sbatch_options, toml_texts);
    for (const char* key : {"partition", "account", "qos"}) {
      std::string value;
      section.read(key, value, toml_text);
      if (!value.empty()) options.sbatch_options.push_back(fmt::format("--{}={}", key, value));
    }
    section.refuse_other_keys();
    runner_options = encode(options);
  }

  std::unique_ptr<Pool> make_pool(const StoreFolder& store) const override {
    return std::make_unique<LoginHost>(*this, store);
  }

  std::unique_ptr<JobRunner> make_runner(const std::string& options) const override {
    return std::make_unique<SlurmRunner>(options.empty() ? SlurmOptions()
                                                         : decode<SlurmOptions>(options));
  }

  SshRoute route_to(const StoreFolder& store, const std::string& host,
                    const std::string& machine) const override {
    SshRoute route = Backend::route_to(store, machine, machine);
    if (!host.empty()) route.command.insert(route.command.end(), {"-J", host});
    return route;
  }

 private:
  std::string describe(const HostFacts& /*facts*/) const override {
    return "Slurm would take a job";
  }
};

}  // namespace

Names sbatch_options(const SlurmOptions& settings, const Executor::Attempt& attempt) {
  using namespace std::chrono;
  const milliseconds timeout(attempt.launch.timeout_milliseconds);
  const seconds to_save = ceil<seconds>(milliseconds(attempt.launch.grace_milliseconds)) + 1min;
  Names options{"--requeue"};
  if (timeout == 0s) options.push_back(fmt::format("--signal=B:USR1@{}", to_save.count()));
  std::ranges::copy(settings.sbatch_options, std::back_inserter(options));
  options.insert(options.end(), {"--parsable", "--nodes=1", "--ntasks=1", "--export=ALL",
                                 "--output=/dev/null", "--job-name=flowrun-" + attempt.spec.step});
  const Needs& needs = attempt.needs;
  if (needs.cpus > 0) options.push_back(fmt::format("--cpus-per-task={}", needs.cpus));
  if (needs.memory > 0)
    options.push_back(fmt::format("--mem={}M", (needs.memory + 1_MiB - 1) / 1_MiB));
  if (needs.gpus > 0) {
    options.push_back(fmt::format("--gres=gpu:{}{}{}", settings.gpu_type,
                                  settings.gpu_type.empty() ? "" : ":", std::ceil(needs.gpus)));
  }
  // Slurm's limit is the longer one, so that the job's own timer ends the job and says why.
  if (timeout > 0s)
    options.push_back(fmt::format("--time={}", ceil<minutes>(timeout + to_save).count()));
  return options;
}

// Under a short limit the warning comes at once, so a job keeps at least half its time. One that
// has more than an hour left was warned by hand.
std::chrono::seconds time_until_saving(std::string_view time_left, std::chrono::seconds elapsed) {
  const Names parts = split(trim(time_left), ':');
  if (parts.size() != 2) return 0s;
  const auto left = (parse_number<int>(parts[0]).value_or(0) * 1min) +
                    (parse_number<int>(parts[1]).value_or(0) * 1s);
  return std::clamp<std::chrono::seconds>((left - elapsed) / 2, 0s, 2min);
}

JobStatus slurm_status(std::string_view state, std::string_view reason) {
  using enum JobStatus::Phase;
  const std::string word(state.substr(0, state.find(' ')));
  const std::string ending = fmt::format("was ended by Slurm: {}", state);
  if (word.empty()) return {unclear, "was lost: Slurm no longer knows it, and it left no result"};
  if (word == "COMPLETED")
    return {unclear, "was lost: Slurm says COMPLETED, but it left no result"};
  if (word == "PREEMPTED") return {unclear, ending};
  if (word == "PENDING") return {queued, reason == "None" ? "" : fmt::format("Slurm ({})", reason)};
  if (word == "OUT_OF_MEMORY") return {dead, ending, Failure::Kind::out_of_memory};
  if (word == "TIMEOUT" || word == "DEADLINE") return {dead, ending, Failure::Kind::timeout};
  if (word == "CANCELLED" || word == "FAILED" || word == "NODE_FAIL" || word == "BOOT_FAIL")
    return {dead, ending};
  return {running};
}

}  // namespace flowrun::hosts

std::unique_ptr<flowrun::Backend> flowrun::make_slurm_backend() {
  return std::make_unique<hosts::SlurmBackend>();
}
