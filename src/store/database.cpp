#include "store/database.h"

#include <sqlite3.h>

namespace evalbisect {

Database::Statement::Statement(sqlite3_stmt* handle) : handle_(handle, sqlite3_finalize) {}

void Database::Statement::reset() { sqlite3_reset(handle_.get()); }

void Database::Statement::bind_one(int index, std::string_view value) {
  sqlite3_bind_text64(handle_.get(), index, value.empty() ? "" : value.data(), value.size(), SQLITE_TRANSIENT,
                      SQLITE_UTF8);
}

void Database::Statement::bind_one(int index, int64_t value) {
  sqlite3_bind_int64(handle_.get(), index, value);
}

bool Database::Statement::step() {
  const int status = sqlite3_step(handle_.get());
  if (status != SQLITE_ROW && status != SQLITE_DONE) throw DatabaseError(sqlite3_errstr(status));
  return status == SQLITE_ROW;
}

std::string_view Database::Statement::text(int column) const {
  const auto* data = reinterpret_cast<const char*>(sqlite3_column_text(handle_.get(), column));
  return {data, static_cast<size_t>(sqlite3_column_bytes(handle_.get(), column))};
}

int64_t Database::Statement::integer(int column) const { return sqlite3_column_int64(handle_.get(), column); }

Database::Database(const std::string& path) : handle_(nullptr, sqlite3_close_v2) {
  sqlite3* handle = nullptr;
  const int status = sqlite3_open(path.c_str(), &handle);
  handle_.reset(handle);
  if (status != SQLITE_OK) throw DatabaseError(sqlite3_errstr(status));
  sqlite3_busy_timeout(handle, 30'000);
}

void Database::execute(const std::string& sql) {
  if (sqlite3_exec(handle_.get(), sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) {
    throw DatabaseError(sqlite3_errmsg(handle_.get()));
  }
}

Database::Statement Database::prepare(const std::string& sql) {
  sqlite3_stmt* statement = nullptr;
  if (sqlite3_prepare_v2(handle_.get(), sql.c_str(), -1, &statement, nullptr) != SQLITE_OK) {
    throw DatabaseError(sqlite3_errmsg(handle_.get()));
  }
  return Statement(statement);
}

}  // namespace evalbisect
