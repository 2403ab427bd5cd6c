#pragma once

// Part of <flowrun/flow.hpp>; include that.

#include <functional>
#include <tuple>

#include <flowrun/task.hpp>
#include <flowrun/wiring/value.hpp>

namespace flowrun {
namespace detail {

template <class... Types>
struct TypeList {};

template <class Returned>
struct ResultsOf {
  using List = TypeList<Returned>;
};
template <>
struct ResultsOf<void> {
  using List = TypeList<>;
};
template <class... Results>
struct ResultsOf<std::tuple<Results...>> {
  using List = TypeList<Results...>;
};

template <class Function>
struct Signature;
template <class Returned, class... Declared>
struct Signature<std::function<Returned(Declared...)>> {
  using Inputs = TypeList<Declared...>;
  using Results = ResultsOf<std::remove_cvref_t<Returned>>::List;
};
template <class Returned, class... Declared>
struct Signature<std::function<Returned(Task&, Declared...)>>
    : Signature<std::function<Returned(Declared...)>> {};
template <class Returned, class... Declared>
struct Signature<std::function<Returned(const Task&, Declared...)>>
    : Signature<std::function<Returned(Declared...)>> {};

/// Has no definition, so that the compiler's error is a line with both types in it.
template <class Expected>
struct TheStepTakes {
  template <class Given>
  struct ButIsGiven;
};

template <class Expected, class Given>
constexpr bool check_argument() {
  constexpr bool fits = Supplies<Given, Expected>;
  using Takes = TheStepTakes<Expected>;
  // NOLINTBEGIN(bugprone-sizeof-expression)
  if constexpr (!fits && IsValue<Given>) {
    static_assert(sizeof(typename Takes::template ButIsGiven<typename Given::Type>) != 0);
  } else if constexpr (!fits) {
    static_assert(sizeof(typename Takes::template ButIsGiven<Given>) != 0);
  }
  // NOLINTEND(bugprone-sizeof-expression)
  return fits;
}

template <class T>
constexpr bool check_storable() {
  constexpr bool storable = Storable<T>;
  static_assert(storable,
                "flowrun: a step takes or returns a type that cannot be stored; a struct needs a "
                "default constructor and a cereal serialize function");
  return storable;
}

template <class Function>
constexpr void check_stateless() {
  constexpr bool stateless = std::is_pointer_v<Function> || std::is_empty_v<Function>;
  static_assert(stateless,
                "flowrun: a step cannot capture, because it runs in another process; pass what it "
                "needs as arguments");
}

template <class... Declared, class... Results, class... Given>
constexpr bool check_call(TypeList<Declared...> /*declared*/, TypeList<Results...> /*results*/,
                          TypeList<Given...> /*given*/) {
  if constexpr (sizeof...(Given) != sizeof...(Declared)) {
    static_assert(false, "flowrun: the step's function takes another number of arguments");
    return false;
  } else {
    return (check_storable<std::remove_cvref_t<Declared>>() && ...) &&
           (check_storable<std::remove_cvref_t<Results>>() && ...) &&
           (check_argument<Stored<Declared>, Given>() && ...);
  }
}

template <class... Declared, class Function, std::derived_from<Task> Context, std::size_t... Index>
std::vector<Artifact> call_step(Function function, Context& task,
                                [[maybe_unused]] std::span<const Artifact> inputs,
                                std::index_sequence<Index...> /*positions*/) {
  ArtifactStore& store = task.store();
  [[maybe_unused]] std::tuple<std::remove_cvref_t<Declared>...> loaded{
      load_artifact<std::remove_cvref_t<Declared>>(store, inputs[Index])...};
  const auto invoke = [&]() -> decltype(auto) {
    if constexpr (std::invocable<Function, Context&, Declared...>) {
      return function(task, std::forward<Declared>(std::get<Index>(loaded))...);
    } else {
      return function(std::forward<Declared>(std::get<Index>(loaded))...);
    }
  };
  const auto save = [&](const auto&... results) {
    store.step_has_ended();
    return std::vector<Artifact>{save_artifact(store, results)...};
  };
  using Returned = std::remove_cvref_t<decltype(invoke())>;
  if constexpr (std::is_void_v<Returned>) {
    invoke();
    return {};
  } else if constexpr (kinds::is_instance<Returned, std::tuple>) {
    return std::apply(save, invoke());
  } else {
    return save(invoke());
  }
}

template <class Function, class... Declared>
std::vector<Artifact> run_step(Function function, Task& task, std::span<const Artifact> inputs) {
  return call_step<Declared...>(function, task, inputs, std::index_sequence_for<Declared...>());
}

/// What `Flow::step` and `Flow::command` know before they are given arguments.
struct StepDeclaration {
  // These are in the library, since copying options is a lot for each flow to compile.
  StepDeclaration(Builder* owner, std::string called, const StepOptions& wanted, Where place);
  StepDeclaration(const StepDeclaration& other);
  StepDeclaration& operator=(const StepDeclaration& other);
  ~StepDeclaration();

  Builder* builder;
  std::string name;
  StepOptions options;
  Where where;
};

}  // namespace detail

template <class Function, class Inputs, class Results>
class Step;

/// A named function. Call it with a handle or a constant for each of its arguments.
template <class Function, class... Declared, class... Results>
class [[nodiscard("call the step with its arguments, or with (), to add it to the flow")]]
Step<Function, detail::TypeList<Declared...>, detail::TypeList<Results...>> {
 public:
  Step(const detail::StepDeclaration& declaration, Function function)
      : declaration_(declaration), function_(function) {}

  template <class... Given>
  Call<detail::Stored<Results>...> operator()(const Given&... given) const {
    if constexpr (detail::check_call(detail::TypeList<Declared...>(),
                                     detail::TypeList<Results...>(),
                                     detail::TypeList<Given...>())) {
      const auto& [builder, name, options, where] = declaration_;
      const detail::StepBody body(detail::run_step<Function, Declared...>, function_);
      std::vector<ValueId> inputs{
          detail::supply<detail::Stored<Declared>>(*builder, given, where)...};
      return {*builder, builder->add_step(name, options, std::move(inputs), body, where)};
    }
  }

 private:
  detail::StepDeclaration declaration_;
  Function function_;
};

}  // namespace flowrun
