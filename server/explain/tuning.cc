#include "server/explain/tuning.h"

#include <fmt/ranges.h>

#include "lib/codegen/kernel_name.h"
#include "lib/compare/verdict.h"
#include "lib/patch/setting.h"
#include "lib/report/tuning.h"
#include "server/explain/correctness.h"
#include "server/explain/tuning_choice.h"
#include "server/explain/tuning_search.h"

namespace warpwatch {
namespace {

// A setting that is in the patch so far.
struct Pin {
  // The position of the lab in which it saves the most.
  std::size_t lab = 0;
  Winner winner;
  // It has its place and its comment.
  v1::KernelSetting setting;

  std::string Definition() const { return setting.place() + " " + IdentifierOf(setting.kernel()); }
  bool WasChosenFor(const std::string& kernel) const {
    return std::ranges::count(winner.instances, kernel, &v1::KernelComparison::name) > 0;
  }
};

// Empty if the whole runs uphold the setting for the kernels that it was chosen for.
std::string WhyNoGain(const v1::Comparison& whole, const KernelRows& instances) {
  double saved = 0;
  bool any_faster = false;
  for (const v1::KernelComparison* instance : instances) {
    const v1::KernelComparison* row = FindRow(whole, instance->name());
    if (row == nullptr) continue;
    saved += row->base_seconds() - row->candidate_seconds();
    any_faster |= row->verdict() == v1::VERDICT_FASTER;
  }
  return any_faster && saved > 0 ? "" : "whole runs did not show it to be faster";
}

// Empty unless the benchmark as a whole is the worse for the patch, or could not be run.
std::string WhyBenchmarkObjects(const v1::Comparison& whole) {
  if (!Works(whole.candidate())) return "it could not be confirmed: " + whole.candidate().reason();
  if (!Works(whole.base())) return "the unpatched program failed: " + whole.base().reason();
  const bool metric_is_worse = std::ranges::any_of(whole.kernels(), [](const auto& row) {
    return row.has_metric() && row.verdict() == v1::VERDICT_SLOWER;
  });
  if (!metric_is_worse && whole.gpu_time().verdict() != v1::VERDICT_SLOWER) return "";
  return fmt::format("the patch made {} slower", whole.benchmark());
}

// Each method that returns a bool returns false while it waits for results.
class Tuner {
 public:
  Tuner(std::deque<Lab>& labs, v1::Tuning& tuning)
      : labs_(labs), code_(labs.begin(), labs.end()), tuning_(tuning), runs_(labs.size()) {}

  bool Run() {
    if (!Search() || !PlacePins()) return false;
    // Dropping a setting changes the patch, which is then confirmed again.
    for (std::size_t before = pins_.size() + 1; !pins_.empty() && pins_.size() < before;) {
      before = pins_.size();
      if (!RunWhole()) return false;
      DropUnconfirmed();
    }
    if (!pins_.empty()) ReportPatch();
    return true;
  }

 private:
  bool Search() {
    bool complete = true;
    for (std::size_t i = 0; i < labs_.size(); ++i) {
      const v1::Inquiry& inquiry = labs_[i].inquiry();
      v1::TunedBenchmark& report = *tuning_.add_benchmarks();
      report.set_benchmark(inquiry.comparison().benchmark());
      report.set_gpu(inquiry.comparison().gpu());
      report.set_arch(inquiry.comparison().arch());
      report.set_toolkit(inquiry.base().spec().toolkit());
      report.set_error(WhyNotTunable(inquiry));
      if (!report.error().empty()) continue;
      const auto winners = SearchSettings(labs_[i], code_[i], report);
      complete &= winners.has_value();
      for (const Winner& winner : winners.value_or(std::vector<Winner>()))
        pins_.push_back({i, winner});
    }
    return complete;
  }

  void Drop(const Pin& pin, const std::string& reason) {
    for (v1::TunedKernel& kernel :
         *tuning_.mutable_benchmarks(static_cast<int>(pin.lab))->mutable_kernels()) {
      if (pin.WasChosenFor(kernel.name())) kernel.add_notes(reason);
    }
  }

  // Each benchmark's own build shows which of its settings can be written into the source. Where
  // benchmarks share a definition, the setting that saves the most is taken.
  bool PlacePins() {
    std::vector<std::optional<BuiltPatch>> patches(labs_.size());
    bool complete = true;
    for (std::size_t i = 0; i < labs_.size(); ++i) {
      std::vector<ChosenSetting> chosen;
      for (const Pin& pin : pins_) {
        if (pin.lab == i) chosen.push_back(pin.winner.chosen);
      }
      if (chosen.empty()) continue;
      patches[i] = BuildPatch(labs_[i], chosen, code_[i]);
      complete &= patches[i].has_value();
    }
    if (!complete) return false;
    std::ranges::stable_sort(pins_, std::greater(),
                             [](const Pin& pin) { return pin.winner.seconds; });
    std::set<std::string> definitions;
    for (Pin& pin : std::exchange(pins_, {})) {
      const BuiltPatch& patch = *patches[pin.lab];
      const std::string& name = pin.winner.chosen.row->name();
      pin.setting = *std::ranges::find(patch.variant.settings(), name, &v1::KernelSetting::kernel);
      if (patch.failures.contains(name)) {
        Drop(pin, AdviceInPlaceOfPatch(pin.setting, patch.failures.at(name)));
      } else if (definitions.insert(pin.Definition()).second) {
        pins_.push_back(std::move(pin));
      } else {
        Drop(pin, "another benchmark gains more from a setting for the same definition");
      }
    }
    std::ranges::stable_sort(pins_, {}, &Pin::Definition);
    return true;
  }

  // The kernels whose code the pin changes, and that the lab's benchmark launches.
  KernelRows TouchedBy(const Pin& pin, std::size_t lab) const {
    KernelRows rows =
        KernelsChangedFor(pin.setting.kernel(), labs_[lab].inquiry().comparison(), *builds_[lab]);
    std::erase_if(rows, [](const v1::KernelComparison* row) { return row->base_launches() == 0; });
    return rows;
  }

  bool RunWhole() {
    builds_.assign(labs_.size(), nullptr);
    wholes_.assign(labs_.size(), nullptr);
    bool complete = true;
    for (std::size_t i = 0; i < labs_.size(); ++i) {
      if (!labs_[i].inquiry().has_benchmark()) continue;
      v1::Variant variant = labs_[i].candidate();
      for (const Pin& pin : pins_) *variant.add_settings() = pin.setting;
      builds_[i] = labs_[i].Try(variant, v1::CARE_BUILD, "patch");
      complete &= builds_[i] != nullptr && RunWhole(i, variant);
    }
    return complete;
  }

  bool RunWhole(std::size_t lab, const v1::Variant& variant) {
    std::vector<v1::FocusKernel> focus;
    for (const Pin& pin : pins_) {
      const KernelRows touched = TouchedBy(pin, lab);
      if (touched.empty()) continue;
      const auto longest =
          std::ranges::max_element(touched, {}, &v1::KernelComparison::base_seconds);
      focus.emplace_back().set_name(lab == pin.lab ? pin.setting.kernel() : (*longest)->name());
    }
    if (builds_[lab]->comparison.candidate().build_failed()) wholes_[lab] = builds_[lab];
    if (focus.empty()) return true;
    // A benchmark need not run again when a setting that it does not use is dropped.
    Strings code;
    for (const v1::KernelComparison& row : builds_[lab]->comparison.kernels())
      code.push_back(row.name() + row.code_digest());
    std::ranges::sort(code);
    const Result*& whole = runs_[lab][code];
    if (whole == nullptr) whole = labs_[lab].Try(variant, v1::CARE_WHOLE, "patch", focus);
    wholes_[lab] = whole;
    return whole != nullptr;
  }

  // What the lab's whole runs hold against the setting itself.
  std::string OwnObjection(const Pin& pin, std::size_t lab) const {
    const v1::Comparison& whole = wholes_[lab]->comparison;
    const KernelRows touched = TouchedBy(pin, lab);
    if (touched.empty() || !Works(whole.base()) || !Works(whole.candidate())) return "";
    if (const auto harm = HarmDoneByPatch(whole, touched)) return *harm;
    for (const v1::KernelComparison* before : touched) {
      const v1::KernelComparison* row = FindRow(whole, before->name());
      const bool was_weighed = lab == pin.lab && pin.WasChosenFor(before->name());
      if (!was_weighed && row != nullptr && row->verdict() == v1::VERDICT_SLOWER)
        return fmt::format("it made {} slower in {}", ShortName(row->name()), whole.benchmark());
    }
    return lab == pin.lab ? WhyNoGain(whole, pin.winner.instances) : "";
  }

  // If a benchmark objects and no single setting is to blame, all that touch it are dropped.
  void DropUnconfirmed() {
    std::map<std::string, std::string> objections;
    for (std::size_t lab = 0; lab < labs_.size(); ++lab) {
      if (wholes_[lab] == nullptr) continue;
      bool has_culprit = false;
      for (const Pin& pin : pins_) {
        const std::string objection = OwnObjection(pin, lab);
        if (!objection.empty()) objections.emplace(pin.Definition(), objection);
        has_culprit |= !objection.empty();
      }
      const std::string general = WhyBenchmarkObjects(wholes_[lab]->comparison);
      if (has_culprit || general.empty()) continue;
      for (const Pin& pin : pins_) {
        if (!TouchedBy(pin, lab).empty() || wholes_[lab] == builds_[lab])
          objections.emplace(pin.Definition(), general);
      }
    }
    for (Pin& pin : std::exchange(pins_, {})) {
      if (objections.contains(pin.Definition())) {
        Drop(pin, objections.at(pin.Definition()));
      } else {
        pins_.push_back(std::move(pin));
      }
    }
  }

  void ReportPatch() {
    tuning_.set_patch(builds_[pins_.front().lab]->build->patch());
    for (std::size_t lab = 0; lab < labs_.size(); ++lab) {
      if (wholes_[lab] == nullptr) continue;
      const v1::Comparison& whole = wholes_[lab]->comparison;
      v1::TunedBenchmark& report = *tuning_.mutable_benchmarks(static_cast<int>(lab));
      *report.mutable_gpu_time() = whole.gpu_time();
      const Correctness correctness =
          CorrectnessOf(whole, labs_[lab].inquiry().benchmark().check(),
                        /*status_is_a_check=*/false, "the unpatched build");
      report.set_verification(correctness.verification);
      report.set_correctness(correctness.words);
      for (v1::TunedKernel& kernel : *report.mutable_kernels()) ReportKernel(lab, kernel);
    }
  }

  void ReportKernel(std::size_t lab, v1::TunedKernel& kernel) const {
    const auto closeness = [&](const Pin& pin) {
      const bool touches =
          std::ranges::count(TouchedBy(pin, lab), kernel.name(), &v1::KernelComparison::name) > 0;
      return std::pair(touches, pin.WasChosenFor(kernel.name()));
    };
    const auto pin = std::ranges::max_element(pins_, {}, closeness);
    const v1::KernelComparison* row = FindRow(wholes_[lab]->comparison, kernel.name());
    if (!closeness(*pin).first || row == nullptr || !row->has_ratio()) return;
    const v1::Comparison& job = labs_[lab].inquiry().comparison();
    kernel.set_state(v1::TUNING_STATE_PATCHED);
    kernel.set_setting(DescribeSetting(pin->setting));
    *kernel.mutable_timing() = TimingOfRow(*row);
    const Strings caveats = CaveatsOf(pin->setting.kernel(), job, *builds_[lab]);
    kernel.mutable_notes()->Assign(caveats.begin(), caveats.end());
    if (row->verdict() == v1::VERDICT_SLOWER)
      kernel.add_notes("it gets slower, but shares its setting with kernels that gain more");
  }

  std::deque<Lab>& labs_;
  const std::vector<ListedCode> code_;
  v1::Tuning& tuning_;
  std::vector<Pin> pins_;
  // For each lab, the build and the whole runs of the present patch. The latter are null if it
  // leaves the benchmark alone.
  std::vector<const Result*> builds_;
  std::vector<const Result*> wholes_;
  // For each lab, its whole runs so far, by the program's code.
  std::vector<std::map<Strings, const Result*>> runs_;
};

}  // namespace

void Tune(std::deque<Lab>& labs, v1::Tuning& tuning) {
  if (Tuner(labs, tuning).Run()) tuning.set_summary(SummariseTuning(tuning));
}

}  // namespace warpwatch
