#include "worker/run/guided_replay.h"

namespace warpwatch {
namespace {

Trace TraceOfGuide(const v1::RunResult& guide) {
  Trace trace;
  for (const v1::Sample& sample : guide.processes(0).samples())
    trace.samples.push_back({guide.kernel_names(static_cast<int>(sample.kernel())), sample});
  trace.variables.insert(guide.variants(0).variables().begin(),
                         guide.variants(0).variables().end());
  return trace;
}

}  // namespace

bool HasUsableGuide(const v1::Focus& focus) {
  const v1::RunResult& guide = focus.guide();
  if (guide.variants_size() != 1 || guide.processes_size() != 1) return false;
  const auto& samples = guide.processes(0).samples();
  const auto is_complete = [&](const v1::Sample& sample) {
    return std::cmp_less(sample.kernel(), guide.kernel_names_size()) &&
           sample.shape().grid_size() == 3 && sample.shape().block_size() == 3;
  };
  const auto is_in_guide = [&](const v1::FocusKernel& kernel) {
    return std::cmp_less(kernel.launch().sample(), samples.size());
  };
  return std::ranges::all_of(samples, is_complete) &&
         std::ranges::all_of(focus.kernels(), is_in_guide);
}

GuidedReplay::GuidedReplay(RunState& run) : run_(run) {
  const v1::Focus& focus = run.spec.effort().focus();
  v1::RunResult& result = run.result;
  std::vector<const Contestant*> others;
  for (int position = 0; position < result.variants_size(); ++position) {
    if (result.variants(position).outcome() != v1::RUN_OUTCOME_MEASURED) continue;
    Contestant& contestant = contestants_.emplace_back(run.ContestantAt(position));
    contestant.has_run = contestant.variant->index() == 0;
    if (!contestant.has_run) others.push_back(&contestant);
  }
  if (contestants_.empty() || !contestants_.front().has_run || !HasUsableGuide(focus)) return;
  contestants_.front().trace = TraceOfGuide(focus.guide());
  result.set_method(v1::METHOD_LAUNCH);
  result.set_guide(result.processes_size());
  *result.mutable_kernel_names() = focus.guide().kernel_names();
  v1::ProcessRecord& guide = *result.add_processes() = focus.guide().processes(0);
  guide.set_variant(0);
  guide.set_borrowed(true);
  for (v1::Sample& sample : *guide.mutable_samples()) sample.clear_bands();
  rounds_.emplace(run.spec, contestants_.front(), others, result);
}

}  // namespace warpwatch
