// Stores sweeps and their nights. A night is one scheduled execution of a sweep.
#pragma once

#include <functional>
#include <optional>
#include <set>

#include "server/store/database.h"
#include "warpwatch/v1/sweep_service.pb.h"

namespace warpwatch {

// Adds the sweep, or replaces one of the same name if `replace` is true. Its `trees` are protected
// from deletion. Replacing a paused sweep does not resume it.
absl::Status StoreSweep(Database& database, const v1::Sweep& sweep,
                        const std::set<std::string>& trees, absl::Time next, bool replace);

// Returns the sweeps sorted by name. A non-empty `name` selects one sweep.
absl::StatusOr<std::vector<v1::Sweep>> ListSweeps(Database& database, const std::string& name = "");
absl::StatusOr<v1::Sweep> LoadSweep(Database& database, const std::string& name);

// Sets the time of the sweep's next night. No value pauses the sweep.
absl::Status ScheduleSweep(Database& database, const std::string& name,
                           std::optional<absl::Time> next);
absl::Status RemoveSweep(Database& database, const std::string& name);

// Begins a night, unless the sweep has one in progress.
absl::Status BeginNight(Database& database, const std::string& sweep);

// Begins a night for each sweep that is due, and schedules the following one for the time that
// `next` returns. Several servers may call this at the same time.
absl::Status BeginDueNights(
    Database& database,
    const std::function<absl::StatusOr<absl::Time>(const v1::Sweep&, absl::Time now)>& next);

struct StoredNight {
  v1::Night night;
  v1::Sweep sweep;
  // How long the night has been waiting for an unavailable worker. Empty if it is not waiting.
  std::optional<absl::Duration> waited;
};

absl::StatusOr<StoredNight> LoadNight(Database& database, std::int64_t night);
// Returns the numbers of the nights that are in one of these states, none of which may be ENDED.
absl::StatusOr<std::vector<std::int64_t>> UnendedNights(Database& database,
                                                        const std::vector<v1::NightState>& states);

// Ends the night with an error, so that its sweep can go on. Returns the night, or nothing if it
// had already ended.
std::optional<v1::Night> SetNightAside(Transaction& transaction, std::int64_t night,
                                       const std::string& error);

// Records whether the night is waiting for an unavailable worker.
absl::Status SetNightWaiting(Database& database, std::int64_t night, bool waiting);

// Calls `change` on a copy of the night and stores the result, in one transaction. Does nothing if
// the stored state is no longer `night.state()`, which means that another server has advanced the
// night.
absl::Status TransitionNight(Database& database, const v1::Night& night,
                             const std::function<absl::Status(Transaction&, v1::Night&)>& change);

}  // namespace warpwatch
