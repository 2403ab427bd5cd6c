// An ordinary program that calls functions as tasks. Its argument, if any, names an executor.

#include <iostream>

#include <flowrun/remote.hpp>

namespace {

std::tuple<int, int> divide(int dividend, int divisor) {
  if (divisor == 0) throw std::domain_error("cannot divide by zero");
  return {dividend / divisor, dividend % divisor};
}

std::string repeat(std::size_t count, char letter) { return std::string(count, letter); }

}  // namespace

int main(int argc, char** argv) try {
  flowrun::serve_remote_calls(argc, argv, "remote_calls");
  if (argc > 1 && argv[1][0] == '-') {
    std::cout << "Usage: flowrun remote_calls [EXECUTOR]\n";
    return std::string(argv[1]) == "--help" ? 0 : 2;
  }
  const flowrun::StepOptions there{.executor = argc > 1 ? argv[1] : ""};
  const auto divide_there = flowrun::remote<divide>(there);

  auto later = divide_there.async(9, 2);
  for (const std::string& text :
       flowrun::remote<repeat>(there).map(std::vector{3U, 5'000'000U}, 'x'))
    std::cout << text.size() << " letters\n";
  const auto [quotient, remainder] = later.get();
  std::cout << "9 / 2 is " << quotient << ", and " << remainder << " is left\n";

  try {
    divide_there(1, 0);
  } catch (const flowrun::RemoteError& error) {
    std::cout << "The call threw: " << error.what() << "\n";
  }
} catch (const std::exception& error) {
  std::cerr << "remote_calls: " << error.what() << "\n";
  return 1;
}
