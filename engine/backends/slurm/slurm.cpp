#include "backends/slurm/slurm.hpp"

#include <cmath>

#include <fmt/format.h>

#include <flowrun/artifacts/values.hpp>
#include <flowrun/support/error.hpp>
#include <flowrun/support/text.hpp>

#include "backends/backend.hpp"
#include "backends/slurm/allocations.hpp"
#include "backends/ssh/ssh.hpp"
#include "registered_backends.hpp"
#include "store/section.hpp"

namespace flowrun::hosts {
namespace {

using namespace std::chrono_literals;

/// One part of an array has the array's own number, which would stand for all parts.
std::string own_job_id() {
  const auto array = variable("SLURM_ARRAY_JOB_ID");
  return array ? *array + "_" + variable("SLURM_ARRAY_TASK_ID").value_or("")
               : variable("SLURM_JOB_ID").value_or("");
}

/// A job's handle is the name of its queue.
class SlurmRunner final : public JobRunner {
 public:
  explicit SlurmRunner(SlurmOptions settings) : settings_(std::move(settings)) {}

  void examine() override {
    Names command = sbatch({});
    command.insert(command.end(), {"--test-only", "--wrap=true"});
    run_slurm(command);
    SlurmJobs::list("");
  }

  void submit(const JobSpec& like, const std::vector<JobFolder>& jobs,
              const EnvironmentChanges& secrets) override {
    Allocations& queue = queue_of(jobs[0], like.kind);
    queue.take_order({like, sbatch(like.attempt), secrets});
    queue.add(jobs);
  }

  void adopt(const JobFolder& job, const std::string& handle, const TextMap& secrets) override {
    Allocations& queue = queue_of(job, handle);
    if (queue.has_order() || !queue.is_waiting(job.name())) return;
    const JobSpec like = job.read_spec();
    const TextMap own = Secrets{secrets}.only(like.attempt.spec.facts.secrets).values;
    queue.take_order({like, sbatch(like.attempt), {own.begin(), own.end()}});
  }

  void tend() override { std::ranges::for_each(std::views::values(queues_), &Allocations::tend); }

  JobStatus status(const JobFolder& job, const std::string& handle) override {
    return queue_of(job, handle).status(job.name());
  }

  void cancel(const std::vector<JobFolder>& jobs) override {
    for (const auto& [queue, names] : by_queue(jobs)) queues_.at(queue).cancel(names);
  }

  void forget(const std::vector<JobFolder>& jobs) override {
    for (const auto& [queue, names] : by_queue(jobs)) {
      if (queues_.at(queue).forget(names)) queues_.erase(queue);
    }
  }

  std::string address() const override {
    return std::string(trim(split(run_slurm({"sinfo", "--noheader", "--all", "--Node",
                                             "--format=%o", "--nodes=" + machine_name().value()}),
                                  '\n')
                                .at(0)));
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

  Allocations& queue_of(const JobFolder& job, const std::string& handle) {
    return queues_.try_emplace(handle, JobQueue(job.root() / "queues" / handle), slurm_)
        .first->second;
  }

  std::map<std::string, std::set<std::string>> by_queue(const std::vector<JobFolder>& jobs) {
    std::map<std::string, std::set<std::string>> names;
    for (const JobFolder& job : jobs) {
      const std::optional<std::string> handle = try_read_file(job.handle());
      if (!handle) continue;
      queue_of(job, *handle);
      names[*handle].insert(job.name());
    }
    return names;
  }

  SlurmOptions settings_;
  SlurmJobs slurm_;
  std::map<std::string, Allocations> queues_;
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
    has_queue = true;
    share_under = 1min;
    section.read("share_under", share_under, toml_duration);
    section.read("coordinator_job", coordinator_job_, toml_texts);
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

  int most_nodes() const override { return INT32_MAX; }

  Names coordinator_starter() const override {
    if (!coordinator_job_) return Backend::coordinator_starter();
    Names words{"sbatch", "--requeue", "--signal=B:USR1@120", "--mem=2G"};
    std::ranges::copy(*coordinator_job_, std::back_inserter(words));
    words.insert(words.end(),
                 {"--wait", "--export=ALL", "--output=/dev/null", "--job-name=flowrun"});
    return words;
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

  /// Options for `sbatch`, if a coordinator is to be a job.
  std::optional<Names> coordinator_job_;
};

}  // namespace

Names sbatch_options(const SlurmOptions& settings, const Executor::Attempt& attempt) {
  using namespace std::chrono;
  const milliseconds timeout(attempt.launch.timeout_milliseconds);
  const seconds to_save = ceil<seconds>(milliseconds(attempt.launch.grace_milliseconds)) + 1min;
  Names options{"--requeue"};
  if (timeout == 0s) options.push_back(fmt::format("--signal=B:USR1@{}", to_save.count()));
  std::ranges::copy(settings.sbatch_options, std::back_inserter(options));
  const int nodes = attempt.spec.facts.nodes;
  if (nodes > 0) options.insert(options.end(), {"--no-requeue", "--ntasks-per-node=1"});
  options.insert(options.end(), {"--parsable", fmt::format("--nodes={}", std::max(nodes, 1)),
                                 fmt::format("--ntasks={}", std::max(nodes, 1)), "--export=ALL",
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

// Under a short limit the warning comes at once, so a job works on for half its time, or for two
// minutes if that is less. One that has more than an hour left was warned by hand.
std::chrono::seconds time_until_saving(std::string_view time_left, std::chrono::seconds elapsed) {
  const Names parts = split(trim(time_left), ':');
  if (parts.size() != 2) return 0s;
  const auto left = (parse_number<int>(parts[0]).value_or(0) * 1min) +
                    (parse_number<int>(parts[1]).value_or(0) * 1s);
  return std::clamp<std::chrono::seconds>((left - elapsed) / 2, 0s, 2min);
}

}  // namespace flowrun::hosts

std::unique_ptr<flowrun::Backend> flowrun::make_slurm_backend() {
  return std::make_unique<hosts::SlurmBackend>();
}
