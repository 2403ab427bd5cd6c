#include "backends/hosts/host_link.hpp"

#include <fmt/format.h>

namespace flowrun::hosts {

using namespace std::chrono_literals;

HostLink::HostLink(const ExecutorSettings& settings, std::string name, std::unique_ptr<Host> host,
                   ArtifactStore store)
    : settings_(&settings),
      host_(std::move(host)),
      jobs_(settings, std::move(name), std::move(store), std::bind_front(&HostLink::emit, this)),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

HostState HostLink::state() const {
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

void HostLink::retire() {
  const std::scoped_lock lock(mutex_);
  is_retiring_ = true;
  if (!state_.facts) thread_.request_stop();
  changed_.notify_all();
}

bool HostLink::has_ended(std::chrono::milliseconds limit) {
  std::unique_lock lock(mutex_);
  return changed_.wait_for(lock, limit, [&] { return has_ended_; });
}

void HostLink::run(const std::stop_token& stop) {
  keep_connected(stop);
  try {
    host_->abandon(jobs_.holds_work());
  } catch (const std::exception& error) {  // The run may be over, with nobody to take an event.
    fmt::print(stderr, "flowrun: {}\n", error.what());
  }
  const std::scoped_lock lock(mutex_);
  has_ended_ = true;
  changed_.notify_all();
}

void HostLink::keep_connected(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    try {
      serve(*host_->connect(stop, [&](const std::string& text) { emit(Notice{text}); }), stop);
      return;
    } catch (const std::exception& error) {
      if (const std::scoped_lock lock(mutex_); stop.stop_requested() || is_retiring_) return;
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
    if (std::exchange(failures_, 0) > 0 && state().has_answered && !connection.facts().is_gone)
      emit(Notice{fmt::format("{} can be reached again", jobs_.label())});

    std::unique_lock lock(mutex_);
    state_ = {connection.facts(), jobs_.claimed_gpus(), "", true};
    if (!is_retiring_) continue;
    lock.unlock();
    jobs_.tidy(connection);
    return;
  }
}

void HostLink::note_failure(const std::string& reason) {
  if (failures_++ == 0) lost_at_ = Clock::now();
  // One that has never answered is more likely misspelt than down.
  const bool has_answered = state().has_answered;
  const bool is_hopeless =
      has_answered ? Clock::now() - lost_at_ >= settings_->patience : failures_ >= 3;
  if (failures_ == (has_answered ? 1 : 3))
    emit(Notice{fmt::format("cannot reach {}: {}", jobs_.label(), reason)});
  // A stop gets a second try, but nobody wants to wait ten minutes after Ctrl-C.
  if (failures_ > 1) jobs_.give_up(reason, !is_hopeless);

  const std::scoped_lock lock(mutex_);
  state_ = {.failure = is_hopeless ? reason : "", .has_answered = has_answered};
}

bool HostLink::pause(Clock::duration time, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, stop, time, [&] { return !posted_.empty() || is_retiring_; });
  const auto changes = std::exchange(posted_, {});
  lock.unlock();
  for (const auto& change : changes) change(jobs_);
  return !changes.empty();
}

}  // namespace flowrun::hosts
