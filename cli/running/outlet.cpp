#include "running/outlet.hpp"

#include <unistd.h>

#include <condition_variable>
#include <mutex>
#include <thread>

#include <flowrun/support/error.hpp>
#include <flowrun/support/files.hpp>

namespace flowrun::cli {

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
        const std::string_view piece = rest.substr(0, std::size_t{1} << 16);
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

void Outlet::drain(const std::function<bool()>& may_give_up) const {
  while (!(is_stuck() && may_give_up())) {
    std::unique_lock lock(queue_->mutex);
    if (queue_->changed.wait_for(lock, 20ms, [&] { return queue_->backlog == 0; })) return;
  }
}

}  // namespace flowrun::cli
