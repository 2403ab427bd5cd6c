#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <flowrun/support/error.hpp>

#include "remote/agent/backend.hpp"

namespace flowrun::hosts {
namespace {

class ProcessBackend final : public Backend {
 public:
  void examine() override {}
  void cancel(const Names& /*handles*/) override {}

  void submit(const JobSpec& /*like*/, const std::vector<JobFolder>& jobs,
              const EnvironmentChanges& secrets) override {
    const Descriptor nothing = open_file("/dev/null", O_RDONLY);
    for (const JobFolder& job : jobs) {
      // The job inherits the lock, so it counts as alive from the start.
      const Descriptor lock = lock_file(job.lock());
      const Descriptor log = open_file(job.log(), O_WRONLY | O_CREAT | O_APPEND);
      write_file(job.handle(), "process");
      Process({.arguments = {"setsid", "--fork", this_program(), "job", job.path()},
               .environment = secrets,
               .descriptors = {{STDIN_FILENO, nothing.get()},
                               {STDOUT_FILENO, log.get()},
                               {STDERR_FILENO, log.get()},
                               {job_lock_descriptor, lock.get()}}})
          .wait();
    }
  }

  JobStatus status(const JobFolder& job, const std::string& /*handle*/) override {
    if (::flock(open_file(job.lock(), O_RDONLY).get(), LOCK_SH | LOCK_NB) != 0)
      return {JobStatus::Phase::running};
    return {JobStatus::Phase::dead, "was killed on its host, or the host went down"};
  }
};

}  // namespace

std::unique_ptr<Backend> make_process_backend() { return std::make_unique<ProcessBackend>(); }

}  // namespace flowrun::hosts
