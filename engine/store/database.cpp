#include "store/database.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <system_error>

#include <SQLiteCpp/Backup.h>
#include <SQLiteCpp/SQLiteCpp.h>
#include <fmt/format.h>
#include <sqlite3.h>

#include <flowrun/support/error.hpp>
#include <flowrun/support/linux.hpp>
#include <flowrun/support/overloaded.hpp>

namespace flowrun {
namespace {

void bind_cell(SQLite::Statement& statement, int position, const Cell& cell) {
  std::visit(Overloaded{[&](std::nullptr_t) { statement.bind(position); },
                        [&](const Blob& blob) {
                          statement.bind(position, blob.bytes.data(),
                                         static_cast<int>(blob.bytes.size()));
                        },
                        [&](const auto& value) { statement.bind(position, value); }},
             cell);
}

bool can_write_beside(const fs::path& file) {
  return ::access(fs::absolute(file).parent_path().c_str(), W_OK) == 0;
}

/// Whether the file itself holds all that was committed.
bool has_no_journal(const fs::path& file) {
  return fs::exists(file) && bytes_under(file.native() + "-wal") == 0 &&
         !fs::exists(file.native() + "-journal");
}

std::unique_ptr<SQLite::Database> connect_to_database(const fs::path& file) {
  // SQLite would keep the group from writing, whatever the umask. Its other files get this mode.
  ::mknod(file.c_str(), S_IFREG | 0666, 0);
  return std::make_unique<SQLite::Database>(
      file.native(), SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE | SQLite::OPEN_NOMUTEX);
}

/// To read a database in WAL mode, SQLite needs two files beside it, which are there only while it
/// is in use. Where they cannot be made, it is read as it stands.
std::unique_ptr<SQLite::Database> connect_as_it_stands(const fs::path& file) {
  std::string address = "file:";
  for (const char byte : file.native())
    address += fmt::format("%{:02x}", static_cast<std::uint8_t>(byte));
  return std::make_unique<SQLite::Database>(
      address + "?immutable=1", SQLite::OPEN_READONLY | SQLite::OPEN_URI | SQLite::OPEN_NOMUTEX);
}

/// SQLite does not wait its turn to change the journal mode, so we take turns ourselves.
Descriptor lock_journal_mode(const fs::path& path) { return lock_file(path.native() + ".lock"); }

}  // namespace

struct PreparedStatement {
  PreparedStatement(const SQLite::Database& connection, const std::string& sql)
      : statement(connection, sql) {
    for (int i = 0; i < statement.getColumnCount(); ++i)
      columns.emplace_back(statement.getColumnName(i));
  }

  SQLite::Statement statement;
  std::vector<std::string> columns;
};

SQLite::Column Row::find(std::string_view column) const {
  const std::vector<std::string>& columns = prepared_->columns;
  for (std::size_t tried = 0; tried < columns.size(); ++tried) {
    if (columns[last_found_] == column)
      return prepared_->statement.getColumn(static_cast<int>(last_found_));
    if (++last_found_ == columns.size()) last_found_ = 0;
  }
  throw SQLite::Exception(fmt::format("there is no column {}", column));
}

bool Row::has(const char* column) const { return !find(column).isNull(); }
std::int64_t Row::integer(const char* column) const { return find(column).getInt64(); }
double Row::real(const char* column) const { return find(column).getDouble(); }
std::string Row::bytes(const char* column) const { return find(column).getString(); }

Database::Database(const fs::path& path, std::span<const char* const> migrations) : path_(path) {
  const fs::path file = fs::absolute(path);
  const bool is_frozen =
      !can_write_beside(file) && has_no_journal(file) && !fs::exists(file.native() + "-wal");
  try {
    try {
      open(is_frozen ? connect_as_it_stands(file) : connect_to_database(file), migrations);
    } catch (const SQLite::Exception&) {
      if (!is_out_of_space() || !has_no_journal(file)) throw;
      lacks_space_ = true;
      open(connect_as_it_stands(file), migrations);
    }
  } catch (const SQLite::Exception& error) {
    fail(error);
  }
}

void Database::open(std::unique_ptr<SQLite::Database> connection,
                    std::span<const char* const> migrations) {
  connection_ = std::move(connection);
  sqlite3_busy_handler(
      connection_->getHandle(),
      [](void* self, int tries) -> int {
        return static_cast<Database*>(self)->wait_for_turn(tries);
      },
      this);
  if (!is_read_only() && is_on_network_file_system(path_)) leave_wal_mode(migrations.size());
  // Tasks' keys are random, so one commit may change the whole of their index.
  connection_->exec("PRAGMA synchronous = FULL; PRAGMA cache_size = -16000");
  if (version() != migrations.size()) migrate(migrations);
}

bool Database::is_out_of_space() const {
  const int number = connection_ ? sqlite3_system_errno(connection_->getHandle()) : 0;
  return (number == ENOSPC || number == EDQUOT) && bytes_under(path_) > 0;
}

bool Database::is_read_only() const {
  return is_copy_ || sqlite3_db_readonly(connection_->getHandle(), "main") == 1;
}

void Database::copy_to(const fs::path& file) try {
  SQLite::Backup(*connect_to_database(file), *connection_).executeStep();
} catch (const SQLite::Exception& error) {
  fail(error);
}

Database::~Database() {
  const NoSuspension closing;  // The last to close the file locks it, to empty its journal.
  statements_.clear();
  connection_.reset();
}

bool Database::wait_for_turn(int earlier_tries) noexcept try {
  if (earlier_tries == 0) wait_.emplace([this] { return describe_holder(); });
  const bool is_beginning =
      writing_ && sqlite3_txn_state(connection_->getHandle(), "main") != SQLITE_TXN_WRITE;
  if (is_beginning) writing_.reset();
  wait_->pause();
  if (is_beginning) writing_.emplace();
  return true;
} catch (...) {
  interruption_ = std::current_exception();
  return false;
}

std::string Database::describe_holder() const {
  std::optional<int> holder = holder_of_lock(path_.native() + "-shm");
  if (!holder) holder = holder_of_lock(path_);
  return fmt::format("the catalog {}, held by {}", path_.native(), describe_process(holder));
}

std::size_t Database::version() { return connection_->execAndGet("PRAGMA user_version").getUInt(); }

void Database::leave_wal_mode(std::size_t known_version) {
  if (::access(path_.c_str(), W_OK) != 0 || !can_write_beside(path_)) return;
  const Descriptor lock = lock_journal_mode(path_);
  if (version() > known_version) return;
  try {
    connection_->exec("PRAGMA journal_mode = DELETE");
  } catch (const SQLite::Exception& error) {
    if (error.getErrorCode() != SQLITE_BUSY) throw;
    throw Error(fmt::format(
        "cannot use the catalog {} over the network yet: it is open on the machine that has the "
        "disk; try again when no flowrun is running there",
        path_.native()));
  }
}

void Database::migrate(std::span<const char* const> migrations) {
  if (version() > migrations.size()) {
    throw Error(
        fmt::format("{} is of version {}, and this flowrun knows {}; upgrade flowrun to open it",
                    path_.native(), version(), migrations.size()));
  }
  const auto apply = [&] {
    for (std::size_t next = version(); next < migrations.size(); ++next) {
      connection_->exec(migrations[next]);
      connection_->exec(fmt::format("PRAGMA user_version = {}", next + 1));
    }
  };
  if (is_read_only()) {
    auto copy =
        std::make_unique<SQLite::Database>("", SQLite::OPEN_READWRITE | SQLite::OPEN_NOMUTEX);
    SQLite::Backup(*copy, *connection_).executeStep();
    connection_ = std::move(copy);
    is_copy_ = true;
    transaction(apply);
    connection_->exec("PRAGMA query_only = ON");
    return;
  }
  const Descriptor lock = lock_journal_mode(path_);
  if (!is_on_network_file_system(path_)) connection_->exec("PRAGMA journal_mode = WAL");
  transaction(apply);
}

void Database::run(const std::string& sql, const std::vector<Cell>& values,
                   const std::function<void(const Row&)>& each) try {
  std::unique_ptr<PreparedStatement>& prepared = statements_[sql];
  if (!prepared) prepared = std::make_unique<PreparedStatement>(*connection_, sql);
  const auto reset = [](SQLite::Statement* used) { used->tryReset(); };
  const std::unique_ptr<SQLite::Statement, decltype(reset)> statement(&prepared->statement);
  for (int position = 0; const Cell& value : values) bind_cell(*statement, ++position, value);
  while (statement->executeStep()) each(Row(*prepared));
} catch (const SQLite::Exception& error) {
  fail(error);
}

void Database::transaction(const std::function<void()>& changes) try {
  const auto end = [](std::optional<NoSuspension>* guard) { guard->reset(); };
  const std::unique_ptr<std::optional<NoSuspension>, decltype(end)> guard(&writing_);
  writing_.emplace();
  SQLite::Transaction transaction(*connection_, SQLite::TransactionBehavior::IMMEDIATE);
  changes();
  transaction.commit();
} catch (const SQLite::Exception& error) {
  fail(error);
}

void Database::snapshot(const std::function<void()>& queries) try {
  const SQLite::Transaction reading(*connection_, SQLite::TransactionBehavior::DEFERRED);
  queries();
} catch (const SQLite::Exception& error) {
  fail(error);
}

void Database::fail(const std::exception& error) {
  if (interruption_) std::rethrow_exception(std::exchange(interruption_, nullptr));
  std::string cause = lacks_space_ ? std::generic_category().message(ENOSPC) : error.what();
  // SQLite has one message for most of what the system can say, a full disk included.
  const auto* failure = dynamic_cast<const SQLite::Exception*>(&error);
  if (connection_ && failure && failure->getErrorCode() == SQLITE_IOERR) {
    if (const int number = sqlite3_system_errno(connection_->getHandle()); number != 0)
      cause += fmt::format(" ({})", std::generic_category().message(number));
  }
  throw Error(fmt::format("cannot use the catalog {}: {}", path_.native(), cause));
}

}  // namespace flowrun
