#include "server/store/database.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>
#include <absl/time/clock.h>

#include <absl/strings/str_split.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <postgresql/libpq-fe.h>
#include <algorithm>
#include <charconv>
#include <cmath>
#include <condition_variable>
#include <mutex>
#include <pqxx/pqxx>
#include <stdexcept>

#include "lib/status/exceptions.h"

namespace warpwatch {
namespace {

using Session = std::unique_ptr<pqxx::connection>;

// A query's result does not have the shape that the calling code expects. A retry cannot help.
class ResultShapeError : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

std::shared_ptr<const Strings> ColumnNames(const pqxx::result& result) {
  const auto names = std::make_shared<Strings>();
  for (pqxx::row::size_type column = 0; column < result.columns(); ++column) {
    const std::string name = result.column_name(column);
    if (std::ranges::count(*names, name) > 0)
      throw ResultShapeError(fmt::format("the result has two columns named \"{}\"", name));
    names->push_back(name);
  }
  return names;
}

class OpenTransaction : public Transaction {
 public:
  explicit OpenTransaction(pqxx::connection& connection) : work_(connection) {}

  Rows Query(const std::string& sql, const std::vector<Parameter>& parameters) override {
    const pqxx::result result = Execute(sql, parameters);
    const std::shared_ptr<const Strings> names = ColumnNames(result);
    Rows rows;
    for (const auto& row : result) {
      std::vector<std::optional<std::string>> fields;
      fields.reserve(names->size());
      for (const auto& field : row) {
        fields.emplace_back();
        if (!field.is_null()) fields.back().emplace(field.c_str(), field.size());
      }
      rows.emplace_back(names, std::move(fields));
    }
    return rows;
  }

  void Script(const std::string& sql) override { work_.exec(sql); }
  void Commit() { work_.commit(); }

 private:
  pqxx::result Execute(const std::string& sql, const std::vector<Parameter>& parameters) {
#if PQXX_VERSION_MAJOR >= 7
    pqxx::params values;
    for (const Parameter& parameter : parameters) values.append(parameter.text);
#else
    std::vector<const char*> texts;
    texts.reserve(parameters.size());
    for (const Parameter& parameter : parameters)
      texts.push_back(parameter.text ? parameter.text->c_str() : nullptr);
    const auto values = pqxx::prepare::make_dynamic_params(texts);
#endif
#if PQXX_VERSION_MAJOR * 100 + PQXX_VERSION_MINOR >= 710
    return work_.exec(sql, values);
#else
    return work_.exec_params(sql, values);
#endif
  }

  pqxx::work work_;
};

Session Connect(const std::string& address) {
  auto session = std::make_unique<pqxx::connection>(address);
  const auto set_tcp_option = [&](int option, int value) {
    setsockopt(session->sock(), IPPROTO_TCP, option, &value, sizeof value);
  };
  // Detect within 30 seconds that the network is dropping every packet.
  set_tcp_option(TCP_KEEPIDLE, 10);
  set_tcp_option(TCP_KEEPINTVL, 5);
  set_tcp_option(TCP_USER_TIMEOUT, 30'000);
  pqxx::nontransaction(*session).exec(
      "SET client_encoding = 'UTF8'; SET bytea_output = 'hex'; SET client_min_messages = 'error';"
      "SET jit = off; SET random_page_cost = 1.1;"
      // A server that is frozen or disconnected must not hold its locks for long.
      "SET idle_in_transaction_session_timeout = '1min'");
  return session;
}

// Classifies an exception by the first two characters of its SQLSTATE. UNAVAILABLE means that a
// retry may succeed.
absl::Status StatusOfException(const std::exception& error) {
  if (dynamic_cast<const ResultShapeError*>(&error) != nullptr)
    return Failure("a database query has a bug: {}", error.what());
  if (dynamic_cast<const pqxx::failure*>(&error) == nullptr) return StatusOfUnexpected(error);
  constexpr std::string_view kDataException = "22";
  constexpr std::string_view kTransientClasses[] = {
      "",    // No reply from PostgreSQL.
      "08",  // Connection exception.
      "25",  // Invalid transaction state, such as a write to a standby.
      "40",  // Transaction rollback, such as after a deadlock.
      "53",  // Insufficient resources.
      "57",  // Operator intervention, such as a shutdown.
      "58",  // System error, such as an I/O error.
  };
  const auto* sql_error = dynamic_cast<const pqxx::sql_error*>(&error);
  const std::string sql_class = sql_error != nullptr ? sql_error->sqlstate().substr(0, 2) : "";
  if (sql_class == kDataException)
    return BadInput("a value cannot be stored: {}", FirstLines(error.what(), 1));
  if (std::ranges::count(kTransientClasses, sql_class) > 0)
    return Error(absl::StatusCode::kUnavailable, "PostgreSQL: {}", FirstLines(error.what(), 1));
  return Failure("PostgreSQL: {}", FirstLines(error.what(), 2));
}

std::string TimestampText(absl::Time time) {
  if (time == absl::InfiniteFuture()) return "infinity";
  if (time == absl::InfinitePast()) return "-infinity";
  return absl::FormatTime(time, absl::UTCTimeZone());
}

}  // namespace

Parameter::Parameter(const Strings& values) {
  Strings quoted;
  for (const std::string& value : values)
    quoted.push_back('"' + absl::StrReplaceAll(value, {{"\\", "\\\\"}, {"\"", "\\\""}}) + '"');
  text = fmt::format("{{{}}}", fmt::join(quoted, ","));
}

Parameter::Parameter(absl::Duration value)
    : text(fmt::format("{} milliseconds", absl::ToInt64Milliseconds(value))) {}

Parameter::Parameter(absl::Time value) : text(TimestampText(value)) {}

Parameter Parameter::Bytes(std::string_view bytes) {
  return "\\x" + absl::BytesToHexString({bytes.data(), bytes.size()});
}

const std::optional<std::string>& Row::Field(std::string_view column) const {
  const auto name = std::ranges::find(*names_, column);
  if (name == names_->end()) {
    throw ResultShapeError(fmt::format("the result has no column \"{}\" (it has: {})", column,
                                       fmt::join(*names_, ", ")));
  }
  return fields_[name - names_->begin()];
}

std::int64_t Row::Integer(std::string_view column) const {
  const std::optional<std::string>& field = Field(column);
  return field ? std::strtoll(field->c_str(), nullptr, 10) : 0;
}

double Row::Real(std::string_view column) const {
  const std::optional<std::string>& field = Field(column);
  return field ? std::strtod(field->c_str(), nullptr) : NAN;
}

std::vector<double> Row::Reals(std::string_view column) const {
  std::vector<double> values;
  const std::optional<std::string>& field = Field(column);
  if (!field || *field == "{}") return values;
  // The text is like "{1.5,NULL}". from_chars leaves the value alone if it finds no number.
  for (const absl::string_view element : absl::StrSplit(absl::string_view(*field).substr(1), ','))
    std::from_chars(element.begin(), element.end(), values.emplace_back(NAN));
  return values;
}

std::string Row::Bytes(std::string_view column) const {
  const std::optional<std::string>& field = Field(column);
  if (!field) return "";
  std::size_t size = 0;
  const std::unique_ptr<unsigned char, decltype(&PQfreemem)> bytes(
      PQunescapeBytea(reinterpret_cast<const unsigned char*>(field->c_str()), &size), PQfreemem);
  return {reinterpret_cast<const char*>(bytes.get()), size};
}

std::vector<std::int64_t> IntegerColumn(const Rows& rows, std::string_view column) {
  std::vector<std::int64_t> values;
  for (const Row& row : rows) values.push_back(row.Integer(column));
  return values;
}

Strings TextColumn(const Rows& rows, std::string_view column) {
  Strings values;
  for (const Row& row : rows) values.push_back(row.Text(column));
  return values;
}

Row Transaction::QueryRow(const std::string& sql, const std::vector<Parameter>& parameters) {
  Rows rows = Query(sql, parameters);
  if (rows.size() != 1)
    throw ResultShapeError(fmt::format("the result has {} rows instead of one", rows.size()));
  return std::move(rows.front());
}

struct Database::Pool {
  std::string address;
  // How many more transactions may start before one has to wait.
  int available;
  std::mutex mutex;
  std::condition_variable freed;
  std::vector<Session> idle;
  Session listener;
};

Database::Database(std::string address, int max_connections)
    : pool_(new Pool{std::move(address), max_connections}) {}

Database::~Database() = default;

absl::Status Database::Transact(const std::function<absl::Status(Transaction&)>& work) {
  constexpr int kMaxAttempts = 3;
  {
    std::unique_lock lock(pool_->mutex);
    pool_->freed.wait(lock, [&] { return pool_->available > 0; });
    --pool_->available;
  }
  const absl::Cleanup release = [&] {
    const std::lock_guard lock(pool_->mutex);
    ++pool_->available;
    pool_->freed.notify_one();
  };
  absl::Status failure;
  for (int attempt = 0; attempt < kMaxAttempts; ++attempt) {
    Session session;
    if (const std::lock_guard lock(pool_->mutex); !pool_->idle.empty()) {
      session = std::move(pool_->idle.back());
      pool_->idle.pop_back();
    }
    bool committing = false;
    try {
      if (!session) session = Connect(pool_->address);
      const absl::Status status = [&] {
        OpenTransaction transaction(*session);
        RETURN_IF_ERROR(work(transaction));
        committing = true;
        transaction.Commit();
        return absl::OkStatus();
      }();
      const std::lock_guard lock(pool_->mutex);
      pool_->idle.push_back(std::move(session));
      return status;
    } catch (const std::exception& error) {
      failure = StatusOfException(error);
      if (!absl::IsUnavailable(failure)) break;
      // An interrupted commit may have succeeded, so the work must not be repeated.
      if (committing) break;
      // The idle connections have probably been lost as well.
      const std::lock_guard lock(pool_->mutex);
      pool_->idle.clear();
    }
  }
  return failure;
}

absl::Status Database::Query(const std::string& sql, const std::vector<Parameter>& parameters) {
  return Transact([&](Transaction& transaction) {
    transaction.Query(sql, parameters);
    return absl::OkStatus();
  });
}

absl::StatusOr<absl::Time> Database::Now() {
  return With<absl::Time>([](Transaction& transaction) {
    return transaction.QueryRow("SELECT extract(epoch FROM farm_now()) AS now").Time("now");
  });
}

bool Database::AwaitNotification(absl::Duration limit) {
  try {
    if (!pool_->listener) {
      pool_->listener = Connect(pool_->address);
      pqxx::nontransaction(*pool_->listener).exec("LISTEN warpwatch");
      return true;  // A notification may have been missed while nothing was listening.
    }
    const timeval wait = absl::ToTimeval(limit);
    return pool_->listener->await_notification(wait.tv_sec, wait.tv_usec) > 0;
  } catch (const std::exception&) {
    pool_->listener.reset();
    absl::SleepFor(limit);
    return false;
  }
}

}  // namespace warpwatch
