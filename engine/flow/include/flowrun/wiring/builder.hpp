#pragma once

// Internal to flowrun: any release may change what is here.

#include <cstdint>
#include <functional>
#include <optional>
#include <source_location>
#include <span>
#include <string>
#include <vector>

#include <flowrun/artifacts/artifact.hpp>
#include <flowrun/step_options.hpp>
#include <flowrun/support/function_ref.hpp>
#include <flowrun/wiring/ids.hpp>

namespace flowrun {

class Task;

namespace detail {

/// Loads a step's inputs, calls its function, and stores its results.
struct StepBody {
  using Inputs = std::span<const Artifact>;
  using Results = std::vector<Artifact>;

  StepBody() = default;
  /// The body is `call(function, ...)`. The function is a pointer, or has no state.
  template <class Function>
  StepBody(Results (*call)(Function, Task&, Inputs), Function function)
      : run([call, function](Task& task, Inputs inputs) { return call(function, task, inputs); }) {
    if constexpr (std::is_pointer_v<Function>) add_root(reinterpret_cast<std::uintptr_t>(function));
    add_root(reinterpret_cast<std::uintptr_t>(call));
  }
  void add_root(std::uintptr_t address);

  std::function<Results(Task&, Inputs)> run;
  /// The addresses from which all of the step's code can be reached.
  std::vector<std::uintptr_t> functions;
  bool runs_command = false;
};

/// Turns what a user gave into the CBOR of a valid value, or throws.
using ParameterParser = std::function<std::string(std::string_view cbor)>;
using Where = std::source_location;

struct ParameterDeclaration {
  std::string name{};
  std::string help{};
  std::string type{};
  /// Gives the default as CBOR. Empty for a required parameter.
  std::function<std::string()> encode_default{};
  std::vector<std::string> choices{};
  ParameterParser parse{};
};

struct StudyDeclaration {
  /// In the order of `StudySettings::Input`.
  std::vector<ValueId> settings;
  /// The inputs of each trial.
  std::vector<ValueId> inputs;
  std::vector<std::string> result_types;
};

/// Records wiring, with the types erased. Mistakes are collected, to be reported all at once.
class Builder {
 public:
  virtual ~Builder() = default;

  virtual ValueId add_parameter(ParameterDeclaration declaration, Where where) = 0;
  virtual ValueId add_constant(std::string type, FunctionRef<std::string()> encode,
                               Where where) = 0;

  virtual NodeId add_step(const std::string& name, const StepOptions& options,
                          std::vector<ValueId> inputs, const StepBody& body, Where where) = 0;
  /// Adds a block whose body is the one step that its trials run, and gives the block.
  virtual NodeId add_study(const std::string& name, const StepOptions& options,
                           const StudyDeclaration& study, const StepBody& body, Where where) = 0;
  /// The steps added until `leave_group` get the group's name before their own.
  virtual void enter_group(const std::string& name) = 0;
  virtual void leave_group() = 0;

  virtual NodeId add_block(NodeKind kind, std::vector<ValueId> inputs, Where where) = 0;
  /// The nodes added until `leave_body` belong to the block. `label` selects an arm of a switch.
  virtual void enter_body(NodeId block, std::optional<std::string> label) = 0;
  /// Gives the current body its argument: a foreach's item or a loop's state.
  virtual ValueId add_argument(std::string type) = 0;
  virtual void leave_body(std::vector<ValueId> results) = 0;

  virtual ValueId add_output(NodeId node, std::string type) = 0;
  virtual void name_outputs(NodeId node, const std::vector<std::string>& names) = 0;
  void name_outputs_by(NodeId node, std::initializer_list<std::string_view> names);
  virtual void run_after(NodeId node, ValueId value) = 0;
  /// A value with no content, which exists once the node has finished.
  virtual ValueId completion_of(NodeId node) = 0;
};

}  // namespace detail
}  // namespace flowrun
