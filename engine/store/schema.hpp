#pragma once

#include <array>

namespace flowrun {

/// Only ever append: a released entry has already run in users' stores.
inline constexpr std::array<const char*, 3> catalog_migrations{R"(
CREATE TABLE flows (name TEXT PRIMARY KEY, last_run INTEGER NOT NULL) WITHOUT ROWID;

CREATE TABLE runs (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  flow TEXT NOT NULL, number INTEGER NOT NULL,
  status TEXT NOT NULL, error TEXT NOT NULL DEFAULT '', cancel_requested INTEGER NOT NULL DEFAULT 0,
  resumed_from INTEGER, seed INTEGER NOT NULL,
  started REAL NOT NULL, finished REAL, heartbeat REAL NOT NULL,
  user TEXT NOT NULL, host TEXT NOT NULL, boot TEXT NOT NULL,
  process INTEGER NOT NULL, process_start INTEGER NOT NULL,
  source TEXT NOT NULL, code BLOB NOT NULL, folder TEXT NOT NULL,
  git_commit TEXT NOT NULL, git_dirty INTEGER NOT NULL,
  UNIQUE (flow, number));

CREATE TABLE tags (run INTEGER NOT NULL, tag TEXT NOT NULL, PRIMARY KEY (run, tag)) WITHOUT ROWID;

-- Hidden from everything but the runs that refer to them. `last_id` is the newest run at the time.
CREATE TABLE removed_runs (run INTEGER PRIMARY KEY, last_id INTEGER NOT NULL);

CREATE TABLE run_inputs (
  run INTEGER PRIMARY KEY, plan BLOB NOT NULL,
  parameters BLOB NOT NULL, overrides BLOB NOT NULL, forced_steps BLOB NOT NULL,
  max_workers INTEGER, require_gpu INTEGER NOT NULL);

CREATE TABLE tasks (
  run INTEGER NOT NULL, task INTEGER NOT NULL,
  origin_run INTEGER NOT NULL, origin_task INTEGER NOT NULL,
  name TEXT NOT NULL, status TEXT NOT NULL, caught INTEGER NOT NULL, attempts INTEGER NOT NULL,
  key BLOB, code BLOB NOT NULL,
  items BLOB NOT NULL, inputs BLOB NOT NULL, artifacts BLOB NOT NULL, checkpoint BLOB, trial BLOB,
  UNIQUE (run, task));
CREATE INDEX tasks_by_name ON tasks (run, name);
CREATE INDEX results_by_key ON tasks (key) WHERE status IN ('succeeded', 'pruned');

CREATE TABLE attempts (
  run INTEGER NOT NULL, task INTEGER NOT NULL, number INTEGER NOT NULL,
  executor TEXT NOT NULL, devices BLOB NOT NULL, started REAL NOT NULL, finished REAL,
  failure_kind INTEGER, failure_cause TEXT, failure_code INTEGER, peak_memory INTEGER NOT NULL,
  job TEXT NOT NULL, host TEXT, machine TEXT NOT NULL,
  PRIMARY KEY (run, task, number)) WITHOUT ROWID;

CREATE TABLE charges (
  run INTEGER NOT NULL, name TEXT NOT NULL, task INTEGER, is_share INTEGER NOT NULL,
  machine_type TEXT NOT NULL, hourly REAL, started REAL NOT NULL, finished REAL,
  PRIMARY KEY (run, name)) WITHOUT ROWID;

CREATE TABLE metrics (
  run INTEGER NOT NULL, task INTEGER NOT NULL, name TEXT NOT NULL, step INTEGER NOT NULL,
  value REAL, time REAL NOT NULL,
  PRIMARY KEY (run, task, name, step)) WITHOUT ROWID;
)",
                                                               R"(
-- Beside `tasks` and not in it, so that a coordinator of version 1 that is running can go on.
CREATE TABLE task_details (
  run INTEGER NOT NULL, task INTEGER NOT NULL,
  fingerprint BLOB, older_code INTEGER NOT NULL, metric_steps TEXT,
  PRIMARY KEY (run, task)) WITHOUT ROWID;

INSERT INTO task_details SELECT run, task, NULL, 0,
  (SELECT json_group_object(name, next) FROM
    (SELECT name, max(step) + 1 AS next FROM metrics
     WHERE metrics.run = tasks.run AND metrics.task = tasks.task GROUP BY name))
  FROM tasks WHERE checkpoint IS NOT NULL;

CREATE TABLE codes (
  run INTEGER NOT NULL, fingerprint BLOB NOT NULL, description BLOB NOT NULL,
  UNIQUE (run, fingerprint));
CREATE INDEX codes_by_fingerprint ON codes (fingerprint);

-- Each resume adds to every page of this index, so it holds only the start of a key.
DROP INDEX results_by_key;
CREATE INDEX results_by_key ON tasks (substr(key, 1, 4)) WHERE status IN ('succeeded', 'pruned');
CREATE INDEX unfinished_tasks ON tasks (run) WHERE status NOT IN ('succeeded', 'pruned', 'skipped')
  AND (attempts > 0 OR checkpoint IS NOT NULL OR trial IS NOT NULL);
)",
                                                               R"(
-- It names runs by their addresses, and so outlasts them.
CREATE TABLE tag_changes (
  time REAL NOT NULL, user TEXT NOT NULL, host TEXT NOT NULL,
  action TEXT NOT NULL, tag TEXT NOT NULL, flow TEXT NOT NULL, number INTEGER NOT NULL,
  taken_from TEXT NOT NULL);

CREATE TABLE schedules (
  name TEXT PRIMARY KEY, flow TEXT NOT NULL, code BLOB NOT NULL,
  timing BLOB NOT NULL, launch BLOB NOT NULL,
  user TEXT NOT NULL, host TEXT NOT NULL,
  handled_until REAL NOT NULL, last_look REAL NOT NULL);

CREATE TABLE ticks (
  id INTEGER PRIMARY KEY AUTOINCREMENT, schedule TEXT NOT NULL, due REAL NOT NULL,
  outcome TEXT NOT NULL, note TEXT NOT NULL, cause TEXT NOT NULL, started_run INTEGER);
CREATE INDEX ticks_by_schedule ON ticks (schedule);
)"};

}  // namespace flowrun
