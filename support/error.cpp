#include <cerrno>
#include <system_error>

#include <fmt/format.h>

#include <flowrun/support/error.hpp>

namespace flowrun {

void throw_system_error(std::string_view action, std::string_view subject) {
  const std::string reason = std::generic_category().message(errno);
  throw Error(
      fmt::format("cannot {}{}{}: {}", action, subject.empty() ? "" : " ", subject, reason));
}

}  // namespace flowrun
