#include "run/diagnostics.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <flowrun/support/process.hpp>

namespace flowrun {

void diagnose(std::string_view message) {
  static spdlog::logger logger = [] {
    spdlog::logger created("flowrun", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    created.set_level(spdlog::level::from_str(nonempty_variable("FLOWRUN_LOG").value_or("off")));
    return created;
  }();
  logger.debug(message);
}

}  // namespace flowrun
