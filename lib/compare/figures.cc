#include "lib/compare/figures.h"

#include <cmath>

#include "lib/codegen/occupancy.h"
#include "lib/compare/findings.h"
#include "lib/compare/kernel_index.h"
#include "lib/compare/series.h"
#include "lib/history/series_kind.h"
#include "lib/stats/interval.h"

namespace warpwatch {
namespace {

// Sets the relative standard error of the mean. It includes the clock's resolution, which does not
// average out over processes.
void SetError(const Series& series, v1::Figures& figures) {
  const std::vector<double>& values = series.values[kBaseSide];
  const Noise noise = NoiseOf(values);
  if (noise.freedom == 0) return;
  const double sampling_error = std::sqrt(noise.variance / static_cast<double>(values.size()));
  // Rounding to the clock's step moves a value by a quarter of a step on average.
  const double resolution_error = series.step / Mean(values) / 4;
  figures.set_error(std::hypot(sampling_error, resolution_error));
}

void SetResources(const v1::KernelComparison& row, v1::Figures& figures) {
  const v1::Resources& resources = row.base();
  if (resources.has_registers()) figures.set_registers(resources.registers());
  if (resources.has_stack_bytes()) figures.set_stack_bytes(resources.stack_bytes());
  if (resources.has_spill_store_bytes())
    figures.set_spill_store_bytes(resources.spill_store_bytes());
  const v1::LaunchShape* shape = row.shapes().empty() ? nullptr : &row.shapes(0).shape();
  if (const auto occupancy = OccupancyAt(shape, resources, row.arch()))
    figures.set_occupancy(occupancy->fraction);
}

}  // namespace

void AddFigures(const Evidence& side, const v1::RunSpec& spec, v1::Reading& reading) {
  const v1::Comparison alone = Compare(side, nullptr, spec);
  const bool timed = side.side.state() == v1::SIDE_STATE_TIMED;
  const KernelIndex index(*side.build, KernelIndex::AmbiguousNames(*side.build));
  const TimedVariant variant{timed ? side.run : nullptr, side.index,
                             [&](const std::string& mangled) { return index.NameOf(mangled); }};
  // The variant stands in for both sides, so that every launch shape counts as matched.
  auto kernels = GatherKernels(variant, variant);
  auto metrics = GatherMetrics(variant, {});
  Series total;
  for (const v1::KernelComparison& row : alone.kernels()) {
    const bool launched = row.base_seconds() > 0;
    if (timed && !row.has_metric() && !launched) continue;
    v1::NamedFigures& named = *reading.add_rows();
    v1::Figures& figures = *named.mutable_figures();
    named.set_name(row.name());
    named.set_method(MethodOf(row.has_metric() ? SeriesKind::kMetric : SeriesKind::kKernel));
    named.set_unit(row.has_metric() ? row.metric().unit() : "s");
    if (row.has_metric()) {
      named.set_higher_is_better(row.metric().higher_is_better());
      figures.set_value(row.metric().base());
      SetError(metrics[row.name()].series, figures);
      continue;
    }
    SetResources(row, figures);
    // With no build, a kernel whose code was not found is a library's.
    const bool is_unknown =
        row.origin() == v1::CODE_ORIGIN_UNSPECIFIED && side.build->is_no_build();
    figures.set_origin(is_unknown ? v1::CODE_ORIGIN_ELSEWHERE : row.origin());
    if (!timed) continue;
    figures.set_value(row.base_seconds() / row.base_launches());
    figures.set_launches(row.base_launches());
    SetError(kernels[row.name()].compared, figures);
    total.Add(kernels[row.name()].launched);
  }
  if (!alone.gpu_time().has_base_seconds()) return;
  v1::NamedFigures& named = *reading.add_rows();
  named.set_name(kTotalName);
  named.set_method(MethodOf(SeriesKind::kTotal));
  named.set_unit("s");
  named.mutable_figures()->set_value(alone.gpu_time().base_seconds());
  SetError(total, *named.mutable_figures());
}

}  // namespace warpwatch
