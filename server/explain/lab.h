// Supplies the results of builds and runs for one inquiry of an investigation.
//
// An investigation's code is written as if each result were available at once. It is run from the
// start whenever a step has ended. Questions that earlier steps have answered are answered from
// them, and the first questions without an answer become the next steps. An investigation therefore
// keeps no state but its steps, and any server can continue it after a restart.
#pragma once

#include <list>
#include <map>
#include <span>
#include <vector>

#include "lib/variants/axes.h"
#include "server/store/jobs.h"
#include "warpwatch/v1/investigation_service.pb.h"

namespace warpwatch {

struct EndedStep {
  v1::InvestigationStep step;
  // Its results are loaded.
  StoredJob job;
};

struct WantedStep {
  // It has no job number yet.
  v1::InvestigationStep step;
  v1::JobRequest request;
};

// One variant, compared with the inquiry's base or, with CARE_WHOLE, with its candidate.
struct Result {
  v1::Comparison comparison;
  // Never null.
  const v1::BuildResult* build = &v1::BuildResult::default_instance();
  const v1::BuildSpec* spec = &v1::BuildSpec::default_instance();
  const v1::RunResult* run = &v1::RunResult::default_instance();
  // The variant's index in `run`.
  std::uint32_t index = 0;
};

class Lab {
 public:
  // Once `seconds_left` of the budget is 0 or less, each further run is answered as not tried.
  Lab(const v1::Case& investigation, int inquiry, std::span<const EndedStep> steps,
      double seconds_left);

  const v1::Case& investigation() const { return case_; }
  const v1::Inquiry& inquiry() const { return inquiry_; }
  const v1::Variant& base() const { return inquiry_.base().variant(); }
  const v1::Variant& candidate() const { return inquiry_.candidate().variant(); }

  // Null if the result is not known yet; the variant is then among the wanted steps. `care` says
  // whether it is only built or also run, and `purpose` goes into the step's title.
  //
  // CARE_SCREEN, CARE_PROFILE and CARE_CAPTURE answer for the one kernel in `focus`. With
  // CARE_WHOLE, the run may stop once the kernels in `focus` are decided.
  const Result* Try(v1::Variant variant, v1::Care care, const std::string& purpose,
                    const std::vector<v1::FocusKernel>& focus = {});
  std::vector<WantedStep> Wanted() const;
  // A result that says nothing of its variant.
  const Result& not_measured() const { return not_measured_; }
  // Whether a run was refused because the budget was spent.
  bool ran_out() const { return ran_out_; }

  // "12.4", or "12.4.131" if the fleet has another 12.4.
  std::string ShortName(const std::string& toolkit) const;
  // "12.4's front end with 12.6's ptxas".
  std::string MixedName(const std::string& front_end, const std::string& ptxas) const;
  // Names the variant's toolkit, and whatever else sets it apart within the inquiry.
  std::string LabelOf(const v1::Variant& variant) const;

 private:
  struct PendingStep {
    std::vector<v1::Variant> variants;
    Strings purposes;
    // By name.
    std::map<std::string, v1::FocusKernel> focus;
  };

  std::string WordsAlong(const Axis& axis, const v1::Variant& variant) const;
  void Learn(const EndedStep& ended);
  v1::JobRequest RequestFor(v1::Care care, const PendingStep& step) const;
  v1::Effort EffortFor(v1::Care care, const PendingStep& step) const;

  const v1::Case& case_;
  const int index_;
  const v1::Inquiry& inquiry_;
  const double seconds_left_;
  std::list<Result> results_;
  // By variant and kernel; the kernel is empty for a result that holds for all. The first result is
  // kept, so that every pass over the steps takes the same path.
  std::map<std::tuple<v1::Care, std::string, std::string>, const Result*> answers_;
  std::map<v1::Care, PendingStep> pending_;
  Result over_budget_;
  Result not_measured_;
  bool ran_out_ = false;
};

// Whether they are built and run alike, whatever their labels.
bool IsSameVariant(const v1::Variant& a, const v1::Variant& b);

}  // namespace warpwatch
