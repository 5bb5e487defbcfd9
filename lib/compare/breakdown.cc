#include "lib/compare/breakdown.h"

#include <fmt/ranges.h>
#include <re2/re2.h>

#include <array>
#include <cmath>
#include <map>

#include "lib/codegen/listing.h"
#include "lib/formats/ncu.h"

namespace warpwatch {
namespace {

// The profiled launch must show this share of the slowdown, in both time and cycles.
constexpr double kMinProfiledShare = 0.5;
// A factor is named if it has this share of the change, and is "the same" within this log ratio.
constexpr double kNamedShare = 0.3;
constexpr double kSameFactor = 0.02;
constexpr double kMoreTraffic = 1.1;
// Less traffic than this holds no kernel back.
constexpr double kMinBytesPerSecond = 100e9;
// A line is named if it has this share of the added time, and this many standard errors of it.
constexpr double kMinLineShare = 0.1;
constexpr double kMinLineDeviations = 4;
constexpr int kMaxBreakdownLines = 5;
// A smaller share of a breakdown than this is left out of it.
constexpr double kMinRowShare = 0.005;

// Completes "waits on …". Nsight Compute's manual describes the reasons.
std::string StallWords(const std::string& reason) {
  static const std::map<std::string, std::string> kWords = {
      {"barrier", "barriers"},
      {"branch_resolving", "branches"},
      {"dispatch_stall", "dispatch"},
      {"drain", "stores at exit"},
      {"gmma", "warpgroup matrix operations"},
      {"imc_miss", "constant memory"},
      {"lg_throttle", "the queue to global and local memory"},
      {"long_scoreboard", "memory"},
      {"math_pipe_throttle", "a busy arithmetic unit"},
      {"membar", "memory fences"},
      {"mio_throttle", "the queue to shared memory and special functions"},
      {"no_instruction", "instruction fetches"},
      {"not_selected", "other warps' turns"},
      {"short_scoreboard", "shared memory or special functions"},
      {"sleeping", "sleep"},
      {"tex_throttle", "the texture queue"},
      {"wait", "earlier instructions' results"}};
  return kWords.contains(reason) ? kWords.at(reason) : "other causes";
}

// A warp in this state is not stalled: it is issuing an instruction.
constexpr char kIssuing[] = "selected";

std::string InstructionKind(const std::string& opcode) {
  struct Kind {
    LazyRE2 opcodes;
    const char* name;
  };
  static const Kind kKinds[] = {
      {{R"(^(LDL|STL)\b)"}, "local memory"},
      {{R"(^(LDS|STS|LDSM|STSM|ATOMS)\b)"}, "shared memory"},
      {{R"(^(LDC|ULDC|LDCU)\b)"}, "constant loads"},
      {{R"(^(LD|ST|LDG|STG|LDGSTS|ATOMG?|REDG?|TEX|TLD)\b)"}, "global memory"},
      {{R"(^\w*MMA\b)"}, "tensor core"},
      {{R"(^(U?MOV|IMAD\.MOV|CS2R|S2U?R|R2UR)\b)"}, "moves"},
      {{R"(^HFMA2\.MMA\b)"}, "FP16, or moves of constants"},
      {{R"(^D(ADD|MUL|FMA|SETP|MNMX)\b)"}, "FP64"},
      {{R"(^(MUFU|U?[FI]2[FI]P?|FRND)\b)"}, "conversions and special functions"},
      {{R"(^[FH](ADD|MUL|FMA|SETP?|SEL|MNMX|CHK))"}, "FP32 and FP16"},
      {{R"(^(BRA|BRX|JMP|CALL|RET|EXIT|BSSY|BSYNC|BAR|WARPSYNC|YIELD|NOP)\b)"}, "control"},
      {{R"(^U?(I|VI|LOP|PLOP|SHF\b|LEA|PRMT|SEL|POPC|FLO|BREV|BMSK|SGXT))"}, "integer and logic"},
  };
  for (const auto& [pattern, kind] : kKinds) {
    if (RE2::PartialMatch(opcode, *pattern)) return kind;
  }
  return "other";
}

// A figure for the base and for the candidate, by name.
using FigurePairs = std::map<std::string, std::array<double, 2>>;
using BreakdownRows = google::protobuf::RepeatedPtrField<v1::BreakdownRow>;

v1::BreakdownRow MakeRow(const std::string& name, const std::array<double, 2>& values,
                         v1::BreakdownUnit unit) {
  v1::BreakdownRow row;
  row.set_name(name);
  row.set_base(values[0]);
  row.set_candidate(values[1]);
  row.set_unit(unit);
  return row;
}

double GrowthOf(const v1::BreakdownRow& row) { return row.candidate() - row.base(); }

BreakdownRows RowsByGrowth(const FigurePairs& figures, v1::BreakdownUnit unit, double minimum) {
  std::vector<v1::BreakdownRow> rows;
  for (const auto& [name, values] : figures) {
    if (std::max(values[0], values[1]) >= minimum) rows.push_back(MakeRow(name, values, unit));
  }
  std::ranges::stable_sort(rows, std::greater(), GrowthOf);
  return {rows.begin(), rows.end()};
}

// The number of samples at each source line. Empty unless the listing is of the profiled code.
std::map<std::string, double> SamplesByLine(const ProfiledSide& side) {
  if (side.listing == nullptr) return {};
  std::map<std::string, double> samples;
  auto profiled = side.profile->instructions().begin();
  for (const v1::Instruction& listed : side.listing->sass()) {
    const std::string opcode = OpcodeOf(listed.text());
    if (opcode.empty()) continue;
    if (profiled == side.profile->instructions().end() || profiled->opcode() != opcode) return {};
    samples[listed.place()] += static_cast<double>((profiled++)->samples());
  }
  return samples;
}

class SlowdownAnalysis {
 public:
  SlowdownAnalysis(const ProfiledSide& base, const ProfiledSide& candidate)
      : sides_{base, candidate} {
    for (const int side : {0, 1}) {
      seconds_.at(side) = Metric(kDurationMetric).at(side) / 1e9;
      for (const auto& [name, value] : sides_.at(side).profile->metrics()) {
        if (!name.starts_with(kStallMetricPrefix) || !name.ends_with(kStallMetricSuffix)) continue;
        const std::size_t length =
            name.size() - kStallMetricPrefix.size() - kStallMetricSuffix.size();
        stall_cycles_[name.substr(kStallMetricPrefix.size(), length)].at(side) = value;
        warp_cycles_.at(side) += value;
      }
    }
  }

  v1::Breakdown Run(double ratio) && {
    const std::array changes = {
        ChangeOf(seconds_), ChangeOf(warp_cycles_), ChangeOf(Metric(kInstructionsMetric)),
        ChangeOf(Metric(kOccupancyMetric)), ChangeOf(Metric(kCyclesMetric))};
    if (!std::ranges::all_of(changes, [](double change) { return std::isfinite(change); })) {
      breakdown_.set_text("No counters were read: Nsight Compute left some of them out.");
      return std::move(breakdown_);
    }
    AddTotals();
    AddStalls();
    AddInstructions();
    if (std::min(changes.front(), changes.back()) < kMinProfiledShare * std::log(ratio)) {
      breakdown_.set_text(fmt::format(
          "Under the profiler, which empties the caches, the launch changes by only {:+.1f}%, so "
          "its counters do not explain the slowdown.",
          100 * std::expm1(std::min(changes.front(), changes.back()))));
    } else {
      AddLines();
      breakdown_.set_text(Sentence());
    }
    return std::move(breakdown_);
  }

 private:
  static double ChangeOf(const std::array<double, 2>& values) {
    return std::log(values[1] / values[0]);
  }

  std::array<double, 2> Metric(const std::string& name) const {
    std::array<double, 2> values{};
    for (const int side : {0, 1}) {
      const auto& metrics = sides_.at(side).profile->metrics();
      if (metrics.contains(name)) values.at(side) = metrics.at(name);
    }
    return values;
  }

  void AddTotals() {
    const auto add = [&](const char* name, const auto& values, v1::BreakdownUnit unit) {
      *breakdown_.add_totals() = MakeRow(name, values, unit);
    };
    const std::array<double, 2> percent = Metric(kOccupancyMetric);
    add("time", seconds_, v1::BREAKDOWN_UNIT_SECONDS);
    add("instructions executed", Metric(kInstructionsMetric), v1::BREAKDOWN_UNIT_COUNT);
    add("achieved occupancy", std::array{percent[0] / 100, percent[1] / 100},
        v1::BREAKDOWN_UNIT_FRACTION);
    add("DRAM traffic", Metric(kDramMetric), v1::BREAKDOWN_UNIT_BYTES);
    add("L2 traffic", Metric(kL2Metric), v1::BREAKDOWN_UNIT_BYTES);
  }

  void AddStalls() {
    FigurePairs seconds;
    for (const auto& [reason, cycles] : stall_cycles_) {
      const std::string name = reason == kIssuing ? "issuing" : "waiting on " + StallWords(reason);
      for (const int side : {0, 1})
        seconds[name].at(side) += seconds_.at(side) * cycles.at(side) / warp_cycles_.at(side);
    }
    *breakdown_.mutable_stalls() =
        RowsByGrowth(seconds, v1::BREAKDOWN_UNIT_SECONDS, kMinRowShare * seconds_[1]);
  }

  void AddInstructions() {
    FigurePairs executed;
    for (const int side : {0, 1}) {
      for (const v1::ProfiledInstruction& instruction : sides_.at(side).profile->instructions()) {
        executed[InstructionKind(instruction.opcode())].at(side) +=
            static_cast<double>(instruction.executed());
      }
    }
    *breakdown_.mutable_instructions() = RowsByGrowth(
        executed, v1::BREAKDOWN_UNIT_COUNT, kMinRowShare * Metric(kInstructionsMetric)[1]);
  }

  void AddLines() {
    FigurePairs seconds;
    std::map<std::string, double> variance;
    for (const int side : {0, 1}) {
      const std::map<std::string, double> samples = SamplesByLine(sides_.at(side));
      double total = 0;
      for (const auto& [place, count] : samples) total += count;
      if (total == 0) return;
      const double seconds_each = seconds_.at(side) / total;
      for (const auto& [place, count] : samples) {
        seconds[place].at(side) = count * seconds_each;
        variance[place] += count * seconds_each * seconds_each;
      }
    }
    seconds.erase("");
    for (v1::BreakdownRow& line : RowsByGrowth(seconds, v1::BREAKDOWN_UNIT_SECONDS, 0)) {
      if (breakdown_.lines_size() == kMaxBreakdownLines ||
          GrowthOf(line) < kMinLineShare * (seconds_[1] - seconds_[0]) ||
          GrowthOf(line) < kMinLineDeviations * std::sqrt(variance[line.name()]))
        continue;
      const auto& texts = sides_[1].listing->lines();
      const auto text = std::ranges::find(texts, line.name(), &v1::SourceLine::place);
      if (text != texts.end()) line.set_source(text->text());
      *breakdown_.add_lines() = std::move(line);
    }
  }

  std::string MoreInstructions() const {
    const std::array<double, 2> executed = Metric(kInstructionsMetric);
    std::string words =
        fmt::format("executes {:.0f}% more instructions", 100 * (executed[1] / executed[0] - 1));
    if (breakdown_.instructions().empty()) return words;
    const v1::BreakdownRow& first = breakdown_.instructions(0);
    if (GrowthOf(first) >= kNamedShare * (executed[1] - executed[0]))
      words += fmt::format(" (above all {})", first.name());
    return words;
  }

  std::string MoreWaiting() const {
    const auto& [reason, cycles] =
        *std::ranges::max_element(stall_cycles_, {}, [](const auto& stall) {
          return stall.first == kIssuing ? -1 : stall.second[1] - stall.second[0];
        });
    if (cycles[1] - cycles[0] < kNamedShare * (warp_cycles_[1] - warp_cycles_[0])) {
      return fmt::format(
          "waits longer, for no single reason ({:.1f} → {:.1f} cycles for each instruction)",
          warp_cycles_[0], warp_cycles_[1]);
    }
    return fmt::format("waits longer on {} ({:.1f} → {:.1f} cycles for each instruction)",
                       StallWords(reason), cycles[0], cycles[1]);
  }

  Strings Causes() const {
    const double named = kNamedShare * ChangeOf(seconds_);
    const std::array<double, 2> occupancy = Metric(kOccupancyMetric);
    Strings causes;
    if (ChangeOf(Metric(kInstructionsMetric)) >= named) causes.push_back(MoreInstructions());
    // More warps wait longer for each other, so these two count only if they do not cancel.
    if (ChangeOf(warp_cycles_) - ChangeOf(occupancy) >= named) {
      if (-ChangeOf(occupancy) >= named) {
        causes.push_back(fmt::format("achieves a lower occupancy ({:.0f}% → {:.0f}%)", occupancy[0],
                                     occupancy[1]));
      }
      if (ChangeOf(warp_cycles_) >= named) causes.push_back(MoreWaiting());
    }
    for (const auto& [metric, memory] : {std::pair(kDramMetric, "DRAM"), {kL2Metric, "L2"}}) {
      const std::array<double, 2> bytes = Metric(metric);
      if (causes.empty() || bytes[0] == 0 || bytes[1] < kMoreTraffic * bytes[0] ||
          ChangeOf(bytes) < named || bytes[1] < kMinBytesPerSecond * seconds_[1])
        continue;
      causes.push_back(
          fmt::format("has {:.0f}% more {} traffic", 100 * (bytes[1] / bytes[0] - 1), memory));
      break;
    }
    return causes;
  }

  std::string Sentence() const {
    const Strings causes = Causes();
    if (causes.empty())
      return "Its counters show no single cause among instructions, occupancy and waiting.";
    std::string text = fmt::format("It {}", fmt::join(causes, " and "));
    const double same = std::min(kSameFactor, kNamedShare * ChangeOf(seconds_));
    Strings unchanged;
    if (std::abs(ChangeOf(Metric(kInstructionsMetric))) < same)
      unchanged.emplace_back("number of instructions");
    if (std::abs(ChangeOf(Metric(kOccupancyMetric))) < same) unchanged.emplace_back("occupancy");
    if (!unchanged.empty())
      text += fmt::format(", with the same {}", fmt::join(unchanged, " and "));
    if (!breakdown_.lines().empty()) text += "; the time grew at " + breakdown_.lines(0).name();
    return text + ".";
  }

  const std::array<ProfiledSide, 2> sides_;
  std::array<double, 2> seconds_{};
  // The cycles that a warp spends on each instruction: by reason, and in all.
  FigurePairs stall_cycles_;
  std::array<double, 2> warp_cycles_{};
  v1::Breakdown breakdown_;
};

}  // namespace

v1::Breakdown BreakDown(const ProfiledSide& base, const ProfiledSide& candidate, double ratio) {
  return SlowdownAnalysis(base, candidate).Run(ratio);
}

}  // namespace warpwatch
