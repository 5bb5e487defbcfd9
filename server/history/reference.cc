#include "server/history/reference.h"

#include <optional>

#include "lib/text/version.h"
#include "lib/variants/differences.h"
#include "lib/variants/values.h"

namespace warpwatch {
namespace {

// Larger is better: the same driver, then few differences, then the axis most worth blaming, then
// the nearest version.
using Suitability = std::tuple<bool, int, int, std::vector<int>>;

// No value if `other` cannot be the reference.
std::optional<Suitability> SuitabilityOf(const v1::Entry& other, const v1::Entry& entry,
                                         const std::string& base_toolkit) {
  if (other.job() != entry.job() || other.track().benchmark() != entry.track().benchmark() ||
      other.track().arch() != entry.track().arch() || !other.broken().empty())
    return std::nullopt;
  Differences changes = ChangesBetween(other, entry);
  const int change_count = static_cast<int>(changes.size());
  // A toolkit may need another host compiler than the base toolkit does.
  if (DiffersAlong(changes, AxisId::kToolkit))
    std::erase_if(changes, [](const v1::Difference& change) {
      return IsAlong(change, AxisId::kHostCompiler);
    });
  const Axis* axis = changes.size() == 1 ? FindAxis(changes[0].what()) : nullptr;
  if (axis == nullptr || !axis->has_versions()) return std::nullopt;
  const std::string version = RecordedVersion(*axis, other);
  if (!OlderVersion()(version, RecordedVersion(*axis, entry))) return std::nullopt;
  if (axis->id == AxisId::kToolkit && !VersionCovers(base_toolkit, version)) return std::nullopt;
  const bool same_driver = axis->id != AxisId::kDriver;
  return Suitability(same_driver, -change_count, -axis->blame_rank, VersionNumbers(version));
}

}  // namespace

const v1::Entry* ReferenceFor(const v1::Entry& entry, const std::vector<v1::Entry>& tonight,
                              const std::string& base_toolkit) {
  const v1::Entry* reference = nullptr;
  std::optional<Suitability> best;
  for (const v1::Entry& other : tonight) {
    const std::optional<Suitability> suitability = SuitabilityOf(other, entry, base_toolkit);
    if (!suitability || suitability < best) continue;
    best = suitability;
    reference = &other;
  }
  return reference;
}

}  // namespace warpwatch
