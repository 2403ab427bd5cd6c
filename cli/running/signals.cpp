#include "running/signals.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>

#include <flowrun/support/error.hpp>
#include <flowrun/support/process.hpp>

namespace flowrun::cli {
namespace {

std::atomic<int> interrupts_seen{0};

void note_interrupt(int /*signal*/) { ++interrupts_seen; }

}  // namespace

void catch_interrupts() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGINT, note_interrupt);
  std::signal(SIGTERM, note_interrupt);
  if (std::signal(SIGHUP, note_interrupt) == SIG_IGN) std::signal(SIGHUP, SIG_IGN);  // nohup
}

int interrupt_count() { return interrupts_seen; }

void outlive_terminal() {
  // Children inherit that SIGHUP is ignored. It is also blocked, so it still shows as pending here.
  sigset_t hang_up;
  sigemptyset(&hang_up);
  sigaddset(&hang_up, SIGHUP);
  ::pthread_sigmask(SIG_BLOCK, &hang_up, nullptr);
  std::signal(SIGHUP, SIG_IGN);
}

bool output_and_errors_meet() {
  struct stat output{};
  struct stat errors{};
  return ::fstat(STDOUT_FILENO, &output) == 0 && ::fstat(STDERR_FILENO, &errors) == 0 &&
         output.st_dev == errors.st_dev && output.st_ino == errors.st_ino;
}

bool has_lost_terminal() {
  sigset_t pending;
  if (::sigpending(&pending) == 0 && sigismember(&pending, SIGHUP) == 1) return true;
  // The signal may be late, and a login with no terminal sends none: it only closes its pipes.
  // A pipeline's reader, such as `head`, closes only the one that standard output goes to.
  struct stat output{};
  ::fstat(STDOUT_FILENO, &output);
  pollfd closed{STDERR_FILENO, 0, 0};
  return S_ISCHR(output.st_mode) || (!output_and_errors_meet() && ::poll(&closed, 1, 0) > 0);
}

Detachment::Detachment(bool wanted) {
  if (!wanted) return;
  Pipe pipe = make_pipe();
  const int child = ::fork();
  if (child < 0) throw_system_error("detach");
  if (child == 0) {
    to_parent_ = std::move(pipe.write_end);
    return;
  }
  pipe.write_end.close();
  if (char ready = 0; read_some(pipe.read_end.get(), {&ready, 1}, "a pipe") > 0) ::_exit(0);
  int status = 0;
  ::waitpid(child, &status, 0);
  ::_exit(WIFEXITED(status) ? WEXITSTATUS(status) : 1);
}

void Detachment::complete(const fs::path& log) {
  ::setsid();
  fs::create_directories(log.parent_path());
  const Descriptor output = open_file(log, O_WRONLY | O_CREAT | O_APPEND);
  ::dup2(open_file("/dev/null", O_RDONLY).get(), STDIN_FILENO);
  ::dup2(output.get(), STDOUT_FILENO);
  ::dup2(output.get(), STDERR_FILENO);
  write_all(to_parent_.get(), "!", "a pipe");
}

}  // namespace flowrun::cli
