#include "runtime/threads.hpp"

#include <flowrun/support/user.hpp>

namespace flowrun {

void Inbox::post(Work work) {
  std::unique_lock lock(mutex_);
  posted_.push_back(std::move(work));
  if (posted_.size() > 1) return;
  lock.unlock();
  write_all(signal_.write_end.get(), "!", "a pipe");
}

void Inbox::run() {
  std::unique_lock lock(mutex_);
  const std::vector<Work> posted = std::exchange(posted_, {});
  lock.unlock();
  if (char signal = 0; !posted.empty()) read_some(descriptor(), {&signal, 1}, "a pipe");
  for (const Work& work : posted) work();
}

void Inbox::serve(const Work& body, std::function<bool()> is_interrupted) try {
  const auto pass_on = [this](std::string_view text) {
    post([copy = std::string(text)] { tell(copy); });
  };
  const UserScope user(pass_on, std::move(is_interrupted));
  body();
} catch (...) {
  post([error = std::current_exception()] { std::rethrow_exception(error); });
}

Helper::Helper(Inbox& inbox)
    : thread_([this, &inbox](const std::stop_token& stop) {
        inbox.serve([&] { work_until(stop); },
                    [&] {
                      return stop.stop_requested() ||
                             (is_hurried_ && Clock::now() - began_ > std::chrono::seconds(1));
                    });
      }) {}

void Helper::post(Work work) {
  std::unique_lock lock(mutex_);
  posted_.push_back(std::move(work));
  lock.unlock();
  changed_.notify_one();
}

void Helper::work_until(const std::stop_token& stop) {
  while (true) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, stop, [&] { return !posted_.empty(); });
    if (stop.stop_requested()) return;
    const Work work = std::move(posted_.front());
    posted_.pop_front();
    lock.unlock();
    began_ = Clock::now();
    work();
  }
}

}  // namespace flowrun
