#include "lib/variants/values.h"

#include <fmt/ranges.h>
#include <google/protobuf/reflection.h>

namespace warpwatch {
namespace {

template <class Message>
const google::protobuf::FieldDescriptor* FieldOf(int number) {
  return Message::descriptor()->FindFieldByNumber(number);
}

// The fewest last parts of a path that no other path ends with: "new/.venv".
std::string DistinctEnding(const std::string& path, const Strings& paths) {
  std::size_t slash = path.size();
  while (slash > 0 && (slash = path.rfind('/', slash - 1)) != std::string::npos) {
    const auto ends_alike = [&](const std::string& other) {
      return other != path && ("/" + other).ends_with(path.substr(slash));
    };
    if (std::ranges::none_of(paths, ends_alike)) return path.substr(slash + 1);
  }
  return path;
}

}  // namespace

std::string SettingOf(const Axis& axis, const v1::Variant& variant) {
  if (axis.id == AxisId::kSource) return variant.revision().label();
  if (axis.id == AxisId::kFlags) return ShellJoin({variant.flags().begin(), variant.flags().end()});
  return v1::Variant::GetReflection()->GetString(variant, FieldOf<v1::Variant>(axis.variant_field));
}

std::string EffectiveValue(const Axis& axis, const v1::Variant& variant) {
  std::string setting = SettingOf(axis, variant);
  if (setting.empty() && axis.follows_toolkit) return variant.toolkit();
  if (setting.empty() && axis.id == AxisId::kFlags) return "no flags";
  return setting;
}

v1::Variant WithoutSetting(v1::Variant variant, const Axis& axis) {
  v1::Variant::GetReflection()->ClearField(&variant, FieldOf<v1::Variant>(axis.variant_field));
  return variant;
}

v1::Variant WithSettingOf(const v1::Variant& donor, const v1::Variant& variant, const Axis& axis) {
  v1::Variant result = variant;
  v1::Variant spare = donor;
  v1::Variant::GetReflection()->SwapFields(&result, &spare,
                                           {FieldOf<v1::Variant>(axis.variant_field)});
  return result;
}

v1::Variant WithVersion(v1::Variant variant, const Axis& axis, const std::string& version) {
  v1::Variant::GetReflection()->SetString(&variant, FieldOf<v1::Variant>(axis.variant_field),
                                          version);
  return variant;
}

AxisValue VersionValue(const Axis& axis, const std::string& name, const std::string& version) {
  return {axis.label_prefix + name, WithVersion({}, axis, version)};
}

std::vector<AxisValue> RequestedValues(const Axis& axis, const v1::JobRequest& request) {
  std::vector<AxisValue> values;
  if (axis.id == AxisId::kSource) {
    for (const v1::Revision& revision : request.revisions()) {
      values.push_back({.label = revision.label()});
      *values.back().setting.mutable_revision() = revision;
    }
  } else if (axis.id == AxisId::kFlags) {
    for (const v1::FlagSet& flag_set : request.flag_sets()) {
      values.push_back({.label = flag_set.label()});
      *values.back().setting.mutable_flags() = flag_set.flags();
    }
  } else if (axis.id == AxisId::kEnvironment) {
    const Strings names = RequestedVersions(axis, request);
    for (const std::string& name : names)
      values.push_back(VersionValue(axis, DistinctEnding(name, names), name));
  } else {
    for (const std::string& version : RequestedVersions(axis, request))
      values.push_back(VersionValue(axis, version, version));
  }
  return values;
}

Strings RequestedVersions(const Axis& axis, const v1::JobRequest& request) {
  const auto* reflection = v1::JobRequest::GetReflection();
  const auto* field = FieldOf<v1::JobRequest>(axis.request_field);
  if (TakesSeveral(axis)) {
    const auto versions = reflection->GetRepeatedFieldRef<std::string>(request, field);
    return {versions.begin(), versions.end()};
  }
  if (!reflection->HasField(request, field)) return {};
  return {reflection->GetString(request, field)};
}

void RequestVersion(const Axis& axis, const std::string& version, v1::JobRequest& request) {
  const auto* field = FieldOf<v1::JobRequest>(axis.request_field);
  if (TakesSeveral(axis)) {
    v1::JobRequest::GetReflection()->AddString(&request, field, version);
  } else {
    v1::JobRequest::GetReflection()->SetString(&request, field, version);
  }
}

bool NamesCompilers(const v1::JobRequest& request) {
  return std::ranges::any_of(Axes(), [&](const Axis& axis) {
    return axis.decides_compilers() && !RequestedValues(axis, request).empty();
  });
}

bool TakesSeveral(const Axis& axis) {
  return FieldOf<v1::JobRequest>(axis.request_field)->is_repeated();
}

void Multiply(const Axis& axis, const std::vector<AxisValue>& values,
              std::vector<v1::Variant>& variants) {
  if (values.empty()) return;
  std::vector<v1::Variant> product;
  for (const v1::Variant& variant : variants) {
    for (const AxisValue& value : values) {
      const Strings words = Split(variant.label() + " " + value.label, " \t\r\n");
      product.push_back(WithSettingOf(value.setting, variant, axis));
      product.back().set_label(fmt::to_string(fmt::join(words, " ")));
    }
  }
  variants = std::move(product);
}

std::string RecordedValue(const Axis& axis, const v1::Entry& entry) {
  if (axis.entry_field == 0) return "";
  if (axis.id == AxisId::kFlags && entry.flags().empty()) return "none";
  return v1::Entry::GetReflection()->GetString(entry, FieldOf<v1::Entry>(axis.entry_field));
}

std::string RecordedVersion(const Axis& axis, const v1::Entry& entry) {
  const std::string value = RecordedValue(axis, entry);
  return axis.catalog == Catalog::kHostCompilers ? GccVersion(value) : value;
}

}  // namespace warpwatch
