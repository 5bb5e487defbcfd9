// Reads and writes the value that a request, a variant or a history entry has along an axis.
#pragma once

#include <vector>

#include "lib/text/text.h"
#include "lib/variants/axes.h"

namespace warpwatch {

// What the variant sets: a version, its flags or its revision's label. Empty if it sets nothing.
std::string SettingOf(const Axis& axis, const v1::Variant& variant);
// The same, but an unset value is filled in: the toolkit's version for ptxas, or "no flags".
std::string EffectiveValue(const Axis& axis, const v1::Variant& variant);

v1::Variant WithoutSetting(v1::Variant variant, const Axis& axis);
v1::Variant WithSettingOf(const v1::Variant& donor, const v1::Variant& variant, const Axis& axis);
// Only for an axis that has versions.
v1::Variant WithVersion(v1::Variant variant, const Axis& axis, const std::string& version);

// One of the values that a job or a sweep takes along an axis.
struct AxisValue {
  // Its words in a variant's label.
  std::string label;
  // A variant that has this value and nothing else.
  v1::Variant setting;
};

// `name` is the version as the user wrote it, and `version` what that resolves to.
AxisValue VersionValue(const Axis& axis, const std::string& name, const std::string& version);

// Versions are as the user wrote them.
std::vector<AxisValue> RequestedValues(const Axis& axis, const v1::JobRequest& request);
// Only for an axis that has versions.
Strings RequestedVersions(const Axis& axis, const v1::JobRequest& request);
void RequestVersion(const Axis& axis, const std::string& version, v1::JobRequest& request);
// Whether a request can name more than one value.
bool TakesSeveral(const Axis& axis);

// Replaces each variant by one for each value, and appends the value's label to the variant's. With
// no values, the variants stay as they are.
void Multiply(const Axis& axis, const std::vector<AxisValue>& values,
              std::vector<v1::Variant>& variants);

// Empty if the entry or the history as a whole does not record it.
std::string RecordedValue(const Axis& axis, const v1::Entry& entry);
// The version in that value, for an axis that has versions.
std::string RecordedVersion(const Axis& axis, const v1::Entry& entry);

// Whether the request has a value along any axis that decides the compilers.
bool NamesCompilers(const v1::JobRequest& request);

}  // namespace warpwatch
