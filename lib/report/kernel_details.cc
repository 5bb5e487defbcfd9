#include "lib/report/kernel_details.h"

#include <fmt/ranges.h>

#include <cmath>
#include <functional>

#include "lib/compare/findings.h"
#include "lib/compare/verdict.h"
#include "lib/report/cells.h"
#include "lib/report/code.h"
#include "lib/report/digest.h"

namespace warpwatch {

namespace {

struct ResourceLine {
  const char* title;
  ResourceField field;
  std::string (*format)(const Pair&) = CountCell;
};

constexpr ResourceLine kResourceLines[] = {
    {"registers", ResourceField::kRegisters},
    {"stack frame (B)", ResourceField::kStackBytes},
    {"spill stores (B)", ResourceField::kSpillStoreBytes},
    {"spill loads (B)", ResourceField::kSpillLoadBytes},
    {"shared memory (B)", ResourceField::kSharedBytes},
    {"constant memory (B)", ResourceField::kConstantBytes},
    {"code (B)", ResourceField::kCodeBytes},
    {"occupancy", ResourceField::kOccupancy, PercentCell},
    {"  in blocks of", ResourceField::kOccupancyBlockThreads},
    {"largest block", ResourceField::kMaxBlockThreads},
    {"ptxas time", ResourceField::kCompileSeconds, SecondsCell},
};

struct InstructionLine {
  const char* title;
  std::uint32_t (v1::InstructionMix::*count)() const;
};

constexpr InstructionLine kInstructionLines[] = {
    {"instructions", &v1::InstructionMix::all},
    {"  FP64", &v1::InstructionMix::fp64},
    {"  tensor-core", &v1::InstructionMix::tensor},
    {"  register moves", &v1::InstructionMix::moves},
    {"  local memory", &v1::InstructionMix::local_accesses},
};

std::string KernelHeading(const v1::Comparison& comparison, const v1::KernelComparison& kernel,
                          bool coloured) {
  Strings heading = {comparison.benchmark(), comparison.gpu(), kernel.arch(),
                     VerdictWords(kernel.verdict())};
  if (kernel.has_ratio()) heading.back() += " " + MetricChangeCell(kernel);
  heading.push_back(MetricCell(kernel.metric()));
  if (kernel.has_confidence()) {
    const double percent_to_four_decimals = std::round(1e6 * kernel.confidence()) / 1e4;
    heading.push_back(fmt::format("{:.6g}% interval", percent_to_four_decimals));
  }
  if (kernel.has_ratio() && kernel.same_code()) heading.emplace_back("identical machine code");
  if (!MethodWords(kernel).empty()) heading.push_back("timed by " + MethodWords(kernel));
  if (kernel.output().state() == v1::OUTPUT_STATE_IDENTICAL)
    heading.emplace_back("identical output");
  if (kernel.output().confirmed()) heading.emplace_back("output confirmed by an unoptimised build");
  std::erase(heading, "");
  return Paint(Wrap(kernel.name(), 0), Colour::kBold, coloured) +
         Wrap(fmt::to_string(fmt::join(heading, " · ")), 0);
}

std::string ResourceTable(const v1::Comparison& comparison, const v1::KernelComparison& kernel,
                          bool coloured) {
  Table figures({"", ">" + comparison.base().label(), ">" + comparison.candidate().label()});
  const std::string indent = "  ";
  for (const ResourceLine& line : kResourceLines) {
    const Pair pair = Figure(kernel, line.field);
    if (!pair.base && !pair.candidate) continue;
    figures.Add(
        {indent + line.title, line.format(Pair{pair.base}), line.format(Pair{pair.candidate})});
  }
  for (const InstructionLine& line : kInstructionLines) {
    const auto count = [&](const v1::Resources& side) {
      return std::invoke(line.count, side.instructions());
    };
    const auto cell = [&](const v1::Resources& side) {
      return side.has_instructions() ? std::to_string(count(side)) : "";
    };
    if (count(kernel.base()) == 0 && count(kernel.candidate()) == 0) continue;
    figures.Add({indent + line.title, cell(kernel.base()), cell(kernel.candidate())});
  }
  for (const v1::CompileStage& stage : comparison.base().stages()) {
    const auto& others = comparison.candidate().stages();
    const auto other = std::ranges::find(others, stage.name(), &v1::CompileStage::name);
    figures.Add({"  whole build: " + stage.name(), FormatSeconds(stage.seconds()),
                 other == others.end() ? "" : FormatSeconds(other->seconds())});
  }
  return figures.Render(coloured);
}

std::string ShapeTable(const v1::KernelComparison& kernel, bool coloured) {
  Table shapes({"  SHAPE", ">LAUNCHES", ">TIME/LAUNCH", ">CHANGE", "VERDICT"});
  for (const v1::ShapeComparison& shape : kernel.shapes()) {
    const v1::Timing& timing = shape.timing();
    shapes.Add({"  " + DescribeShape(shape.shape()), CountCell(LaunchesOf(timing)),
                SecondsCell(SecondsPerLaunch(timing)), ChangeCell(timing),
                VerdictWords(timing.verdict())});
  }
  return shapes.Render(coloured);
}

std::string RenderKernel(const v1::Comparison& comparison, const v1::KernelComparison& kernel,
                         bool coloured) {
  std::string text = KernelHeading(comparison, kernel, coloured);
  text += ResourceTable(comparison, kernel, coloured);
  text += ShapeTable(kernel, coloured);
  for (const v1::Finding& finding : kernel.findings()) text += Wrap(finding.text(), 2);
  for (const v1::CodeDiff& diff : kernel.code()) text += "\n" + RenderCodeDiff(diff, coloured);
  return text;
}

}  // namespace

std::string RenderKernelDetails(
    const google::protobuf::RepeatedPtrField<v1::Comparison>& comparisons, bool coloured) {
  Strings parts;
  for (const v1::Comparison& comparison : comparisons) {
    for (const v1::KernelComparison& kernel : comparison.kernels())
      parts.push_back(RenderKernel(comparison, kernel, coloured));
  }
  return fmt::to_string(fmt::join(parts, "\n"));
}

}  // namespace warpwatch
