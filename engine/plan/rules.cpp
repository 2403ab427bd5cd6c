#include "plan/rules.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

namespace flowrun {
namespace {

bool is_variable_name(const std::string& name) {
  return !name.empty() && name.find('=') == std::string::npos;
}

}  // namespace

std::vector<std::string> faults_in(const StepOptions& options) {
  std::vector<std::string> faults;
  const auto require = [&](bool holds, const char* fault) {
    if (!holds) faults.emplace_back(fault);
  };
  const double gpus = options.gpus;
  require(options.cpus >= 0 || options.cpus == all_cpus, "cpus cannot be negative");
  require(options.memory == 0 || options.memory >= 1_MiB,
          "memory is in bytes and at least 1 MiB; write it like 4_GiB, or 4GiB in a flag");
  require(gpus == 0 || (gpus >= 0.001 && gpus < 1) ||
              (gpus >= 1 && gpus <= 1024 && gpus == std::trunc(gpus)),
          "gpus is a whole number, or a fraction from 0.001 to 1");
  require(options.gpu_memory == 0 || gpus > 0, "gpu_memory needs gpus too");
  require(options.retries >= 0, "retries cannot be negative");
  require(options.backoff.count() >= 0, "backoff cannot be negative");
  require(options.timeout.count() >= 0, "timeout cannot be negative");
  require(options.grace.count() >= 0 && options.grace <= std::chrono::hours(12),
          "grace is from 0 to 12 hours");
  require(options.memory_growth >= 1 && options.memory_growth <= 100,
          "memory_growth is from 1 to 100");
  require(options.memory_growth == 1 || options.memory > 0, "memory_growth needs memory too");
  require(options.max_parallel >= 0, "max_parallel cannot be negative");
  require(std::ranges::all_of(std::views::keys(options.environment), is_variable_name) &&
              std::ranges::all_of(options.secrets, is_variable_name),
          "the name of a variable or secret cannot be empty or contain '='");
  require(!options.environment.contains("CUDA_VISIBLE_DEVICES"),
          "CUDA_VISIBLE_DEVICES is flowrun's to set; ask for gpus instead");
  return faults;
}

bool is_valid_name(std::string_view name, std::string_view extra) {
  const auto allowed = [&](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
           c == '-' || extra.find(c) != std::string_view::npos;
  };
  return !name.empty() && name.size() <= 100 && name[0] != '-' &&
         std::ranges::all_of(name, allowed);
}

bool is_reserved_option(std::string_view name) {
  // Closed for good: options that are added later yield to a flow's parameters instead.
  constexpr std::array<std::string_view, 11> reserved{"max-workers", "keep-going", "on",   "gpu-on",
                                                      "require-gpu", "with",       "seed", "tag",
                                                      "detach",      "dry-run",    "help"};
  return std::ranges::count(reserved, name) > 0;
}

}  // namespace flowrun
