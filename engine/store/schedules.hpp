#pragma once

#include "model/records.hpp"
#include "model/run_request.hpp"
#include "store/database.hpp"

namespace flowrun {

struct Schedule {
  /// What each start is made from.
  struct Launch {
    RunRequest request{.folder = "", .variables = {}};
    /// The text of each of the request's `parameter_files`.
    std::vector<std::string> parameter_texts{};
    /// Shell commands that give the run more variables.
    std::string setup{};

    FLOWRUN_FIELDS(request, parameter_texts, setup)
  };

  std::string name{};
  std::string flow{};
  /// The pinned program, which is in the store.
  Digest code{};
  Timing timing{};
  Launch launch{};
  /// Whose cron starts it.
  std::string user{};
  std::string host{};
  /// Every time that was due, or every run that succeeded, up to this time has had its tick.
  double handled_until = 0;
  /// When a tick last looked whether anything was due.
  double last_look = 0;
};

/// One time that a schedule was due, or several in a row that it missed.
struct Tick {
  // Outcomes
  static constexpr const char* starting = "starting";
  static constexpr const char* started = "started";
  static constexpr const char* skipped = "skipped";
  static constexpr const char* missed = "missed";
  static constexpr const char* failed = "failed";

  std::int64_t id = 0;
  double due = 0;
  std::string outcome{};
  /// Why no run was started.
  std::string note{};
  /// As in `RunRequest`.
  std::string trigger{};
  std::optional<RunId> run{};
};

/// The schedules in a store's catalog, and their ticks.
class Schedules {
 public:
  explicit Schedules(const fs::path& catalog);

  void transaction(const std::function<void()>& changes) { database_.transaction(changes); }

  /// Sorted by name.
  std::vector<Schedule> all();
  std::optional<Schedule> find(const std::string& name);
  void save(const Schedule& schedule);
  /// Removes its ticks too.
  void remove(const std::string& name);

  /// Gives a new tick its id. Only a schedule's newest thousand are kept, and its newest with a
  /// run.
  void save(const std::string& schedule, Tick& tick);
  /// Newest first.
  std::vector<Tick> ticks_of(const std::string& schedule);
  /// The `trigger` of the tick that has started the run, if any.
  std::string trigger_of(RunId run);
  /// The name of the schedule that has started the run, if any.
  std::optional<std::string> starter_of(RunId run);

 private:
  Database database_;
};

}  // namespace flowrun
