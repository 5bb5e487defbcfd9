// A pool of PostgreSQL connections, and the types for queries and their results. This is the only
// unit that uses libpqxx.
#pragma once

#include <absl/time/time.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lib/text/text.h"

namespace warpwatch {

// A query parameter in PostgreSQL's text format. It is sent separately, and never pasted into SQL.
struct Parameter {
  Parameter(std::nullopt_t) {}
  Parameter(std::string value) : text(std::move(value)) {}
  Parameter(const char* value) : text(value) {}
  Parameter(std::optional<std::string> value) : text(std::move(value)) {}
  Parameter(std::int64_t value) : text(std::to_string(value)) {}
  Parameter(double value) : text(fmt::format("{}", value)) {}
  Parameter(bool value) : text(value ? "true" : "false") {}
  Parameter(std::uint32_t value) : text(std::to_string(value)) {}
  // A timestamptz, which may be infinite.
  Parameter(absl::Time value);
  // A text[].
  Parameter(const Strings& values);
  // An interval.
  Parameter(absl::Duration value);
  // A bytea.
  static Parameter Bytes(std::string_view bytes);

  // No value means NULL.
  std::optional<std::string> text;
};

// One row of a query's result. Columns are read by name, so every selected expression needs an
// alias. Read rows only inside Database::Transact: an unknown name throws an exception, which
// Transact turns into an INTERNAL status.
class Row {
 public:
  // All rows of a result share one list of column names, which has no duplicates.
  Row(std::shared_ptr<const Strings> names, std::vector<std::optional<std::string>> fields)
      : names_(std::move(names)), fields_(std::move(fields)) {}

  bool IsNull(std::string_view column) const { return !Field(column); }

  // A null value reads as empty text, 0, NaN or false.
  std::string Text(std::string_view column) const { return Field(column).value_or(""); }
  std::int64_t Integer(std::string_view column) const;
  double Real(std::string_view column) const;
  bool Boolean(std::string_view column) const { return Text(column) == "t"; }
  std::string Bytes(std::string_view column) const;
  // For a column selected as extract(epoch FROM …).
  absl::Time Time(std::string_view column) const { return absl::FromUnixSeconds(Integer(column)); }
  // For a column selected as array_to_string(…, E'\n').
  Strings Lines(std::string_view column) const { return Split(Text(column), "\n"); }

  // For an array of numbers. A null element reads as NaN.
  std::vector<double> Reals(std::string_view column) const;

  // For a bytea column that holds a serialized Protobuf message.
  template <class Message>
  absl::Status Parse(std::string_view column, Message& message) const {
    if (message.ParseFromString(Bytes(column))) return absl::OkStatus();
    return Failure("a stored {} is damaged", message.GetTypeName());
  }

 private:
  const std::optional<std::string>& Field(std::string_view column) const;

  std::shared_ptr<const Strings> names_;
  std::vector<std::optional<std::string>> fields_;
};

using Rows = std::vector<Row>;

// The values of one column, in the order of the rows.
std::vector<std::int64_t> IntegerColumn(const Rows& rows, std::string_view column);
Strings TextColumn(const Rows& rows, std::string_view column);

// Formats numbers for a parameter that the query casts to a numeric array, as in $1::bigint[].
template <class Range>
Strings Texts(const Range& numbers) {
  Strings texts;
  for (const auto number : numbers) texts.push_back(fmt::to_string(number));
  return texts;
}

// An open transaction. Its methods throw on failure, and Database::Transact returns the failure as
// a status.
class Transaction {
 public:
  virtual ~Transaction() = default;

  // Runs one statement. It is an error for two columns of the result to have the same name.
  virtual Rows Query(const std::string& sql, const std::vector<Parameter>& parameters = {}) = 0;
  // Runs a statement that must return exactly one row.
  Row QueryRow(const std::string& sql, const std::vector<Parameter>& parameters = {});
  // Runs a statement, and returns whether it gave any row.
  bool HasRows(const std::string& sql, const std::vector<Parameter>& parameters = {}) {
    return !Query(sql, parameters).empty();
  }
  // Runs several statements that have no parameters.
  virtual void Script(const std::string& sql) = 0;
};

// Thread-safe. Connections are opened on demand.
class Database {
 public:
  // `address` is a libpq connection string or URL.
  Database(std::string address, int max_connections);
  ~Database();

  // Runs `work` in a transaction, and commits if `work` succeeds. After a deadlock or a lost
  // connection `work` is run again, so it must reset its outputs each time. Returns UNAVAILABLE
  // while PostgreSQL cannot be reached.
  absl::Status Transact(const std::function<absl::Status(Transaction&)>& work);

  // Like Transact, for work that returns a value.
  template <class Value>
  absl::StatusOr<Value> With(const std::function<absl::StatusOr<Value>(Transaction&)>& work) {
    absl::StatusOr<Value> value;
    RETURN_IF_ERROR(Transact([&](Transaction& transaction) {
      value = work(transaction);
      return value.status();
    }));
    return value;
  }

  // Reads the database's clock, which all servers use so that they agree on the time.
  absl::StatusOr<absl::Time> Now();

  // Runs one statement in a transaction of its own, and discards any rows. Use With to read rows.
  absl::Status Query(const std::string& sql, const std::vector<Parameter>& parameters = {});

  // Waits up to `limit` for a NOTIFY on the channel "warpwatch" from any server, and returns
  // whether one arrived. Only one thread may call this.
  bool AwaitNotification(absl::Duration limit);

 private:
  struct Pool;
  std::unique_ptr<Pool> pool_;
};

}  // namespace warpwatch
