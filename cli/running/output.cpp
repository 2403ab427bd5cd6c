#include "running/output.hpp"

#include <unistd.h>

#include <algorithm>
#include <climits>
#include <condition_variable>
#include <cstring>
#include <mutex>
#include <thread>

#include <fmt/format.h>

#include <flowrun/support/error.hpp>
#include <flowrun/support/files.hpp>
#include <flowrun/support/units.hpp>

namespace flowrun::cli {
namespace {

constexpr std::size_t longest_held_line = std::size_t{1} << 16;
constexpr std::chrono::milliseconds longest_wait(100);

}  // namespace

using namespace std::chrono_literals;

struct Outlet::Queue {
  std::mutex mutex;
  std::condition_variable changed;
  std::string waiting;
  std::size_t backlog = 0;
  std::chrono::steady_clock::time_point last_progress;
  std::string fault;
  bool is_closed = false;

  void write_to(int descriptor) try {
    for (std::unique_lock lock(mutex); !is_closed;) {
      changed.wait(lock, [&] { return is_closed || !waiting.empty(); });
      const std::string taken = std::exchange(waiting, {});
      for (std::string_view rest = taken; !rest.empty();) {
        const std::string_view piece =
            rest.substr(0, PIPE_BUF);  // So that a slow reader shows progress.
        lock.unlock();
        write_all(descriptor, piece,
                  descriptor == STDOUT_FILENO ? "standard output" : "standard error");
        lock.lock();
        rest.remove_prefix(piece.size());
        backlog -= piece.size();
        last_progress = std::chrono::steady_clock::now();
      }
      changed.notify_all();
    }
  } catch (const Error& error) {
    const std::scoped_lock lock(mutex);
    fault = error.what();
    backlog = 0;
  }
};

// The thread is never joined, since it may be in a write that never ends.
Outlet::Outlet(int descriptor) : queue_(std::make_shared<Queue>()) {
  std::thread([queue = queue_, descriptor] { queue->write_to(descriptor); }).detach();
}

Outlet::~Outlet() {
  const std::scoped_lock lock(queue_->mutex);
  queue_->is_closed = true;
  queue_->changed.notify_all();
}

void Outlet::write(std::string_view bytes) {
  const std::scoped_lock lock(queue_->mutex);
  if (!queue_->fault.empty()) return;
  if (queue_->backlog == 0) queue_->last_progress = std::chrono::steady_clock::now();
  queue_->waiting += bytes;
  queue_->backlog += bytes.size();
  queue_->changed.notify_all();
}

std::size_t Outlet::backlog() const {
  const std::scoped_lock lock(queue_->mutex);
  return queue_->backlog;
}

bool Outlet::is_stuck() const {
  const std::scoped_lock lock(queue_->mutex);
  return queue_->backlog > 0 && std::chrono::steady_clock::now() - queue_->last_progress > 1s;
}

std::string Outlet::fault() const {
  const std::scoped_lock lock(queue_->mutex);
  return queue_->fault;
}

bool Outlet::has_lost_its_reader() const {
  return fault().ends_with(std::strerror(EPIPE)) || fault().ends_with(std::strerror(EIO));
}

void Outlet::drain(const std::function<bool()>& may_give_up) const {
  while (!(is_stuck() && may_give_up())) {
    std::unique_lock lock(queue_->mutex);
    if (queue_->changed.wait_for(lock, 20ms, [&] { return queue_->backlog == 0; })) return;
  }
}

void OutputRelay::add(const std::string& task, const std::string& label, std::string_view bytes) {
  Held& held = held_.try_emplace(task, label, "", Clock::now()).first->second;
  held.bytes += bytes;
  const std::size_t whole = held.bytes.rfind('\n') + 1;
  if (whole > 0) held.since = Clock::now();
  emit(task, label, std::string_view(held.bytes).substr(0, whole));
  held.bytes.erase(0, whole);
  if (held.bytes.empty() || held.bytes.size() > longest_held_line) release(task);
}

void OutputRelay::release_stale() {
  for (auto next = held_.begin(); next != held_.end();) {
    const auto& [task, held] = *next++;
    if (Clock::now() - held.since >= longest_wait) release(task);
  }
}

void OutputRelay::release(const std::string& task) {
  if (const auto held = held_.extract(task))
    emit(held.key(), held.mapped().label, held.mapped().bytes);
}

std::optional<OutputRelay::Clock::time_point> OutputRelay::open_line() const {
  return last_ == '\n' ? std::nullopt : std::optional(last_write_);
}

void OutputRelay::end_line() {
  if (last_ != '\n') write_("\n");
  last_ = '\n';
}

void OutputRelay::emit(const std::string& task, const std::string& label, std::string_view bytes) {
  if (bytes.empty()) return;
  if (owner_ != task) end_line();
  owner_ = task;
  std::string text;
  for (const char byte : bytes) {
    if (last_ == '\n' || (last_ == '\r' && byte != '\n')) text += label;
    text += byte;
    last_ = byte;
  }
  last_write_ = Clock::now();
  write_(text);
}

void ProgressMeter::update(const Progress& progress, Time now) {
  const bool continues = last_ && progress.done >= last_->progress.done &&
                         progress.total == last_->progress.total &&
                         progress.unit == last_->progress.unit;
  last_ = {progress, now};
  if (!continues) first_ = last_;
}

std::optional<double> ProgressMeter::share() const {
  if (!last_ || last_->progress.total == 0) return std::nullopt;
  const Progress& progress = last_->progress;
  return std::min(1.0, static_cast<double>(progress.done) / static_cast<double>(progress.total));
}

std::string ProgressMeter::describe(bool with_bar) const {
  if (!last_) return "";
  const auto& [done, total, unit] = last_->progress;
  const bool in_bytes = unit == "bytes";
  const auto amount = [&](std::uint64_t count) {
    return in_bytes ? format_size(count) : std::to_string(count);
  };

  std::string text;
  if (const auto part = share()) {
    if (with_bar)
      text = fmt::format("[{:-<16}] ", std::string(static_cast<std::size_t>(*part * 16), '#'));
    text += fmt::format("{}% {}/{}", static_cast<int>(*part * 100), amount(done), amount(total));
  } else {
    text = amount(done);
  }
  if (!in_bytes) text += " " + unit;

  const Seconds elapsed = last_->time - first_->time;
  if (done == first_->progress.done || elapsed.count() <= 0) return text;
  const double rate = static_cast<double>(done - first_->progress.done) / elapsed.count();
  text += fmt::format(
      ", {}/s", rate < 10 ? fmt::format("{:.2g}", rate) : amount(static_cast<std::uint64_t>(rate)));
  if (total > done)
    text += ", " + format_duration(Seconds(static_cast<double>(total - done) / rate)) + " left";
  return text;
}

}  // namespace flowrun::cli
