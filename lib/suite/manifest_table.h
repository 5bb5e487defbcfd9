// Typed access to a TOML table, with errors that say where the mistake is.
#pragma once

#include <toml++/toml.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "lib/text/text.h"

namespace warpwatch {

// Parses the text of the file at `path`. An error starts with the path and the line.
absl::StatusOr<toml::table> ParseToml(std::string_view text, const std::string& path);

// A getter that finds a mistake returns an empty value. The first mistake is recorded in the status
// that all tables of a file share.
class ManifestTable {
 public:
  ManifestTable(const toml::table& table, absl::Status& status) : table_(table), status_(status) {}

  // Reports any key that is not in `keys`, and suggests the closest valid key.
  void AllowKeys(const Strings& keys) const;
  Strings Keys() const;
  bool Has(const std::string& key) const { return table_.contains(key); }
  bool IsFalse(const std::string& key) const { return table_[key].value_exact<bool>() == false; }

  std::optional<std::string> Text(const std::string& key) const;
  std::optional<int> Integer(const std::string& key) const;
  std::optional<bool> Boolean(const std::string& key) const;
  // A number that is not negative.
  std::optional<double> Amount(const std::string& key) const;
  // A normalized path inside the suite's folder; empty if the key is absent.
  std::string Path(const std::string& key) const;
  Strings Paths(const std::string& key) const;
  // A table of single values, as text.
  std::map<std::string, std::string> Variables(const std::string& key) const;
  // Accepts a table, an array of tables, or `true`, which stands for one empty table.
  std::vector<ManifestTable> OneOrMoreTables(const std::string& key) const;
  // A duration that is written as a string such as "5m".
  std::optional<double> Seconds(const std::string& key) const;
  // An array of strings, numbers or booleans, or a single such value, converted to text.
  Strings List(const std::string& key) const;
  // An empty table if the key is absent.
  ManifestTable Table(const std::string& key) const;
  // The [[key]] sections.
  std::vector<ManifestTable> Tables(const std::string& key) const;

  // Reports a mistake at the key's line, or the table's if it has no such key.
  void Fail(const std::string& key, const std::string& message) const;

 private:
  const toml::table& table_;
  absl::Status& status_;
};

}  // namespace warpwatch
