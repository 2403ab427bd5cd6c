#include "catalog/owner.hpp"

#include <pwd.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include <flowrun/support/process.hpp>
#include <flowrun/support/text.hpp>
#include <flowrun/support/units.hpp>

#include "worker/descendants.hpp"

namespace flowrun {
namespace {

const std::string& this_boot() {
  static const std::string boot = std::string(trim(read_file("/proc/sys/kernel/random/boot_id"))) +
                                  " " + fs::read_symlink("/proc/self/ns/pid").native();
  return boot;
}

}  // namespace

Owner Owner::this_process() {
  utsname names{};
  ::uname(&names);
  const passwd* account = ::getpwuid(::getuid());
  return {.user = account ? account->pw_name : "uid " + std::to_string(::getuid()),
          .host = names.nodename,
          .boot = this_boot(),
          .process = ::getpid(),
          .process_start = examine_process(::getpid()).value().start_time};
}

bool is_alive(const Owner& owner, double heartbeat) {
  if (owner.boot == this_boot()) {
    if (const auto process = examine_process(owner.process)) {
      return !process->is_zombie && process->start_time == owner.process_start;
    }
    // Unless it exists, and /proc hides other users' processes.
    if (::kill(owner.process, 0) != 0 && errno == ESRCH) return false;
  }
  return unix_time() - heartbeat < 6 * heartbeat_period;
}

}  // namespace flowrun
