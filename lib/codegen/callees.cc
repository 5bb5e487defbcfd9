#include "lib/codegen/callees.h"

#include <re2/re2.h>

#include <bitset>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

namespace warpwatch {
namespace {

// With more functions than this to choose from, some set of them would add up by chance.
constexpr std::size_t kMaxPossibleCallees = 10;

using CalledFunctions = std::vector<const v1::CalledFunction*>;

// The only subset of the functions whose frames add up to `bytes`. Empty if there is none, or if
// there are several.
CalledFunctions OnlySubsetWithStack(const CalledFunctions& functions, std::uint32_t bytes) {
  CalledFunctions found;
  for (unsigned subset = 1; subset < 1U << functions.size(); ++subset) {
    const std::bitset<kMaxPossibleCallees> is_member(subset);
    std::uint64_t sum = 0;
    for (std::size_t i = 0; i < functions.size(); ++i) {
      if (is_member[i]) sum += functions[i]->stack_bytes();
    }
    if (sum != bytes) continue;
    if (!found.empty()) return {};
    for (std::size_t i = 0; i < functions.size(); ++i) {
      if (is_member[i]) found.push_back(functions[i]);
    }
  }
  return found;
}

}  // namespace

std::string WithoutCloneSuffix(std::string mangled_name) {
  static const LazyRE2 kSuffix = {R"(\$\d+$)"};
  if (mangled_name.find('$') != std::string::npos) RE2::Replace(&mangled_name, *kSuffix, "");
  return mangled_name;
}

void AddCallee(const v1::CalledFunction& function, v1::CompiledKernel& kernel) {
  *kernel.add_callees() = function;
  v1::Resources& total = *kernel.mutable_resources();
  if (!total.has_spill_store_bytes()) return;
  total.set_spill_store_bytes(total.spill_store_bytes() + function.spill_store_bytes());
  total.set_spill_load_bytes(total.spill_load_bytes() + function.spill_load_bytes());
}

void RemoveCallees(v1::CompiledKernel& kernel) {
  v1::Resources& total = *kernel.mutable_resources();
  for (const v1::CalledFunction& function : std::exchange(*kernel.mutable_callees(), {})) {
    if (!total.has_spill_store_bytes()) return;
    total.set_spill_store_bytes(total.spill_store_bytes() - function.spill_store_bytes());
    total.set_spill_load_bytes(total.spill_load_bytes() - function.spill_load_bytes());
  }
}

bool CalleeFinder::SmallerFrame::operator()(const v1::CalledFunction& a,
                                            const v1::CalledFunction& b) const {
  const auto key = [](const v1::CalledFunction& function) {
    return std::tuple(function.stack_bytes(), std::string_view(function.mangled_name()),
                      function.spill_store_bytes(), function.spill_load_bytes());
  };
  return key(a) < key(b);
}

void CalleeFinder::AddFunction(const v1::CalledFunction& function) {
  if (function.stack_bytes() > 0) functions_.insert(function);
}

void CalleeFinder::AddCalleesTo(v1::CompiledKernel& kernel,
                                std::uint32_t callee_stack_bytes) const {
  CalledFunctions possible;
  for (const v1::CalledFunction& function : functions_) {
    if (function.stack_bytes() > callee_stack_bytes || possible.size() > kMaxPossibleCallees) break;
    possible.push_back(&function);
  }
  CalledFunctions callees;
  if (possible.size() <= kMaxPossibleCallees)
    callees = OnlySubsetWithStack(possible, callee_stack_bytes);
  for (const v1::CalledFunction* callee : callees) AddCallee(*callee, kernel);
  if (callees.empty()) kernel.add_callees()->set_stack_bytes(callee_stack_bytes);
}

}  // namespace warpwatch
