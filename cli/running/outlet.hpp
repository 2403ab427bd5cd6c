#pragma once

#include <functional>
#include <memory>
#include <string_view>

namespace flowrun::cli {

/// Writes to a descriptor from a thread of its own, so that a reader who has stopped reading holds
/// up nobody. What is unwritten when the program ends is lost.
class Outlet {
 public:
  explicit Outlet(int descriptor);
  Outlet(const Outlet&) = delete;
  Outlet& operator=(const Outlet&) = delete;
  ~Outlet();

  void write(std::string_view bytes);
  /// How many bytes wait to be written.
  std::size_t backlog() const;
  /// Whether the reader has taken nothing of them for a second.
  bool is_stuck() const;
  /// Why nothing more can be written, or "".
  std::string fault() const;
  /// Waits until all is written, or until it is stuck and `may_give_up`.
  void drain(const std::function<bool()>& may_give_up) const;

 private:
  struct Queue;
  std::shared_ptr<Queue> queue_;
};

}  // namespace flowrun::cli
