#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include <flowrun/support/files.hpp>
#include <flowrun/support/user.hpp>

namespace SQLite {
class Column;
class Database;
}  // namespace SQLite

namespace flowrun {

struct Blob {
  std::string bytes;
};
using Cell = std::variant<std::nullptr_t, std::int64_t, double, std::string, Blob>;

template <class T>
Cell cell_or_null(const std::optional<T>& value) {
  return value ? Cell(*value) : Cell(nullptr);
}

template <class T>
std::optional<T> first_of(std::vector<T> rows) {
  return rows.empty() ? std::nullopt : std::optional(std::move(rows[0]));
}

struct PreparedStatement;

/// One row of a query's answer, by column name. It is quickest read from left to right.
class Row {
 public:
  explicit Row(const PreparedStatement& statement) : prepared_(&statement) {}

  bool has(const char* column) const;
  std::int64_t integer(const char* column) const;
  double real(const char* column) const;
  /// Text or a blob.
  std::string bytes(const char* column) const;

 private:
  SQLite::Column find(std::string_view column) const;

  const PreparedStatement* prepared_;
  mutable std::size_t last_found_ = 0;
};

/// A SQLite file that many processes share, kept at the newest version of a schema. It is for one
/// thread at a time. A wait for another process is a `LockWait`.
class Database {
 public:
  /// `migrations[n]` takes the schema from version n to n + 1. Those that the file lacks are
  /// applied in one transaction; a file of a later version is refused untouched. If an older file
  /// cannot be written, a temporary copy of it is migrated and read.
  Database(const fs::path& path, std::span<const char* const> migrations);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  const fs::path& path() const { return path_; }

  /// True also if the disk was too full to open the file for writing.
  bool is_read_only() const;
  /// Writes the database, at the newest version, to a new file.
  void copy_to(const fs::path& file);

  /// Runs one statement, and calls `each` for every row of its answer.
  void run(const std::string& sql, const std::vector<Cell>& values,
           const std::function<void(const Row&)>& each = {});

  template <class Read>
  auto rows(const std::string& sql, const std::vector<Cell>& values, Read read) {
    std::vector<std::invoke_result_t<Read, const Row&>> found;
    run(sql, values, [&](const Row& row) { found.push_back(read(row)); });
    return found;
  }

  /// The changes are durable on return, and undone if `changes` throws. Ctrl-Z waits until then.
  void transaction(const std::function<void()>& changes);
  /// All that `queries` reads is from one moment.
  void snapshot(const std::function<void()>& queries);

 private:
  void open(std::unique_ptr<SQLite::Database> connection, std::span<const char* const> migrations);
  bool is_out_of_space() const;
  /// WAL needs memory that is shared by all who have the file open, so it cannot cross a network.
  void leave_wal_mode(std::size_t known_version);
  void migrate(std::span<const char* const> migrations);
  std::size_t version();
  /// SQLite calls this while another process has the lock. Returns whether to try again.
  bool wait_for_turn(int earlier_tries) noexcept;
  std::string describe_holder() const;
  [[noreturn]] void fail(const std::exception& error);

  fs::path path_;
  bool is_copy_ = false;
  bool lacks_space_ = false;
  std::optional<LockWait> wait_;
  std::exception_ptr interruption_;
  /// Set during a transaction, except while the transaction waits to begin.
  std::optional<NoSuspension> writing_;
  std::unique_ptr<SQLite::Database> connection_;
  std::map<std::string, std::unique_ptr<PreparedStatement>> statements_;
};

}  // namespace flowrun
