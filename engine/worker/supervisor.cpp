#include "worker/supervisor.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>

#include <fmt/format.h>

#include <flowrun/support/error.hpp>
#include <flowrun/support/units.hpp>

#include "worker/descendants.hpp"
#include "worker/protocol.hpp"
#include "worker/worker.hpp"

namespace flowrun {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// What a command's worker gets to keep its outputs when the coordinator will not wait.
constexpr auto last_moments = 2s;
constexpr auto memory_check_period = 200ms;

enum Position : std::uint8_t { channel_at, output_at, errors_at };

[[noreturn]] void become_worker(std::vector<Descriptor> descriptors, const Launch& launch,
                                int supervisor, const std::function<int(Socket&)>& work) try {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::setpgid(0, 0);
  sigset_t none;
  sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);

  if (!launch.keep_standard_input) ::dup2(open_file("/dev/null", O_RDONLY).get(), STDIN_FILENO);
  ::dup2(descriptors[output_at].get(), STDOUT_FILENO);
  ::dup2(descriptors[errors_at].get(), STDERR_FILENO);
  const int channel = ::fcntl(descriptors[channel_at].get(), F_DUPFD, 16);
  descriptors.clear();
  ::dup2(channel, inherited_socket);
  ::close(channel);

  change_environment(launch.environment);
  change_environment({{supervisor_variable, std::to_string(supervisor)}});
  if (launch.fresh_process) {
    replace_process(
        {.arguments = {"/proc/self/exe"}, .environment = {{role_variable, worker_role}}});
  }
  Socket socket = Socket::inherited(inherited_socket);
  ::_exit(work(socket));
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  ::_exit(1);
}

/// Watches the worker and its descendants until all are gone.
class Watch {
 public:
  Watch(int worker, Socket& control, const Launch& launch, const Descriptor& child_signals,
        std::uint64_t kills_before)
      : worker_(worker),
        control_(&control),
        launch_(&launch),
        child_signals_(child_signals.get()),
        kills_before_(kills_before) {
    const std::chrono::milliseconds timeout(launch.timeout_milliseconds);
    if (timeout > 0s) time_limit_ = Clock::now() + timeout;
    if (launch.memory_limit > 0) memory_check_ = Clock::now() + memory_check_period;
  }

  Report run() && {
    while (reap()) {
      enforce_limits();
      // What a finished worker left behind gets no grace. Repeating this catches fresh forks.
      if (Clock::now() >= kill_time_ || (status_ && (!stop_reason_ || launch_->runs_command))) {
        signal_worker(SIGKILL);
        signal_others(SIGKILL);
        kill_time_ = Clock::now() + 20ms;
      }
      wait_for_news();
    }
    return {.ending = ending(), .stopped = stop_reason_.has_value(), .peak_memory = peak_memory_};
  }

 private:
  static constexpr auto never = Clock::time_point::max();

  void signal_worker(int signal) const {
    if (!status_) ::kill(worker_, signal);
  }

  void signal_others(int signal) const {
    for (const int id : descendants(::getpid())) {
      if (id != worker_ || status_) ::kill(id, signal);
    }
  }

  /// Slurm and a shutdown send SIGTERM to every process. Some programs take a second as an order to
  /// give up saving.
  static bool has_everyone_had_sigterm() {
    sigset_t pending;
    return ::sigpending(&pending) == 0 && sigismember(&pending, SIGTERM) == 1;
  }

  /// False once no child is left.
  bool reap() {
    while (true) {
      int status = 0;
      rusage usage{};
      const int id = ::wait4(-1, &status, WNOHANG, &usage);
      if (id <= 0) return id == 0;
      if (id == worker_) status_ = ExitStatus::from_wait_status(status);
      peak_memory_ = std::max(peak_memory_, static_cast<std::uint64_t>(usage.ru_maxrss) * 1024);
    }
  }

  void stop(Failure reason, bool at_once) {
    if (!stop_reason_) {
      stop_reason_ = std::move(reason);
      signal_worker(SIGTERM);
      if (!has_everyone_had_sigterm()) signal_others(SIGTERM);
    }
    if (!launch_->runs_command) {
      const std::chrono::milliseconds grace(at_once ? 0 : launch_->grace_milliseconds);
      kill_time_ = std::min(kill_time_, Clock::now() + grace);
    } else if (at_once) {
      signal_others(SIGKILL);
      if (hung_up_) kill_time_ = std::min(kill_time_, Clock::now() + last_moments);
    }
    time_limit_ = memory_check_ = never;
  }

  void enforce_limits() {
    if (Clock::now() >= time_limit_) {
      const std::chrono::milliseconds limit(launch_->timeout_milliseconds);
      stop({Failure::Kind::timeout, "timed out after " + format_duration(limit)}, false);
    }
    if (Clock::now() < memory_check_) return;
    memory_check_ = Clock::now() + memory_check_period;
    if (descendants_use_more_than(launch_->memory_limit)) {
      const std::string limit = format_size(launch_->memory_limit);
      stop({Failure::Kind::out_of_memory, "ran out of memory: it asked for " + limit}, true);
    }
  }

  void wait_for_news() {
    const auto wake = std::min({time_limit_, memory_check_, kill_time_, Clock::now() + 1h});
    const auto wait = std::chrono::ceil<std::chrono::milliseconds>(wake - Clock::now());
    std::array<pollfd, 2> sources{
        {{child_signals_, POLLIN, 0}, {hung_up_ ? -1 : control_->get(), POLLIN, 0}}};
    if (!control_->pop()) {  // A request to stop may have been read along with the launch.
      ::poll(sources.data(), sources.size(), static_cast<int>(std::max(wait, 0ms).count()));
      std::array<char, sizeof(signalfd_siginfo)> ignored{};
      if (sources[0].revents != 0) read_some(child_signals_, ignored, "a signal");
      if (sources[1].revents == 0) return;
      hung_up_ = !control_->fill();
    }
    stop({Failure::Kind::cancelled, "was cancelled"}, hung_up_);
  }

  Failure ending() const {
    if (stop_reason_) return *stop_reason_;
    return failure_of(*status_, kills_before_);
  }

  int worker_;
  Socket* control_;
  const Launch* launch_;
  int child_signals_;
  std::uint64_t kills_before_;

  Clock::time_point time_limit_ = never;
  Clock::time_point memory_check_ = never;
  Clock::time_point kill_time_ = never;
  bool hung_up_ = false;
  std::optional<Failure> stop_reason_;
  std::optional<ExitStatus> status_;
  std::uint64_t peak_memory_ = 0;
};

/// Blocks the signals that would end this process before its worker, and gives SIGCHLD as a file.
Descriptor take_over_signals() {
  std::signal(SIGCHLD, SIG_DFL);
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  Descriptor children(::signalfd(-1, &signals, SFD_CLOEXEC));
  if (!children) throw_system_error("watch for signals");
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals, signal);
  ::sigprocmask(SIG_BLOCK, &signals, nullptr);
  return children;
}

/// The kernel's count of its kills for lack of memory, at most a moment old: reading it takes a
/// good part of a short task's time.
std::uint64_t recent_kill_count() {
  static std::uint64_t count = 0;
  static Clock::time_point stale_from;
  if (Clock::now() >= stale_from) {
    count = out_of_memory_kills();
    stale_from = Clock::now() + 100ms;
  }
  return count;
}

Report run_attempt(const Launch& launch, Socket& control, Descriptor& child_signals,
                   const std::function<int(Socket&)>& work) {
  std::vector<Descriptor> descriptors = control.take_descriptors();
  if (descriptors.size() <= errors_at) throw Error("it has too many open files");
  const std::uint64_t kills_before = recent_kill_count();
  const int supervisor = ::getpid();
  const int worker = ::fork();
  if (worker < 0) throw_system_error("fork");
  if (worker == 0) {
    control.close();
    child_signals.close();
    become_worker(std::move(descriptors), launch, supervisor, work);
  }
  for (const Position position : {channel_at, output_at, errors_at}) descriptors[position].close();
  Report report = Watch(worker, control, launch, child_signals, kills_before).run();
  std::error_code ignored;
  fs::remove_all(launch.scratch, ignored);
  return report;
}

}  // namespace

void supervise(Socket control, bool may_fork_worker, const std::function<int(Socket&)>& work) {
  try {
    ::prctl(PR_SET_CHILD_SUBREAPER, 1);
    Descriptor child_signals = take_over_signals();
    while (const auto frame = control.receive()) {
      if (*frame == stop_request) continue;  // It crossed the report.
      auto launch = from_frame<Launch>(*frame);
      launch.fresh_process |= !may_fork_worker;
      control.send(to_frame(run_attempt(launch, control, child_signals, work)));
    }
  } catch (const std::exception& error) {
    control.send(
        to_frame(Report{.ending = {Failure::Kind::lost,
                                   fmt::format("could not be supervised: {}", error.what())}}));
  }
  ::_exit(0);
}

}  // namespace flowrun
