#include "lib/report/kernel_labels.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "lib/codegen/kernel_name.h"
#include "lib/report/table.h"

namespace warpwatch {
namespace {

constexpr char kLeftOut[] = "…";

// "head<a, b>tail". A text without template arguments is all head.
struct TemplateId {
  explicit TemplateId(const std::string& text) : head(text) {
    const std::size_t open = text.find('<');
    Strings found;
    int depth = 0;
    for (std::size_t i = open, start = open + 1; i < text.size(); ++i) {
      if (text[i] == '<' || text[i] == '(') ++depth;
      if (text[i] == '>' || text[i] == ')') --depth;
      if (depth > 1 || (depth == 1 && text[i] != ',')) continue;
      found.emplace_back(Trim(std::string_view(text).substr(start, i - start)));
      start = i + 1;
      if (depth == 1) continue;
      head = text.substr(0, open);
      arguments = std::move(found);
      tail = text.substr(i + 1);
      return;
    }
  }

  std::string head;
  Strings arguments;
  std::string tail;
};

// Returns the texts, in order, without the template arguments in which they all agree.
Strings Abbreviate(const Strings& texts) {  // NOLINT(misc-no-recursion)
  const std::vector<TemplateId> ids(texts.begin(), texts.end());
  std::map<std::tuple<std::string, std::string, std::size_t>, std::vector<std::size_t>> by_shape;
  std::map<std::string, std::set<std::size_t>> lengths;
  for (std::size_t i = 0; i < ids.size(); ++i) {
    by_shape[{ids[i].head, ids[i].tail, ids[i].arguments.size()}].push_back(i);
    lengths[ids[i].head].insert(ids[i].arguments.size());
  }
  Strings shortened = texts;
  for (const auto& [shape, members] : by_shape) {
    const auto& [head, tail, length] = shape;
    // Lists of different lengths have no positions in common.
    if (length == 0 || lengths[head].size() > 1) continue;
    std::vector<Strings> lists(members.size());
    for (std::size_t position = 0; position < length; ++position) {
      Strings column;
      for (const std::size_t i : members) column.push_back(ids[i].arguments[position]);
      const bool agrees = std::ranges::count(column, column[0]) == std::ssize(column);
      column = agrees ? Strings(column.size(), kLeftOut) : Abbreviate(column);
      for (std::size_t k = 0; k < members.size(); ++k) {
        if (!agrees || lists[k].empty() || lists[k].back() != kLeftOut)
          lists[k].push_back(column[k]);
      }
    }
    for (std::size_t k = 0; k < members.size(); ++k)
      shortened[members[k]] = fmt::format("{}<{}>{}", head, fmt::join(lists[k], ", "), tail);
  }
  return shortened;
}

}  // namespace

std::string TemplateName(const std::string& kernel) {
  const std::string name = ShortName(kernel);
  return name.substr(0, name.find('<'));
}

void KernelLabels::Add(const std::string& name) {
  templates_[TemplateName(name)][ShortName(name)].insert(name);
  abbreviations_.clear();
}

std::string KernelLabels::Of(const std::string& name, std::size_t max_width) const {
  std::string whole = ShortName(name);
  const auto family = templates_.find(TemplateName(name));
  if (family == templates_.end() || !family->second.contains(whole)) return Elide(whole, max_width);
  if (family->second.at(whole).size() > 1) return name;
  if (Width(whole) <= max_width) return whole;
  if (!abbreviations_.contains(whole)) {
    Strings instances;
    for (const auto& [instance, overloads] : family->second) instances.push_back(instance);
    const Strings shortened = Abbreviate(instances);
    for (std::size_t i = 0; i < instances.size(); ++i) abbreviations_[instances[i]] = shortened[i];
  }
  return abbreviations_.at(whole);
}

}  // namespace warpwatch
