#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <set>

#include <fmt/format.h>

#include <flowrun/support/error.hpp>

#include "gpus/leases.hpp"
#include "remote/agent/backend.hpp"

namespace flowrun::hosts {
namespace {

class ProcessBackend final : public Backend {
 public:
  explicit ProcessBackend(Greet settings) : settings_(std::move(settings)) {}

  void examine() override {}
  void cancel(const Names& /*handles*/) override {}

  void submit(const JobSpec& like, const std::vector<JobFolder>& jobs,
              const EnvironmentChanges& secrets) override {
    const Descriptor nothing = open_file("/dev/null", O_RDONLY);
    for (const JobFolder& job : jobs) {
      // The job inherits the lock, so it counts as alive from the start.
      const Descriptor lock = lock_file(job.lock());
      const Descriptor log = open_file(job.log(), O_WRONLY | O_CREAT | O_APPEND);
      write_file(job.handle(), "process");
      Command command{.arguments = {"setsid", "--fork"},
                      .environment = secrets,
                      .descriptors = {{STDIN_FILENO, nothing.get()},
                                      {STDOUT_FILENO, log.get()},
                                      {STDERR_FILENO, log.get()},
                                      {job_lock_descriptor, lock.get()}}};
      std::ranges::copy(agent_command(like), std::back_inserter(command.arguments));
      command.arguments.insert(command.arguments.end(), {"job", job.path()});
      if (settings_.type == ExecutorSettings::Type::ec2)
        command.descriptors[in_use_descriptor] = in_use_descriptor;
      Process(command).wait();
    }
  }

  JobStatus status(const JobFolder& job, const std::string& /*handle*/) override {
    if (::flock(open_file(job.lock(), O_RDONLY).get(), LOCK_SH | LOCK_NB) != 0)
      return {JobStatus::Phase::running};
    return {JobStatus::Phase::dead, "was killed on its host, or the host went down"};
  }

 private:
  /// A container sees this folder, the home folder, the GPU leases and the network as a plain
  /// process would.
  Names agent_command(const JobSpec& job) const {
    if (settings_.image.empty()) return {this_program()};
    create_folders(lease_folder());
    Names words{"docker",
                "run",
                "--rm",
                "--init",
                "--network=host",
                "--ipc=host",
                "--pid=host",
                fmt::format("--user={}:{}", ::getuid(), ::getgid()),
                "--env=HOME",
                "--env=USER",
                "--env=FLOWRUN_GPU_LEASES=" + lease_folder().native()};
    if (job.attempt.needs.gpus > 0 && !discover_gpus().empty()) words.emplace_back("--gpus=all");
    for (const fs::path& folder :
         std::set<fs::path>{variable("HOME").value_or("/tmp"), fs::current_path(), lease_folder()})
      words.push_back(fmt::format("--volume={0}:{0}", folder.native()));
    for (const std::string& name : job.attempt.spec.facts.secrets) words.push_back("--env=" + name);
    words.insert(words.end(), {"--entrypoint=" + this_program().native(), "--", settings_.image});
    return words;
  }

  Greet settings_;
};

}  // namespace

std::unique_ptr<Backend> make_process_backend(Greet settings) {
  return std::make_unique<ProcessBackend>(std::move(settings));
}

}  // namespace flowrun::hosts
