#include "lib/compare/signatures.h"

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "lib/compare/finding_kinds.h"
#include "lib/compare/series.h"

namespace warpwatch {
namespace {

// Similarity is computed for every pair, so a larger group of kernels is left unmatched.
constexpr std::size_t kMaxSimilarKernels = 256;

// If `text` ends with a balanced pair of brackets, removes and returns the pair and its contents.
std::string_view TakeLastBrackets(std::string_view& text, char open, char close) {
  if (!text.ends_with(close)) return {};
  int depth = 0;
  for (std::size_t i = text.size(); i-- > 0;) {
    if (text[i] == close) ++depth;
    if (text[i] == open) --depth;
    if (depth > 0) continue;
    const std::string_view brackets = text.substr(i);
    text = text.substr(0, i);
    if (text.ends_with(' ')) text.remove_suffix(1);
    return brackets;
  }
  return {};
}

// The parts of a kernel's name. They point into it.
struct Signature {
  // The name is read from its end, since a return type such as enable_if has brackets of its own.
  explicit Signature(std::string_view kernel) : name(kernel) {
    TakeLastBrackets(kernel, '[', ']');
    TakeLastBrackets(kernel, '(', ')');
    template_arguments = TakeLastBrackets(kernel, '<', '>');
    const std::size_t space = kernel.rfind(' ');
    function = space == std::string_view::npos ? kernel : kernel.substr(space + 1);
    arguments = name.substr(kernel.size());
    // Only a template has a return type in its name. A name that cannot be taken apart, such as one
    // that was cut short, matches no other.
    const bool is_well_formed = (space == std::string_view::npos || !template_arguments.empty()) &&
                                function.find_first_of("<>(),") == std::string_view::npos;
    if (!is_well_formed) function = name;
  }

  std::string_view name;
  std::string_view function;
  std::string_view template_arguments;
  // All that follows `function`: the template arguments, the parameters and the file.
  std::string_view arguments;
};

// Unmatched kernels, indexed by side.
using Unmatched = std::array<std::vector<Signature>, 2>;

std::map<std::string_view, Unmatched> GroupBy(std::string_view Signature::* part,
                                              const Unmatched& kernels) {
  std::map<std::string_view, Unmatched> groups;
  for (const int side : kBothSides) {
    for (const Signature& kernel : kernels[side]) groups[kernel.*part][side].push_back(kernel);
  }
  return groups;
}

// The types and values in a kernel's arguments.
struct ArgumentWords {
  explicit ArgumentWords(const Signature& kernel)
      : in_order(Split(kernel.arguments, "<>()[], ")), sorted(in_order) {
    std::ranges::sort(sorted);
  }

  Strings in_order;
  Strings sorted;
};

// The number of words that two kernels share, and then the number that are also in the same place.
using Similarity = std::pair<std::size_t, std::size_t>;

Similarity SimilarityOf(const ArgumentWords& a, const ArgumentWords& b) {
  std::vector<std::string_view> shared;
  std::ranges::set_intersection(a.sorted, b.sorted, std::back_inserter(shared));
  std::size_t in_place = 0;
  for (std::size_t i = 0; i < std::min(a.in_order.size(), b.in_order.size()); ++i) {
    if (a.in_order[i] == b.in_order[i]) ++in_place;
  }
  return {shared.size(), in_place};
}

// The position of the most similar of `others`, or no value if there is a tie.
std::optional<std::size_t> MostSimilar(const ArgumentWords& kernel,
                                       const std::vector<ArgumentWords>& others) {
  std::vector<Similarity> similarities;
  similarities.reserve(others.size());
  for (const ArgumentWords& other : others) similarities.push_back(SimilarityOf(kernel, other));
  const auto best = std::ranges::max_element(similarities);
  if (std::ranges::count(similarities, *best) > 1) return std::nullopt;
  return static_cast<std::size_t>(best - similarities.begin());
}

// Matches all of the kernels, or none.
Renames MatchBySimilarity(const Unmatched& kernels) {
  const auto& [removed, added] = kernels;
  if (removed.size() != added.size() || removed.size() > kMaxSimilarKernels) return {};
  const std::vector<ArgumentWords> old_words(removed.begin(), removed.end());
  const std::vector<ArgumentWords> new_words(added.begin(), added.end());
  Renames renames;
  for (std::size_t i = 0; i < removed.size(); ++i) {
    const std::optional<std::size_t> match = MostSimilar(old_words[i], new_words);
    if (!match || MostSimilar(new_words[*match], old_words) != i) return {};
    renames.emplace(removed[i].name, added[*match].name);
  }
  return renames;
}

// All of the kernels have the same function name.
Renames MatchOneFunction(const Unmatched& kernels) {
  Renames renames;
  Unmatched rest;
  for (const auto& [arguments, alike] : GroupBy(&Signature::template_arguments, kernels)) {
    if (alike[kBaseSide].size() == 1 && alike[kCandidateSide].size() == 1) {
      renames.emplace(alike[kBaseSide][0].name, alike[kCandidateSide][0].name);
      continue;
    }
    for (const int side : kBothSides)
      rest[side].insert(rest[side].end(), alike[side].begin(), alike[side].end());
  }
  renames.merge(MatchBySimilarity(rest));
  return renames;
}

}  // namespace

std::string FunctionName(const std::string& kernel) {
  return std::string(Signature(kernel).function);
}

std::string WithoutFile(const std::string& kernel) {
  std::string_view name = kernel;
  TakeLastBrackets(name, '[', ']');
  return std::string(name);
}

Renames MatchSignatures(const Strings& removed, const Strings& added) {
  Unmatched kernels;
  for (const std::string& name : removed) kernels[kBaseSide].emplace_back(name);
  for (const std::string& name : added) kernels[kCandidateSide].emplace_back(name);
  Renames renames;
  for (const auto& [function, group] : GroupBy(&Signature::function, kernels))
    renames.merge(MatchOneFunction(group));
  return renames;
}

void SetBaseName(const std::string& base_name, v1::KernelComparison& row) {
  row.set_base_name(base_name);
  AddFinding(row, FindingKind::kSignature, "signature {} → {}", base_name, row.name());
}

}  // namespace warpwatch
