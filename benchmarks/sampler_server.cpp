// Runs one serial study for samplers.py, so that flowrun and Optuna tune the very same functions.
// Each line of input is a trial's score, or [NAME, DOMAIN], which is answered with a value.

#include <iostream>

#include <nlohmann/json.hpp>

#include <flowrun/artifacts/values.hpp>

#include "core/tuning/study.hpp"

int main(int argc, char** argv) try {
  using namespace flowrun;
  Random seeds(argc > 1 ? std::stoull(argv[1]) : 0);
  Study study({});
  std::size_t trial = study.add_trial(seeds());
  for (std::string line; std::getline(std::cin, line);) {
    const Document request = Document::parse(line);
    if (request.is_number()) {
      study.succeed(trial, request);
      trial = study.add_trial(seeds());
    } else {
      const Scalar value = study.suggest(trial, request[0], decode<Domain>(to_cbor(request[1])));
      std::cout << from_cbor(encode(value)) << '\n' << std::flush;
    }
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
