#include "running/detachment.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <flowrun/support/error.hpp>
#include <flowrun/support/process.hpp>

namespace flowrun::cli {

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
