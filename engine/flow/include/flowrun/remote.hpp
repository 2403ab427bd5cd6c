#pragma once

#include <future>

#include <flowrun/flow.hpp>

// Calls a function of an ordinary program as a task, on any executor:
//
//     int main(int argc, char** argv) {
//       flowrun::serve_remote_calls(argc, argv, "my_program");
//       const auto train_on_gpu = flowrun::remote<train>({.gpus = 1, .executor = "lab"});
//       const Model model = train_on_gpu(0.001);
//     }

namespace flowrun {

/// The call threw, or its task failed in another way. The message is the task's cause.
class RemoteError : public Error {
 public:
  using Error::Error;
};

/// Must come first in `main`. In a process that flowrun started for a call, it does not return.
/// Calls are recorded as runs of the flow `name`.
void serve_remote_calls(int argc, char** argv, const std::string& name);

namespace detail {

/// Makes a function known in every process of the program, before `main`. Gives its name back.
const char* register_remote(const char* name, StepBody (*make_body)()) noexcept;

/// Holds the arguments and results of calls for as long as the program runs, since a large result
/// stays mapped from it.
ArtifactStore& call_store();

/// Runs a task for each list of arguments, all in one run, and gives the results of each.
std::vector<std::vector<Artifact>> call_remote(const char* function, const StepOptions& options,
                                               const std::vector<std::vector<Artifact>>& calls);

template <class Function>
struct Returned;
template <class Result, class... Arguments>
struct Returned<std::function<Result(Arguments...)>> : std::remove_cvref<Result> {};

}  // namespace detail

template <auto Function, class Inputs>
class Remote;

/// A function together with where it runs. Its arguments and results are those of a step.
template <auto Function, class... Declared>
class Remote<Function, detail::TypeList<Declared...>> {
 public:
  using Result = detail::Returned<decltype(std::function{Function})>::type;

  explicit Remote(StepOptions options) : options_(std::move(options)) {}

  /// Throws `RemoteError`.
  Result operator()(const std::remove_cvref_t<Declared>&... arguments) const {
    return load(detail::call_remote(registered, options_, {save(arguments...)})[0]);
  }

  /// The arguments are stored before it returns.
  std::future<Result> async(const std::remove_cvref_t<Declared>&... arguments) const {
    return std::async(std::launch::async, [options = options_, inputs = save(arguments...)] {
      return load(detail::call_remote(registered, options, {inputs})[0]);
    });
  }

  /// Calls the function side by side, with each item as its first argument. Results are in order.
  template <std::ranges::range Items, class... Rest>
  auto map(const Items& items, const Rest&... rest) const {
    std::vector<std::vector<Artifact>> calls;
    if constexpr (std::ranges::sized_range<Items>) calls.reserve(std::ranges::size(items));
    for (const auto& item : items) calls.push_back(save(item, rest...));
    const auto outputs = detail::call_remote(registered, options_, calls);
    if constexpr (!std::is_void_v<Result>) {
      std::vector<Result> results;
      results.reserve(outputs.size());
      for (const std::vector<Artifact>& each : outputs) results.push_back(load(each));
      return results;
    }
  }

 private:
  static std::vector<Artifact> save(const std::remove_cvref_t<Declared>&... arguments) {
    return {save_artifact(detail::call_store(), arguments)...};
  }

  static Result load([[maybe_unused]] const std::vector<Artifact>& outputs) {
    if constexpr (kinds::is_instance<Result, std::tuple>) {
      return [&]<class... Each>(std::type_identity<std::tuple<Each...>>) {
        auto next = outputs.begin();
        return Result{load_artifact<Each>(detail::call_store(), *next++)...};
      }(std::type_identity<Result>());
    } else if constexpr (!std::is_void_v<Result>) {
      return load_artifact<Result>(detail::call_store(), outputs.at(0));
    }
  }

  static detail::StepBody make_body() {
    return {detail::run_step<decltype(Function), Declared...>, Function};
  }

  static const char* name() noexcept { return std::source_location::current().function_name(); }
  static inline const char* const registered = detail::register_remote(name(), make_body);

  StepOptions options_;
};

/// Makes `Function` callable as a task with these options.
template <auto Function>
auto remote(StepOptions options = {}) {
  using Inputs = detail::Signature<decltype(std::function{Function})>::Inputs;
  return Remote<Function, Inputs>(std::move(options));
}

}  // namespace flowrun
