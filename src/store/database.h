#pragma once

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;

namespace evalbisect {

class DatabaseError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A thin wrapper over SQLite. Everything throws DatabaseError.
class Database {
 public:
  class Statement {
   public:
    // Starts over with new values for the parameters, in order.
    template <class... Values>
    Statement& bind(const Values&... values) {
      reset();
      [[maybe_unused]] int index = 0;
      (bind_one(++index, values), ...);
      return *this;
    }

    bool step();                              // Whether there is another row.
    std::string_view text(int column) const;  // Valid until the next step.
    int64_t integer(int column) const;

   private:
    friend class Database;
    explicit Statement(sqlite3_stmt* handle);
    void reset();
    void bind_one(int index, std::string_view value);
    void bind_one(int index, int64_t value);

    std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> handle_;
  };

  explicit Database(const std::string& path);

  void execute(const std::string& sql);
  Statement prepare(const std::string& sql);

 private:
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

}  // namespace evalbisect
