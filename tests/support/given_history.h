// Fills a farm's history with given results, by the server's own steps for nights and imports. No
// suspect can be rerun, so every regression is unconfirmed.
#pragma once

#include "lib/blobs/digest.h"
#include "lib/schedule/dates.h"
#include "server/history/imports.h"
#include "server/history/nights.h"
#include "server/store/results.h"
#include "server/store/sweeps.h"
#include "tests/support/checks.h"

namespace warpwatch {

// `entry` is text that changes a default entry. Each kernel has its time in seconds.
inline v1::Reading ReadingWith(const std::string& entry,
                               const std::map<std::string, double>& kernels) {
  v1::Reading reading = Proto<v1::Reading>(R"(entry {
      toolkit: '12.4.131' driver: '580.65' source: 'abc'
      track { suite: 's' sweep: 's' benchmark: 'b' gpu: 'NVIDIA H200' arch: 'sm_90' lane: '12.4' threshold: 0.01 } })");
  reading.mutable_entry()->MergeFrom(Proto<v1::Entry>(entry));
  for (const auto& [name, seconds] : kernels) {
    v1::NamedFigures& row = *reading.add_rows() = Proto<v1::NamedFigures>(
        "method: 'kernel' unit: 's' figures { error: 0.001 launches: 10 registers: 32 }");
    row.set_name(name);
    row.mutable_figures()->set_value(seconds);
  }
  return reading;
}

// Stores readings of one sweep as a night that began `age` ago, and takes it to its end.
inline v1::Night RunNight(Database& database, std::vector<v1::Reading> readings,
                          absl::Duration age = absl::ZeroDuration()) {
  const v1::Track track = readings.at(0).entry().track();
  v1::JobPlan plan;
  for (const v1::Reading& reading : readings)
    plan.add_comparisons()->set_benchmark(reading.entry().track().benchmark());
  v1::Night night;
  night.set_sweep(track.sweep());
  night.set_suite(track.suite());
  night.set_planned(readings.size());
  night.set_covered(readings.size());
  *night.mutable_start_time() = ToTimestamp(Must(database.Now()) - age);
  Must(database.Transact([&](Transaction& transaction) {
    // It counts as archived, since it has no tasks.
    const Row job =
        transaction.QueryRow(R"(
        INSERT INTO jobs (suite, variants, submitter, plan, report, purpose) VALUES ($1, '{}', 'sweep', $2, '', 'given')
        RETURNING id)",
                             {track.suite(), Parameter::Bytes(plan.SerializeAsString())});
    night.add_jobs(job.Integer("id"));
    MoveFutureNightsBefore(transaction, night);
    for (v1::Reading& reading : readings) {
      *reading.mutable_entry()->mutable_time() = night.start_time();
      reading.mutable_entry()->set_job(night.jobs(0));
      InsertReading(transaction, reading);
    }
    const Row inserted = transaction.QueryRow(
        R"(
        INSERT INTO nights (sweep, definition, state, report, started_at) VALUES ($1, '', 'recorded', $2, $3)
        RETURNING id)",
        {track.sweep(), Parameter::Bytes(night.SerializeAsString()), ToTime(night.start_time())});
    night.set_night(inserted.Integer("id"));
    return absl::OkStatus();
  }));
  while (night.state() != v1::NIGHT_STATE_ENDED) {
    Must(AdvanceNights(database, ""));
    night = Must(LoadNight(database, night.night())).night;
  }
  return night;
}

inline void ImportReading(Database& database, v1::Reading reading, absl::Time time,
                          bool remove = false) {
  *reading.mutable_entry()->mutable_time() = ToTimestamp(time);
  reading.set_digest(Digest(reading.SerializeAsString()));
  v1::ImportResultsRequest request;
  *request.add_readings() = std::move(reading);
  request.set_remove(remove);
  Must(ImportResults(database, request, {.role = v1::ROLE_ADMINISTRATOR}, ""));
}

}  // namespace warpwatch
