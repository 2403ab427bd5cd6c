// What a step can ask for: resources, retries, a time limit, and variables.

#include <cstdlib>
#include <stdexcept>

#include <flowrun/flow.hpp>

namespace {

using namespace std::chrono_literals;
using namespace flowrun::literals;

std::string download(flowrun::Task& task) {
  if (task.attempt() < 3) throw std::runtime_error("the server is busy");
  return std::getenv("REGION");
}

int count_threads(flowrun::Task& task) { return task.cpus(); }

void policies(flowrun::Flow& flow) {
  auto region = flow.step("download", download,
                          {.retries = 3,
                           .backoff = 50ms,
                           .timeout = 1min,
                           .environment = {{"REGION", "north"}}})()
                    .as("region");
  flow.step("crunch", count_threads, {.cpus = flowrun::all_cpus, .memory = 256_MiB})()
      .after(region)
      .as("threads");
}

}  // namespace

int main(int argc, char** argv) { return flowrun::main(argc, argv, "policies", policies); }
