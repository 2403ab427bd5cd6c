#pragma once

#include <array>
#include <optional>

#include "code/code.hpp"
#include "plan/plan.hpp"
#include "worker/protocol.hpp"
#include "worker/socket.hpp"

namespace flowrun {

/// A flow's executable, running as a fork server.
class FlowProgram {
 public:
  /// Throws a `UsageError` unless the file is a flow built for this flowrun.
  static void check(const fs::path& executable);

  /// Starts it, and waits for its plan.
  explicit FlowProgram(fs::path executable);

  const Plan& plan() const { return plan_; }
  /// Has the flow check a parameter's value, and gives it back complete. Throws `UsageError`.
  std::string parse_parameter(const std::string& name, const std::string& cbor);
  /// Has the flow find the code that each of its steps reaches.
  ProgramCode describe_code();
  /// Gives its control connection. A server that was killed is started again.
  Socket start_supervisor();

 private:
  void start();
  std::string receive();

  fs::path executable_;
  /// What it prints outside any task, to explain its death.
  Descriptor printed_;
  std::optional<Process> process_;
  Socket socket_;
  Plan plan_;
};

inline constexpr std::array thread_variables{"OMP_NUM_THREADS", "MKL_NUM_THREADS",
                                             "OPENBLAS_NUM_THREADS"};

/// The variables by which a task's libraries learn their thread count and their GPUs.
EnvironmentChanges resource_variables(int threads, const std::vector<std::string>& gpus);

}  // namespace flowrun
