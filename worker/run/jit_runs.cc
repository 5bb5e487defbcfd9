#include "worker/run/jit_runs.h"

#include "lib/codegen/kernel_name.h"
#include "lib/compare/finding_kinds.h"
#include "lib/compare/origins.h"
#include "worker/jit/mismatches.h"
#include "worker/run/outcome.h"
#include "worker/run/quick_run.h"
#include "worker/task/artifact.h"

namespace warpwatch {
namespace {

// A module that the variant did not compile is kept only for its listing, and a library's are
// large.
constexpr std::int64_t kMaxForeignBytes = 1 << 20;
// An autotuner's file has a few kilobytes.
constexpr std::int64_t kMaxTuningBytes = 1 << 20;

// An autotuner that caches nothing has some launches refused in every process, and then takes
// another specialisation.
void DropRefusedTrials(Trace& trace, v1::VariantRun& outcome) {
  const auto is_trial = [&](const v1::RejectedLaunch& refused) {
    const std::string& name = refused.mangled_name();
    const auto is_namesake = [&](const KernelSample& launched) {
      return WithoutTag(launched.mangled_name) == WithoutTag(name);
    };
    return std::ranges::any_of(trace.samples, is_namesake) &&
           std::ranges::count(trace.samples, name, &KernelSample::mangled_name) == 0;
  };
  const auto first = std::ranges::find_if(trace.rejected, is_trial);
  if (first == trace.rejected.end()) return;
  if (!HasFinding(outcome, FindingKind::kRefusedTrial)) {
    AddFinding(
        outcome, FindingKind::kRefusedTrial,
        "a launch of one specialisation of {} was rejected (CUDA error {}); since another ran, "
        "it was taken for an autotuner's trial",
        ShortName(ReadableName(WithoutTag(first->mangled_name()))), first->error());
  }
  std::erase_if(trace.rejected, is_trial);
  // Each of those launches has left a record without a time.
  trace.untimed_launches = 0;
}

// Those with a tag come first, in the order of their first launches.
Strings TracedNamesOf(const Trace& trace) {
  std::set<std::string> used;
  for (const KernelSample& sample : trace.samples) used.insert(sample.mangled_name);
  for (const v1::RejectedLaunch& launch : trace.rejected) used.insert(launch.mangled_name());
  Strings names;
  for (const std::string& name : trace.first_launches) {
    if (used.erase(name) > 0) names.push_back(name);
  }
  names.insert(names.end(), used.begin(), used.end());
  return names;
}

bool SuppliedKernels(const v1::VariantRun& run) {
  return std::ranges::any_of(run.loaded_kernels(), [](const v1::CompiledKernel& kernel) {
    return kernel.origin() != v1::CODE_ORIGIN_ELSEWHERE;
  });
}

}  // namespace

absl::StatusOr<std::string> JitRuns::Examine(int position, const Exit& exit, Trace& trace) {
  if (!run_.programs[position].variant->has_jit()) return "";
  v1::VariantRun& outcome = *run_.result.mutable_variants(position);
  if (!warm_.contains(position)) {
    if (const auto seconds = CompileSecondsIn(run_.context.folder))
      outcome.set_compile_seconds(*seconds);
  }
  if (std::string reason = WhyToRepeat(position, exit, trace); !reason.empty()) return reason;
  if (trace.loading_seconds > 0) outcome.set_load_seconds(trace.loading_seconds);
  const Toolkits* toolkits = run_.folder.jit().toolkits();
  if (toolkits != nullptr && outcome.compiler_hindrance().empty())
    outcome.set_compiler_hindrance(WhyNvrtcIsNotReplaced(trace, *toolkits));
  DropRefusedTrials(trace, outcome);
  RETURN_IF_ERROR(NameKernels(position, trace));
  return "";
}

std::string JitRuns::WhyToRepeat(int position, const Exit& exit, const Trace& trace) {
  const v1::Benchmark& benchmark = run_.spec.benchmark();
  JitFolder& folder = run_.folder.jit();
  if (!trace.ended && (exit.timed_out || exit.status != benchmark.check().exit_status())) {
    const std::string library = OutdatedLibraryIn(exit.output);
    if (library.empty() || !folder.Withhold(library)) return "";
    v1::VariantRun& outcome = *run_.result.mutable_variants(position);
    outcome.set_compiler_hindrance(fmt::format(
        "the program keeps its own {}, since its libraries need a newer one than the toolkit's",
        library));
    return outcome.compiler_hindrance();
  }
  if (!warm_.insert(position).second || trace.fault) return "";
  const auto is_new = [&](const fs::path& file) {
    return std::ranges::count(run_.programs[position].artifact.files(), "tuning/" + file.string(),
                              &v1::TreeFile::path) == 0;
  };
  if (std::ranges::any_of(folder.TuningResults(), is_new))
    return "it was a warm-up, in which autotuners made their choices";
  if (IsHostTimed(benchmark) && folder.HasCachedFiles())
    return "it was a warm-up, which filled the compilers' caches";
  return "";
}

absl::Status JitRuns::NameKernels(int position, Trace& trace) {
  Program& program = run_.programs[position];
  std::map<std::string, LoadedModule>& seen = seen_[position];
  const Strings traced_names = TracedNamesOf(trace);
  std::optional<std::vector<Compilation>> compilations;
  std::vector<v1::CompiledKernel> kernels;
  finder_.ForgetPtx();
  for (const std::string& traced : traced_names) {
    if (!seen.contains(traced)) {
      if (!compilations) {
        ASSIGN_OR_RETURN(compilations,
                         ReadCompilations(run_.context.folder, program.variant->jit()));
      }
      seen[traced] = finder_.Find(traced, trace, *compilations);
    }
    kernels.push_back(seen.at(traced).launched.kernels(0));
  }
  const Strings names = specialisations_.Name(program.variant->index(), kernels);
  std::map<std::string, std::string> name_of;
  std::vector<LoadedModule> found;
  for (std::size_t i = 0; i < names.size(); ++i) {
    name_of[traced_names[i]] = names[i];
    const bool is_new = program.traced_names.insert_or_assign(names[i], traced_names[i]).second;
    if (!is_new || kernels[i].origin() == v1::CODE_ORIGIN_UNSPECIFIED) continue;
    found.emplace_back(seen.at(traced_names[i]))
        .launched.mutable_kernels(0)
        ->set_mangled_name(names[i]);
  }
  for (KernelSample& sample : trace.samples) sample.mangled_name = name_of.at(sample.mangled_name);
  for (v1::RejectedLaunch& launch : trace.rejected)
    launch.set_mangled_name(name_of.at(launch.mangled_name()));
  return found.empty() ? absl::OkStatus() : AddKernels(position, found);
}

// Each element of `found` has one kernel.
absl::Status JitRuns::AddKernels(int position, const std::vector<LoadedModule>& found) {
  v1::VariantRun& outcome = *run_.result.mutable_variants(position);
  std::vector<LoadedModule> modules;
  for (const LoadedModule& each : found) {
    const v1::CompiledKernel& kernel = *outcome.add_loaded_kernels() = each.launched.kernels(0);
    const bool is_foreign = kernel.origin() == v1::CODE_ORIGIN_ELSEWHERE;
    if (each.cubin.empty() || (is_foreign && SizeOfFile(each.cubin) > kMaxForeignBytes)) continue;
    const auto same = std::ranges::find(modules, each.cubin, &LoadedModule::cubin);
    if (same == modules.end()) {
      modules.push_back(each);
    } else {
      *same->launched.add_kernels() = kernel;
    }
  }
  AddLoadedKernels(outcome, run_.builds[position]);
  if (modules.empty() || !packed_.insert(position).second) return absl::OkStatus();
  RETURN_IF_ERROR(AddSpares(position, modules));
  RETURN_IF_ERROR(KeepTuningResults());
  return Pack(position, modules);
}

// If this variant's autotuner chose differently from the first variant's, it has compiled the other
// choice too. Their outputs can then still be compared.
absl::Status JitRuns::AddSpares(int position, std::vector<LoadedModule>& modules) {
  const auto& own_kernels = run_.result.variants(position).loaded_kernels();
  std::optional<std::vector<Compilation>> compilations;
  for (const v1::CompiledKernel& other : run_.result.variants(0).loaded_kernels()) {
    const auto own =
        std::ranges::find(own_kernels, other.mangled_name(), &v1::CompiledKernel::mangled_name);
    if (own == own_kernels.end() || !AreOtherSpecialisations(&other, &*own)) continue;
    if (!compilations) {
      ASSIGN_OR_RETURN(compilations, ReadCompilations(run_.context.folder,
                                                      run_.programs[position].variant->jit()));
    }
    if (const auto spare = finder_.FindSpare(other, *compilations)) modules.push_back(*spare);
  }
  return absl::OkStatus();
}

// An investigation starts with them, so that its programs make the same choices as the job's did.
absl::Status JitRuns::KeepTuningResults() {
  for (const fs::path& file : run_.folder.jit().TuningResults()) {
    const fs::path name = "tuning" / file;
    if (SizeOfFile(run_.context.folder / "cache" / file) > kMaxTuningBytes ||
        !IsTreePath(name.string()) || !artifact_.emplace(name, run_.context.inputs / name).second)
      continue;
    RETURN_IF_ERROR(CopyFile(run_.context.folder / "cache" / file, run_.context.inputs / name));
  }
  return absl::OkStatus();
}

// The files move to where the next variant's processes can read them, but not change them.
absl::Status JitRuns::Pack(int position, const std::vector<LoadedModule>& modules) {
  const TaskContext& context = run_.context;
  Program& program = run_.programs[position];
  const bool needs_referees =
      run_.spec.variants_size() > 1 && run_.spec.effort().focus().pass() == v1::PASS_UNSPECIFIED;
  const auto run_script = [&](const std::string& script) {
    return needs_referees ? run_.folder.jit().AssembleReferees(script) : absl::OkStatus();
  };
  for (const char* name : {"loaded", "referees", "spare"}) RemoveAll(context.folder / name);
  FileMap files;
  RETURN_IF_ERROR(AddLoadedModules(modules, context.folder, run_script, files));
  const fs::path index = std::to_string(program.variant->index());
  const fs::path kept = context.inputs / "loaded" / index;
  for (const auto& [name, file] : files) {
    RETURN_IF_ERROR(CopyFile(file, kept / name));
    if (name.starts_with("loaded/")) artifact_[index / name] = kept / name;
  }
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(kept / "catalog"));
  v1::ReplayCatalog catalog;
  if (!catalog.ParseFromString(bytes)) return Failure("the catalog of loaded kernels is corrupt");
  for (v1::CatalogModule& module : *catalog.mutable_modules()) {
    module.set_is_spare(module.cubin().starts_with("spare/"));
    module.set_cubin(kept / module.cubin());
    if (!module.referee().empty()) module.set_referee(kept / module.referee());
  }
  if (run_.builds[position].is_no_build()) program.catalog.Clear();
  program.catalog.MergeFrom(catalog);
  return absl::OkStatus();
}

void JitRuns::ReviseOutcome(int position, const Exit& exit, const Trace& trace,
                            v1::VariantRun& outcome) {
  const Program& program = run_.programs[position];
  if (!program.variant->has_jit()) return;
  const bool has_no_build = run_.builds[position].is_no_build();
  const Toolkits* toolkits = run_.folder.jit().toolkits();
  std::string reason;
  if (outcome.outcome() == v1::RUN_OUTCOME_BROKEN) {
    if (toolkits != nullptr)
      reason = WhyToolkitIsUnusable(exit.output, trace, *toolkits, run_.spec.arch());
    // The command shows which interpreter it was.
    if (has_no_build && run_.spec.benchmark().check().known_fault().empty())
      outcome.set_output(fmt::format("$ {}\n{}", FirstLines(run_.spec.benchmark().command(), 1),
                                     outcome.output()));
  }
  if (has_no_build && program.environment && !trace.programs.empty()) {
    const Strings root = {program.environment->PathInTask(run_.context)};
    const auto is_inside = [&](const std::string& path) {
      return !path.starts_with('/') || IsWithin(path, root);
    };
    if (std::ranges::none_of(trace.programs, is_inside))
      reason = fmt::format("its command ran {}, which is not in the environment",
                           *trace.programs.begin());
  }
  if (reason.empty()) return;
  outcome.set_outcome(v1::RUN_OUTCOME_UNSUPPORTED);
  outcome.set_reason(reason);
}

void JitRuns::DropVariantsThatSuppliedNothing() {
  if (std::ranges::none_of(run_.result.variants(), SuppliedKernels)) return;
  for (int position = 0; position < run_.result.variants_size(); ++position) {
    v1::VariantRun& outcome = *run_.result.mutable_variants(position);
    if (outcome.outcome() != v1::RUN_OUTCOME_MEASURED || SuppliedKernels(outcome) ||
        !run_.programs[position].variant->must_supply_kernels())
      continue;
    outcome.set_outcome(v1::RUN_OUTCOME_UNSUPPORTED);
    outcome.set_reason(WhyNothingWasSupplied(outcome));
  }
}

absl::Status JitRuns::WarmUp(int position) {
  const v1::VariantRun& outcome = run_.result.variants(position);
  if (outcome.outcome() != v1::RUN_OUTCOME_MEASURED || !run_.programs[position].variant->has_jit())
    return absl::OkStatus();
  const TracerPlan plan{.quick = QuickRun(run_.spec).plan()};
  for (std::string reason = "it has not run"; !reason.empty();) {
    ASSIGN_OR_RETURN(const Command command, run_.folder.Prepare(run_.programs[position], &plan));
    v1::ProcessRecord& process = *run_.result.add_processes();
    process.set_variant(outcome.index());
    ASSIGN_OR_RETURN(const Exit exit,
                     run_.runner.Run(command, run_.labels[position], "warm-up", process));
    process.set_discard_reason("it was a warm-up");
    ASSIGN_OR_RETURN(Trace trace, run_.folder.ReadTrace());
    ASSIGN_OR_RETURN(reason, Examine(position, exit, trace));
  }
  return absl::OkStatus();
}

absl::Status JitRuns::StoreLoadedCode() {
  if (artifact_.empty()) return absl::OkStatus();
  run_.context.attempt.SetProgress("storing the code that was compiled at run time");
  ASSIGN_OR_RETURN(*run_.result.mutable_artifact(), StoreArtifact(artifact_, run_.context));
  return absl::OkStatus();
}

}  // namespace warpwatch
