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

namespace SQLite {
class Database;
class Statement;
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

/// One row of a query's answer, by column name.
class Row {
 public:
  explicit Row(SQLite::Statement& statement) : statement_(&statement) {}

  bool has(const char* column) const;
  std::int64_t integer(const char* column) const;
  double real(const char* column) const;
  /// Text or a blob.
  std::string bytes(const char* column) const;

 private:
  SQLite::Statement* statement_;
};

/// A SQLite file that many processes share, kept at the newest version of a schema.
class Database {
 public:
  /// `migrations[n]` takes the schema from version n to n + 1. Those that the file lacks are
  /// applied in one transaction; a file of a later version is refused untouched.
  Database(const fs::path& path, std::span<const char* const> migrations);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  /// Runs one statement, and calls `each` for every row of its answer.
  void run(const std::string& sql, const std::vector<Cell>& values,
           const std::function<void(const Row&)>& each = {});

  template <class Read>
  auto rows(const std::string& sql, const std::vector<Cell>& values, Read read) {
    std::vector<std::invoke_result_t<Read, const Row&>> found;
    run(sql, values, [&](const Row& row) { found.push_back(read(row)); });
    return found;
  }

  /// Durable once it returns. Undone if `changes` throws.
  void transaction(const std::function<void()>& changes);

 private:
  void migrate(std::span<const char* const> migrations);
  std::size_t version();
  [[noreturn]] void fail(const std::exception& error) const;

  fs::path path_;
  std::unique_ptr<SQLite::Database> connection_;
  std::map<std::string, std::unique_ptr<SQLite::Statement>> statements_;
};

}  // namespace flowrun
