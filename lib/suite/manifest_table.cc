#include "lib/suite/manifest_table.h"

#include <absl/strings/str_replace.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include <algorithm>

#include "lib/blobs/tree.h"

namespace warpwatch {
namespace {

std::optional<std::string> AsText(const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* integer = node.as_integer()) return fmt::to_string(integer->get());
  if (const auto* real = node.as_floating_point()) return fmt::to_string(real->get());
  if (const auto* truth = node.as_boolean()) return fmt::to_string(truth->get());
  return std::nullopt;
}

// toml++ limits the nesting of arrays and inline tables, but not the parts of a dotted key. It
// walks the tables recursively, so a key with many thousands of parts would overflow the stack.
absl::Status RefuseDeepKeys(std::string_view text, const std::string& path) {
  constexpr int kMaxKeyParts = 32;
  // A dot, and then a bare, quoted or literal key.
  constexpr char kKeyPart[] = R"re(\.[ \t]*(?:[\w-]+|"(?:[^"\\\n]|\\.)*"|'[^'\n]*')[ \t]*)re";
  static const RE2 kDeepKey(fmt::format("((?:{}){{{}}})", kKeyPart, kMaxKeyParts), RE2::Latin1);
  re2::StringPiece key;
  if (!RE2::PartialMatch({text.data(), text.size()}, kDeepKey, &key)) return absl::OkStatus();
  const auto line = 1 + std::count(text.data(), key.data(), '\n');
  return BadInput("{}:{}: a key may have at most {} dotted parts", path, line, kMaxKeyParts);
}

}  // namespace

absl::StatusOr<toml::table> ParseToml(std::string_view text, const std::string& path) {
  // In text that was copied from a web page, no-break spaces would silently join a command's words.
  const std::string plain = absl::StrReplaceAll(std::string(text), {{"\u00A0", " "}});
  RETURN_IF_ERROR(RefuseDeepKeys(plain, path));
  try {
    return toml::parse(std::string_view(plain), path);
  } catch (const toml::parse_error& error) {
    return BadInput("{}:{}: {}", path, error.source().begin.line, error.description());
  }
}

void ManifestTable::Fail(const std::string& key, const std::string& message) const {
  const toml::source_region& where = Has(key) ? table_.get(key)->source() : table_.source();
  status_.Update(BadInput("{}:{}: {}", where.path ? *where.path : "", where.begin.line, message));
}

void ManifestTable::AllowKeys(const Strings& keys) const {
  for (const std::string& key : Keys()) {
    if (std::ranges::count(keys, key) > 0) continue;
    Fail(key, fmt::format("unknown key \"{}\"; did you mean \"{}\"? The keys here are {}", key,
                          Nearest(key, keys), fmt::join(keys, ", ")));
  }
}

Strings ManifestTable::Keys() const {
  Strings keys;
  for (const auto& entry : table_) keys.emplace_back(entry.first.str());
  return keys;
}

std::optional<std::string> ManifestTable::Text(const std::string& key) const {
  const auto text = table_[key].value_exact<std::string>();
  if (Has(key) && !text) Fail(key, key + " must be a string, in quotes");
  return text;
}

std::optional<int> ManifestTable::Integer(const std::string& key) const {
  const auto integer = table_[key].is_integer() ? table_[key].value<int>() : std::nullopt;
  if (Has(key) && !integer) Fail(key, key + " must be a whole number");
  return integer;
}

std::optional<bool> ManifestTable::Boolean(const std::string& key) const {
  const auto truth = table_[key].value_exact<bool>();
  if (Has(key) && !truth) Fail(key, key + " must be true or false, without quotes");
  return truth;
}

std::optional<double> ManifestTable::Amount(const std::string& key) const {
  const auto number = table_[key].value<double>();
  if (Has(key) && !(number >= 0.0))
    Fail(key, key + " must be a number such as 1e-9, without quotes");
  return number;
}

std::string ManifestTable::Path(const std::string& key) const {
  return Text(key) ? Paths(key).front() : "";
}

Strings ManifestTable::Paths(const std::string& key) const {
  Strings paths = List(key);
  for (std::string& path : paths) {
    path = fs::path(path).lexically_normal();
    if (path.ends_with('/')) path.pop_back();
    if (!IsTreePath(path))
      Fail(key, fmt::format("\"{}\" is not a path inside the suite's folder", path));
  }
  return paths;
}

std::map<std::string, std::string> ManifestTable::Variables(const std::string& key) const {
  const ManifestTable table = Table(key);
  std::map<std::string, std::string> variables;
  for (const std::string& name : table.Keys()) {
    const Strings value = table.List(name);
    if (value.size() != 1) table.Fail(name, name + " must have one value");
    variables[name] = value.empty() ? "" : value[0];
  }
  return variables;
}

std::vector<ManifestTable> ManifestTable::OneOrMoreTables(const std::string& key) const {
  static const toml::table kEmpty;
  if (table_[key].value_exact<bool>() == true) return {{kEmpty, status_}};
  if (!Has(key) || table_[key].is_boolean()) return {};
  return table_[key].is_array_of_tables() ? Tables(key) : std::vector{Table(key)};
}

std::optional<double> ManifestTable::Seconds(const std::string& key) const {
  if (!Has(key)) return std::nullopt;
  const auto seconds = ParseSeconds(AsText(*table_.get(key)).value_or(""));
  if (seconds.ok()) return *seconds;
  Fail(key, fmt::format("{}: {}", key, Message(seconds.status())));
  return std::nullopt;
}

Strings ManifestTable::List(const std::string& key) const {
  Strings list;
  const auto add = [&](const toml::node& node) {
    if (const auto text = AsText(node)) {
      list.push_back(*text);
    } else {
      Fail(key, key + " must hold strings or numbers");
    }
  };
  if (const toml::array* array = table_[key].as_array()) {
    std::for_each(array->begin(), array->end(), add);
  } else if (Has(key)) {
    add(*table_.get(key));
  }
  return list;
}

ManifestTable ManifestTable::Table(const std::string& key) const {
  static const toml::table kEmpty;
  const toml::table* table = table_[key].as_table();
  if (Has(key) && table == nullptr) Fail(key, fmt::format("write {0} as {0}.KEY = VALUE", key));
  return {table != nullptr ? *table : kEmpty, status_};
}

std::vector<ManifestTable> ManifestTable::Tables(const std::string& key) const {
  std::vector<ManifestTable> tables;
  if (table_[key].is_array_of_tables()) {
    for (const toml::node& node : *table_[key].as_array()) {
      tables.emplace_back(*node.as_table(), status_);
    }
  } else if (Has(key)) {
    Fail(key, fmt::format("start each {0} with [[{0}]], in double brackets", key));
  }
  return tables;
}

}  // namespace warpwatch
