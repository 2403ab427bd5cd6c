// Runs one serial study for samplers.py, so that flowrun and Optuna tune the very same functions.
// Usage: sampler_server SAMPLER OBJECTIVES TRIALS SEED
// Each line of input is a trial's losses, or {"name": ..., "domain": ...}, which is answered with a
// value.

#include <iostream>
#include <random>

#include <nlohmann/json.hpp>

#include <flowrun/artifacts/values.hpp>

#include "core/tuning/study.hpp"

int main(int argc, char** argv) try {
  using namespace flowrun;
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  StudySettings settings =
      StudySettings::from({std::stoul(arguments.at(2)), nullptr, nullptr, arguments.at(0)});
  settings.goals.objectives.resize(std::stoul(arguments.at(1)));
  std::mt19937_64 seeds(std::stoull(arguments.at(3)));

  Study study(settings);
  std::size_t trial = study.add_trial(seeds());
  for (std::string line; std::getline(std::cin, line);) {
    const Document request = Document::parse(line);
    if (request.is_array()) {
      study.succeed(trial, {request});
      trial = study.add_trial(seeds());
    } else {
      const Scalar value =
          study.suggest(trial, request["name"], decode<Domain>(to_cbor(request["domain"])));
      std::cout << from_cbor(encode(value)) << '\n' << std::flush;
    }
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
