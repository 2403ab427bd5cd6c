#include "remote/host_link.hpp"

#include <fmt/format.h>

namespace flowrun::hosts {

using namespace std::chrono_literals;

HostLink::HostLink(const ExecutorSettings& settings, std::string host, const Program& agent,
                   ArtifactStore store)
    : settings_(&settings),
      agent_(&agent),
      jobs_(settings, std::move(host), std::move(store), std::bind_front(&HostLink::emit, this)),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

HostLink::State HostLink::state() const {
  const std::scoped_lock lock(mutex_);
  return state_;
}

void HostLink::post(std::function<void(HostJobs&)> change) {
  const std::scoped_lock lock(mutex_);
  posted_.push_back(std::move(change));
  changed_.notify_all();
}

void HostLink::emit(Executor::Event event) {
  const std::scoped_lock lock(mutex_);
  events_.push_back(std::move(event));
}

std::vector<Executor::Event> HostLink::take_events() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(events_, {});
}

void HostLink::finish() {
  std::unique_lock lock(mutex_);
  is_finishing_ = true;
  changed_.notify_all();
  changed_.wait_for(lock, 5s, [&] { return !state_.facts; });
  thread_.request_stop();
}

void HostLink::run(const std::stop_token& stop) {
  const auto installing = [&] {
    emit(Notice{fmt::format("installing flowrun on {} (only needed once)", jobs_.label())});
  };
  while (!stop.stop_requested()) {
    try {
      Connection connection(*settings_, host(), *agent_, stop, installing);
      if (has_connected_) emit(Notice{fmt::format("{} can be reached again", jobs_.label())});
      has_connected_ = true;
      serve(connection, stop);
      return;
    } catch (const std::exception& error) {
      if (stop.stop_requested()) return;
      note_failure(error.what());
    }
    pause(std::min<Clock::duration>(250ms * (1 << std::min(failures_, 8)), 20s), stop);
  }
}

void HostLink::serve(Connection& connection, const std::stop_token& stop) {
  // Quick while a trial converses, and rare while a week's training runs.
  for (Clock::duration interval = 0ms; !stop.stop_requested();) {
    const bool was_posted = pause(interval, stop);
    const bool has_news = jobs_.attend(connection);
    interval =
        was_posted || has_news ? 10ms : std::min<Clock::duration>(interval * 5 / 4 + 1ms, 1s);
    failures_ = 0;

    std::unique_lock lock(mutex_);
    state_ = {connection.facts(), jobs_.claimed_gpus()};
    if (!is_finishing_) continue;
    lock.unlock();
    jobs_.tidy(connection);
    lock.lock();
    state_ = {};
    changed_.notify_all();
    return;
  }
}

void HostLink::note_failure(const std::string& reason) {
  if (failures_++ == 0) lost_at_ = Clock::now();
  // One that has never answered is more likely misspelt than down.
  const bool is_hopeless =
      has_connected_ ? Clock::now() - lost_at_ >= settings_->patience : failures_ >= 3;
  if (failures_ == (has_connected_ ? 1 : 3))
    emit(Notice{fmt::format("cannot reach {}: {}", jobs_.label(), reason)});
  // A stop gets a second try, but nobody wants to wait ten minutes after Ctrl-C.
  if (failures_ > 1) jobs_.give_up(reason, !is_hopeless);

  const std::scoped_lock lock(mutex_);
  state_ = {.failure = is_hopeless ? reason : ""};
  changed_.notify_all();
}

bool HostLink::pause(Clock::duration time, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, stop, time, [&] { return !posted_.empty() || is_finishing_; });
  const auto changes = std::exchange(posted_, {});
  lock.unlock();
  for (const auto& change : changes) change(jobs_);
  return !changes.empty();
}

}  // namespace flowrun::hosts
