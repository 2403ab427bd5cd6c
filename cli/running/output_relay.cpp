#include "running/output_relay.hpp"

namespace flowrun::cli {
namespace {

constexpr std::size_t longest_held_line = std::size_t{1} << 16;
constexpr std::chrono::milliseconds longest_wait(100);

}  // namespace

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

}  // namespace flowrun::cli
