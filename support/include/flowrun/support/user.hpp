#pragma once

// Internal to flowrun: any release may change what is here.

#include <chrono>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>

// How code at any depth tells the user something, and learns that the user will wait no longer.

namespace flowrun {

/// Ends slow work that is no longer wanted. It is no `Error`, so nothing takes it for a fault.
class Interrupted : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// While a scope lives, it gets its thread's messages, and decides when slow work is interrupted. A
/// thread without a scope writes to standard error, and is never interrupted.
struct UserScope {
  UserScope(std::function<void(std::string_view)> on_told, std::function<bool()> wants_to_stop);
  UserScope(const UserScope&) = delete;
  UserScope& operator=(const UserScope&) = delete;
  ~UserScope();

  std::function<void(std::string_view)> told;
  std::function<bool()> is_interrupted;
  const UserScope* outer;
};

/// For progress and diagnostics. Never fails.
void tell(std::string_view text);
void tell_on_standard_error(std::string_view text);
/// A flowrun command as this user would type it.
std::string command_to_type(std::string_view arguments);

bool is_interrupted();
void throw_if_interrupted();

/// One wait for a lock. After two seconds it names the holder, and can be interrupted.
class LockWait {
 public:
  /// `describe` completes "waiting for ...".
  explicit LockWait(std::function<std::string()> describe) : describe_(std::move(describe)) {}
  /// Sleeps until the next try. Throws `Interrupted`.
  void pause();

 private:
  std::function<std::string()> describe_;
  std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
  bool has_told_ = false;
};

/// While any instance lives, Ctrl-Z is put off, so that no process is suspended holding a lock.
class NoSuspension {
 public:
  NoSuspension();
  NoSuspension(const NoSuspension&) = delete;
  NoSuspension& operator=(const NoSuspension&) = delete;
  ~NoSuspension();
};

}  // namespace flowrun
