#include "lib/variants/differences.h"

#include "lib/variants/values.h"

namespace warpwatch {

v1::Difference MakeDifference(const std::string& what, const std::string& from,
                              const std::string& to) {
  v1::Difference difference;
  difference.set_what(what);
  difference.set_from(from);
  difference.set_to(to);
  return difference;
}

void AddDifference(const std::string& what, const std::string& from, const std::string& to,
                   Differences& differences) {
  if (from != to && !from.empty() && !to.empty())
    differences.push_back(MakeDifference(what, from, to));
}

bool IsAlong(const v1::Difference& difference, AxisId axis) {
  return difference.what() == AxisOf(axis).name;
}

Differences ChangesBetween(const v1::Entry& from, const v1::Entry& to) {
  Differences changes;
  for (const Axis& axis : Axes())
    AddDifference(axis.name, RecordedValue(axis, from), RecordedValue(axis, to), changes);
  AddDifference("arch", from.track().arch(), to.track().arch(), changes);
  AddDifference(kWorkloadDifference, from.workload(), to.workload(), changes);
  return changes;
}

}  // namespace warpwatch
