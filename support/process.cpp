#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <thread>

#include <fmt/format.h>

#include <flowrun/support/error.hpp>
#include <flowrun/support/process.hpp>
#include <flowrun/support/text.hpp>

namespace flowrun {
namespace {

/// Strings as the null-terminated array that exec takes.
class StringArray {
 public:
  explicit StringArray(std::vector<std::string> strings) : strings_(std::move(strings)) {
    for (std::string& text : strings_) pointers_.push_back(text.data());
    pointers_.push_back(nullptr);
  }
  char* const* get() const { return pointers_.data(); }

 private:
  std::vector<std::string> strings_;
  std::vector<char*> pointers_;
};

std::vector<std::string> environment_with(const EnvironmentChanges& changes) {
  std::vector<std::string> entries;
  for (const auto& [name, value] : all_variables()) {
    if (!changes.contains(name)) entries.push_back(fmt::format("{}={}", name, value));
  }
  for (const auto& [name, value] : changes) {
    if (value) entries.push_back(name + "=" + *value);
  }
  return entries;
}

/// Above every number that a command assigns, so that assigning one cannot clobber another.
Descriptor high_copy(int descriptor) {
  Descriptor copy(::fcntl(descriptor, F_DUPFD_CLOEXEC, 16));
  if (!copy) throw_system_error("duplicate a file descriptor");
  return copy;
}

std::string signal_name(int signal) {
  static const std::map<int, std::string> names{
      {SIGHUP, "SIGHUP"},   {SIGINT, "SIGINT"},   {SIGQUIT, "SIGQUIT"}, {SIGILL, "SIGILL"},
      {SIGTRAP, "SIGTRAP"}, {SIGABRT, "SIGABRT"}, {SIGBUS, "SIGBUS"},   {SIGFPE, "SIGFPE"},
      {SIGKILL, "SIGKILL"}, {SIGSEGV, "SIGSEGV"}, {SIGPIPE, "SIGPIPE"}, {SIGTERM, "SIGTERM"}};
  return names.contains(signal) ? names.at(signal) : fmt::format("signal {}", signal);
}

}  // namespace

std::optional<std::string> variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value ? std::optional<std::string>(value) : std::nullopt;
}

std::optional<std::string> nonempty_variable(const std::string& name) {
  auto value = variable(name);
  return value == "" ? std::nullopt : value;
}

std::map<std::string, std::string> all_variables() {
  std::map<std::string, std::string> variables;
  for (char** entry = environ; *entry; ++entry) {
    const std::string_view text = *entry;
    if (const std::size_t equals = text.find('=', 1); equals != std::string_view::npos)
      variables.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return variables;
}

void change_environment(const EnvironmentChanges& changes) {
  for (const auto& [name, value] : changes) {
    const int result = value ? ::setenv(name.c_str(), value->c_str(), 1) : ::unsetenv(name.c_str());
    if (result != 0) throw_system_error("set the variable", name);
  }
}

void block_stop_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals, signal);
  ::sigprocmask(SIG_BLOCK, &signals, nullptr);
}

void restore_default_signals() {
  sigset_t none;
  sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  for (const int signal : {SIGPIPE, SIGCHLD}) std::signal(signal, SIG_DFL);
}

ExitStatus ExitStatus::from_wait_status(int status) {
  if (WIFSIGNALED(status)) return {.signal = WTERMSIG(status)};
  return {.code = WEXITSTATUS(status)};
}

std::string ExitStatus::describe() const {
  if (signal == 0) return fmt::format("exited with status {}", code);
  return fmt::format("was killed by {} ({})", signal_name(signal), ::strsignal(signal));
}

Process::Process(const Command& command) {
  // Everything is prepared first: between fork and exec, a threaded program may not allocate.
  const StringArray arguments(command.arguments);
  const StringArray environment(environment_with(command.environment));
  std::map<int, Descriptor> descriptors;
  for (const auto& [number, ours] : command.descriptors) descriptors[number] = high_copy(ours);
  Pipe failure = make_pipe();
  failure.write_end = high_copy(failure.write_end.get());

  id_ = ::fork();
  if (id_ < 0) throw_system_error("start", command.arguments.at(0));
  if (id_ == 0) {
    restore_default_signals();
    if (command.own_session) ::setsid();
    for (const auto& [number, source] : descriptors) ::dup2(source.get(), number);
    if (command.folder.empty() || ::chdir(command.folder.c_str()) == 0) {
      ::execvpe(*arguments.get(), arguments.get(), environment.get());
    }
    const char reason = static_cast<char>(errno);
    ::_exit(::write(failure.write_end.get(), &reason, 1) == 1 ? 127 : 126);
  }

  failure.write_end.close();
  char reason = 0;
  if (read_some(failure.read_end.get(), {&reason, 1}, "a pipe") > 0) {
    wait();
    errno = static_cast<unsigned char>(reason);
    throw_system_error("start", command.arguments.at(0));
  }
}

Process::~Process() {
  send_signal(SIGKILL);
  wait();
}

void Process::send_signal(int signal) const {
  if (!status_) ::kill(id_, signal);
}

void Process::reap(int flags) {
  int status = 0;
  const int result = ::waitpid(id_, &status, flags);
  if (result == id_) status_ = ExitStatus::from_wait_status(status);
  if (result < 0 && errno != EINTR) status_ = ExitStatus{.code = -1};
}

ExitStatus Process::wait() {
  while (!status_) reap(0);
  return *status_;
}

std::optional<ExitStatus> Process::wait_for(std::chrono::milliseconds limit) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  while (!status_) {
    reap(WNOHANG);
    if (status_ || std::chrono::steady_clock::now() >= deadline) break;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return status_;
}

Captured run_and_capture(Command command) {
  Pipe pipe = make_pipe();
  command.descriptors[STDOUT_FILENO] = pipe.write_end.get();
  command.descriptors.try_emplace(STDERR_FILENO, pipe.write_end.get());
  Process process(command);
  pipe.write_end.close();
  std::string output;
  std::array<char, 1 << 14> buffer{};
  while (const std::size_t count = read_some(pipe.read_end.get(), buffer, "a pipe")) {
    output.append(buffer.data(), count);
  }
  return {process.wait(), std::move(output)};
}

void replace_process(const Command& command) {
  const StringArray arguments(command.arguments);
  const StringArray environment(environment_with(command.environment));
  restore_default_signals();
  ::execvpe(*arguments.get(), arguments.get(), environment.get());
  throw_system_error("start", command.arguments.at(0));
}

std::optional<fs::path> find_program(const std::string& name) {
  std::vector<std::string> folders{""};
  if (name.find('/') == std::string::npos) folders = split(variable("PATH").value_or(""), ':');
  for (const std::string& folder : folders) {
    fs::path path = fs::path(folder) / name;
    if (::access(path.c_str(), X_OK) == 0 && fs::is_regular_file(path)) return path;
  }
  return std::nullopt;
}

fs::path this_program() { return fs::read_symlink("/proc/self/exe"); }

Pipe make_pipe() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw_system_error("create a pipe");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

}  // namespace flowrun
