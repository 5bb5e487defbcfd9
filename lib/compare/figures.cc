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

constexpr std::uint32_t kUsualBlock = 256;

// A clock's step that never averages out is an error too.
void SetError(const Series& series, v1::Figures& figures) {
  const std::vector<double>& values = series.values[0];
  const Noise noise = NoiseOf(values);
  if (noise.freedom == 0) return;
  figures.set_error(std::hypot(std::sqrt(noise.variance / static_cast<double>(values.size())),
                               series.step / Mean(values) / 4));
}

void SetResources(const v1::KernelComparison& row, v1::Figures& figures) {
  const v1::Resources& own = row.base();
  if (own.has_registers()) figures.set_registers(own.registers());
  if (own.has_stack_bytes()) figures.set_stack_bytes(own.stack_bytes());
  if (own.has_spill_store_bytes()) figures.set_spill_store_bytes(own.spill_store_bytes());
  const std::uint32_t threads = !row.shapes().empty() ? BlockThreads(row.shapes(0).shape())
                                : own.has_launch_bound_threads() ? own.launch_bound_threads()
                                                                 : kUsualBlock;
  const std::uint32_t shared =
      row.shapes().empty() ? 0 : row.shapes(0).shape().dynamic_shared_bytes();
  if (const auto occupancy = OccupancyOf(own, row.arch(), threads, shared))
    figures.set_occupancy(occupancy->fraction);
}

}  // namespace

void AddFigures(const Evidence& side, const v1::RunSpec& spec, v1::Reading& reading) {
  const v1::Comparison alone = Compare(side, nullptr, spec);
  const bool timed = side.side.state() == v1::SIDE_STATE_TIMED;
  const KernelIndex index(*side.build, KernelIndex::AmbiguousNames(*side.build));
  const TimedVariant variant{timed ? side.run : nullptr, side.index,
                             [&](const std::string& mangled) { return index.NameOf(mangled); }};
  auto kernels = GatherKernels(variant, variant);
  auto metrics = GatherMetrics(variant, {});
  Series total;
  for (const v1::KernelComparison& row : alone.kernels()) {
    if (timed && !row.has_metric() && !(row.base_seconds() > 0)) continue;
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
