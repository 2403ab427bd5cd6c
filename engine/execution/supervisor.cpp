#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <thread>

#include <fmt/format.h>

#include <flowrun/support/error.hpp>
#include <flowrun/support/linux.hpp>
#include <flowrun/support/units.hpp>

#include "execution/attic.hpp"
#include "execution/local_executor.hpp"
#include "protocol/frames.hpp"

namespace flowrun {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// What a command's worker gets to keep its outputs when the coordinator will not wait.
constexpr auto last_moments = 2s;
constexpr auto memory_check_period = 200ms;

struct Forker {
  int process;
  Socket socket;

  WorkerState receive() {
    if (const auto frame = socket.receive()) return from_frame<WorkerState>(*frame);
    throw Error("the process that forked its worker has ended");
  }
};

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

/// Watches a worker and its descendants until all are gone.
class Watch {
 public:
  Watch(Forker& forker, Socket& control, const Launch& launch)
      : forker_(&forker), control_(&control), launch_(&launch), worker_(forker.receive()) {
    const std::chrono::milliseconds timeout(launch.timeout_milliseconds);
    if (timeout > 0s) time_limit_ = Clock::now() + timeout;
    if (launch.memory_limit > 0) memory_check_ = Clock::now() + memory_check_period;
  }

  Report run() && {
    while (!worker_.is_all_over) {
      enforce_limits();
      // What a finished worker left behind gets no grace. Repeating this catches fresh forks.
      if (Clock::now() >= kill_time_ ||
          (worker_.status && (!stop_reason_ || launch_->runs_command))) {
        signal_worker(SIGKILL);
        signal_others(SIGKILL);
        kill_time_ = Clock::now() + 20ms;
      }
      wait_for_news();
    }
    const ExitStatus status = ExitStatus::from_wait_status(worker_.status.value());
    return {.ending = stop_reason_ ? *stop_reason_ : failure_of(status, kills_before_),
            .stopped = stop_reason_.has_value(),
            .peak_memory = worker_.peak_memory};
  }

 private:
  static constexpr auto never = Clock::time_point::max();

  void signal_worker(int signal) const {
    if (!worker_.status) ::kill(worker_.process, signal);
  }

  void signal_others(int signal) const {
    for (const int id : descendants(forker_->process)) {
      if (id != worker_.process || worker_.status) ::kill(id, signal);
    }
  }

  /// Slurm and a shutdown send SIGTERM to every process. Some programs take a second as an order to
  /// give up saving.
  static bool has_everyone_had_sigterm() {
    sigset_t pending;
    return ::sigpending(&pending) == 0 && sigismember(&pending, SIGTERM) == 1;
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
    if (descendants_use_more_than(forker_->process, launch_->memory_limit)) {
      const std::string limit = format_size(launch_->memory_limit);
      stop({Failure::Kind::out_of_memory, "ran out of memory: it asked for " + limit}, true);
    }
  }

  void wait_for_news() {
    if (const auto frame = forker_->socket.pop()) {
      worker_ = from_frame<WorkerState>(*frame);
      return;
    }
    const auto wake = std::min({time_limit_, memory_check_, kill_time_, Clock::now() + 1h});
    const auto wait = std::chrono::ceil<std::chrono::milliseconds>(wake - Clock::now());
    std::array<pollfd, 2> sources{
        {{forker_->socket.get(), POLLIN, 0}, {hung_up_ ? -1 : control_->get(), POLLIN, 0}}};
    if (!control_->pop()) {  // A request to stop may have been read along with the launch.
      ::poll(sources.data(), sources.size(), static_cast<int>(std::max(wait, 0ms).count()));
      if (sources[0].revents != 0) worker_ = forker_->receive();
      if (sources[1].revents == 0) return;
      hung_up_ = !control_->fill();
    }
    stop({Failure::Kind::cancelled, "was cancelled"}, hung_up_);
  }

  Forker* forker_;
  Socket* control_;
  const Launch* launch_;
  std::uint64_t kills_before_ = recent_kill_count();
  WorkerState worker_;
  Clock::time_point time_limit_ = never;
  Clock::time_point memory_check_ = never;
  Clock::time_point kill_time_ = never;
  bool hung_up_ = false;
  std::optional<Failure> stop_reason_;
};

/// Returns the next frame, or nothing once the coordinator or the forker is gone.
std::optional<std::string> await_order(Socket& control, const Forker& forker) {
  if (auto frame = control.pop()) return frame;
  std::array<pollfd, 2> sources{{{control.get(), POLLIN, 0}, {forker.socket.get(), POLLIN, 0}}};
  ::poll(sources.data(), sources.size(), -1);
  return sources[1].revents != 0 ? std::nullopt : control.receive();
}

/// `descriptors` are those that came with the frame. Any beyond the worker's three stay open here.
Report run_attempt(const std::string& frame, std::vector<Descriptor>& descriptors, Socket& control,
                   Forker& forker, Attic& attic) {
  std::array<int, 3> for_worker{};
  if (descriptors.size() < for_worker.size()) throw Error("it has too many open files");
  std::ranges::transform(std::span(descriptors).first(for_worker.size()), for_worker.begin(),
                         &Descriptor::get);
  const auto launch = from_frame<Launch>(frame);
  attic.hand_copies_to(launch.scratch);
  forker.socket.send(frame, for_worker);
  descriptors.erase(descriptors.begin(), descriptors.begin() + for_worker.size());

  Report report = Watch(forker, control, launch).run();
  attic.take(launch.scratch, launch.attics);
  descriptors.clear();
  return report;
}

}  // namespace

void supervise(int forker_process) {
  block_stop_signals();
  adopt_orphans();
  name_this_process("supervisor");  // `pkill flowrun` must spare the supervisor.
  Socket control{Descriptor(inherited_socket)};
  Forker forker{forker_process, Socket(Descriptor(forker_socket))};
  std::vector<Descriptor> descriptors;
  Attic attic;
  try {
    while (const auto frame = await_order(control, forker)) {
      if (*frame == stop_request) continue;  // The request crossed our report.
      descriptors = control.take_descriptors();
      control.send(to_frame(run_attempt(*frame, descriptors, control, forker, attic)));
    }
    forker.socket.close();
  } catch (const std::exception& error) {
    for (; ::waitpid(-1, nullptr, WNOHANG) >= 0; std::this_thread::sleep_for(2ms)) {
      for (const int id : descendants(::getpid())) ::kill(id, SIGKILL);
    }
    control.send(
        to_frame(Report{.ending = {Failure::Kind::lost,
                                   fmt::format("could not be supervised: {}", error.what())}}));
  }
  control.close();
  attic.clear();
  ::waitpid(forker_process, nullptr, 0);
  ::_exit(0);
}

}  // namespace flowrun
