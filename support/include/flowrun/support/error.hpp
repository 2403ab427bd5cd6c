#pragma once

#include <stdexcept>
#include <string_view>

namespace flowrun {

/// A fault whose message names the thing, the cause and, where there is one, the way out.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A fault in what the user typed or supplied. The program exits with status 2.
class UsageError : public Error {
 public:
  using Error::Error;
};

/// Throws "cannot ACTION SUBJECT: REASON", with the reason that `errno` holds.
[[noreturn]] void throw_system_error(std::string_view action, std::string_view subject = {});

}  // namespace flowrun
