// Usage: detection [SERIES [SEED]]
//
// Scores warpwatch's regression detector against the rules of Conbench and Perfherder. Each series
// is a simulated year of nightly results, made of recorded GPU noise with injected steps, spikes
// and drift. Suspects are not confirmed by reruns here, so a real sweep raises fewer false alerts.
#include <random>

#include "lib/files/files.h"
#include "lib/schedule/dates.h"
#include "lib/stats/interval.h"
#include "server/history/detect.h"
#include "tests/support/source_file.h"

namespace warpwatch {
namespace {

constexpr int kNights = 365;
// No change is injected during the first nights, so that every rule has some history.
constexpr int kWarmUpNights = 30;
// An alert counts as a detection up to this many nights after a change is complete.
constexpr int kNightsToDetect = 15;
constexpr int kNightsAfterStep = 4;
constexpr int kDriftNights = 60;
constexpr double kSpikeProbability = 0.01;

struct InjectedChange {
  int start = 0;
  // The last night on which an alert is attributed to this change.
  int end = 0;
  bool drift = false;
};

struct Year {
  std::vector<double> values, errors;
  std::vector<InjectedChange> changes;
};

// `recorded` holds one kernel's times in real processes. Each night averages `processes` of them.
Year Simulate(const std::vector<double>& recorded, int processes, std::mt19937& random) {
  const auto uniform = [&](double low, double high) {
    return std::uniform_real_distribution(low, high)(random);
  };
  // The factor of a step or spike: log-uniform from 3% to 50%.
  const auto size = [&] { return 1 + std::exp(uniform(std::log(0.03), std::log(0.5))); };
  Year year;
  double level = 1;
  double slope = 1;
  int next_change_from = kWarmUpNights;
  for (int night = 0; night < kNights; ++night) {
    if (night >= next_change_from) slope = 1;
    const bool leaves_time_to_detect = night + kDriftNights + kNightsToDetect < kNights;
    if (night >= next_change_from && leaves_time_to_detect) {
      // The yearly rates are 2 slowdowns, 1 speedup and 0.3 drifts.
      const double draw = uniform(0, kNights);
      if (draw < 2) {
        level *= size();
        next_change_from = night + kNightsAfterStep;
        year.changes.push_back({.start = night, .end = night + kNightsToDetect});
      } else if (draw < 3) {
        level /= size();
        next_change_from = night + kNightsAfterStep;
      } else if (draw < 3.3) {
        slope = 1 + uniform(0.0005, 0.002);
        next_change_from = night + kDriftNights;
        year.changes.push_back(
            {.start = night, .end = next_change_from + kNightsToDetect, .drift = true});
      }
    }
    level *= slope;
    std::vector<double> draws(processes);
    for (double& draw : draws) draw = recorded[random() % recorded.size()];
    const double spike = uniform(0, 1) < kSpikeProbability ? size() : 1;
    year.values.push_back(Mean(draws) * level * spike);
    year.errors.push_back(processes == 1 ? NAN : std::sqrt(NoiseOf(draws).variance / processes));
  }
  return year;
}

// Each of the three rules returns the nights on which it raises an alert.
std::vector<int> WarpwatchAlerts(const Year& year) {
  std::vector<int> alerts;
  std::vector<FiledSuspect> known;
  ResultTable table{.columns = {SeriesColumn()}};
  for (int night = 0; night < kNights; ++night) {
    v1::Entry& entry = table.entries.emplace_back();
    entry.set_entry(night);
    entry.set_job(night + 1);
    entry.mutable_time()->set_seconds(night);
    entry.mutable_track()->set_threshold(0.01);
    std::vector<StoredFigures>& cells = table.columns[0].cells;
    cells.push_back(
        {static_cast<float>(year.values[night]), static_cast<float>(year.errors[night])});
    if (std::ssize(cells) > kWindow) {
      table.entries.erase(table.entries.begin());
      cells.erase(cells.begin());
    }
    const Detector detector(table, known);
    for (FiledSuspect& member : known)
      member.lasts = member.lasts && !detector.RecoveryOf(member.suspect, member.since);
    for (const v1::Suspect& suspect : detector.Suspects()) {
      const absl::Time since = absl::FromUnixSeconds(suspect.bad_entry());
      if (suspect.lone() || !detector.IsCurrent(suspect)) continue;
      known.push_back({.suspect = suspect, .since = since, .lasts = true});
      alerts.push_back(night);
    }
  }
  return alerts;
}

// Alerts when a result is five standard deviations above the mean of up to 100 earlier results.
// Consecutive such nights count as one alert.
std::vector<int> ConbenchAlerts(const Year& year) {
  constexpr int kMaxHistory = 100;
  constexpr double kMinZScore = 5;
  std::vector<int> alerts;
  int last_outlier = 0;
  for (int night = kWarmUpNights; night < kNights; ++night) {
    const int count = std::min(night, kMaxHistory);
    const std::span before = std::span(year.values).subspan(night - count, count);
    const double mean = Mean(before);
    const double deviation = mean * std::sqrt(NoiseOf(before).variance);
    if (year.values[night] - mean <= kMinZScore * deviation) continue;
    if (last_outlier != night - 1) alerts.push_back(night);
    last_outlier = night;
  }
  return alerts;
}

struct WeightedWindow {
  double mean = 0;
  double variance_of_mean = 0;
};

// Summarizes `count` values, starting at `first` and moving in `direction` (1 or -1). The weights
// fall linearly with the distance from `first`.
WeightedWindow WeighWindow(const std::vector<double>& values, int first, int direction, int count) {
  const double total_weight = count * (count + 1) / 2.0;
  double mean = 0;
  for (int i = 0; i < count; ++i)
    mean += values[first + direction * i] * (count - i) / total_weight;
  double squares = 0;
  for (int i = 0; i < count; ++i) squares += std::pow(values[first + direction * i] - mean, 2);
  return {.mean = mean, .variance_of_mean = squares / (count - 1) / count};
}

// For each night, computes Welch's t between the 12 nights that start there and the 12 to 24 nights
// before. A night is a regression if its t is above 7 and a local maximum, and the slowdown is at
// least 2%. The alert comes when the last of the 12 nights is available.
std::vector<int> PerfherderAlerts(const Year& year) {
  constexpr int kNightsAfter = 12;
  constexpr int kMinNightsBefore = 12;
  constexpr int kMaxNightsBefore = 24;
  constexpr double kMinT = 7;
  constexpr double kMinRatio = 1.02;
  const std::span values(year.values);
  std::vector<double> t(kNights), ratios(kNights);
  int nights_since_change = kMinNightsBefore;
  for (int night = kMinNightsBefore; night + kNightsAfter <= kNights; ++night) {
    const int nights_before = std::clamp(nights_since_change, kMinNightsBefore, kMaxNightsBefore);
    const WeightedWindow before = WeighWindow(year.values, night - 1, -1, nights_before);
    const WeightedWindow after = WeighWindow(year.values, night, 1, kNightsAfter);
    t[night] = std::abs(after.mean - before.mean) /
               std::sqrt(before.variance_of_mean + after.variance_of_mean);
    ratios[night] = Mean(values.subspan(night, kNightsAfter)) /
                    Mean(values.subspan(night - nights_before, nights_before));
    nights_since_change = t[night] > kMinT ? 0 : nights_since_change + 1;
  }
  std::vector<int> alerts;
  for (int night = kWarmUpNights; night + kNightsAfter < kNights; ++night) {
    const bool is_peak = t[night] >= t[night - 1] && t[night] >= t[night + 1];
    if (t[night] > kMinT && is_peak && ratios[night] >= kMinRatio)
      alerts.push_back(night + kNightsAfter - 1);
  }
  return alerts;
}

// Returns the change that an alert on `night` is attributed to, or null for a false alert. Where
// changes overlap, one that is not yet `found` is preferred, and then a step over a drift.
const InjectedChange* AttributeAlert(const Year& year, int night,
                                     const std::set<const InjectedChange*>& found) {
  const InjectedChange* best = nullptr;
  for (const InjectedChange& change : year.changes) {
    if (night < change.start || night > change.end) continue;
    if (best == nullptr || found.contains(best) || (best->drift && !found.contains(&change)))
      best = &change;
  }
  return best;
}

struct Score {
  double steps = 0;
  double drifts = 0;
  double steps_found_within_3_nights = 0;
  double steps_found = 0;
  double drifts_found = 0;
  double repeated_alerts = 0;
  double false_alerts = 0;

  void Add(const Year& year, const std::vector<int>& alerts) {
    for (const InjectedChange& change : year.changes) {
      if (change.drift) {
        ++drifts;
      } else {
        ++steps;
      }
    }
    std::set<const InjectedChange*> found;
    for (const int night : alerts) {
      const InjectedChange* change = AttributeAlert(year, night, found);
      if (change == nullptr) {
        ++false_alerts;
        continue;
      }
      if (found.contains(change)) {
        ++repeated_alerts;
      } else if (change->drift) {
        ++drifts_found;
      } else {
        ++steps_found;
        if (night < change->start + 3) ++steps_found_within_3_nights;
      }
      found.insert(change);
    }
  }

  double F1() const {
    const double true_alerts = steps_found + drifts_found;
    const double all_alerts = true_alerts + false_alerts + repeated_alerts;
    return 2 * true_alerts / (all_alerts + steps + drifts);
  }
};

int Main(const Strings& arguments) {
  const int series = arguments.empty() ? 1000 : std::stoi(arguments[0]);
  std::vector<std::vector<double>> recordings;
  for (const std::string& line : Split(ReadFile(SourceFile("bench/noise.txt")).value(), "\n")) {
    const Strings words = Split(line, " ");
    if (words[0] == "#") continue;
    // A line has a toolkit, a kernel and a grid size, and then one time for each process.
    constexpr std::size_t kLabelWords = 3;
    std::vector<double>& times = recordings.emplace_back();
    for (std::size_t i = kLabelWords; i < words.size(); ++i) times.push_back(std::stod(words[i]));
  }
  for (const int processes : {6, 1}) {
    std::mt19937 random(arguments.size() > 1 ? std::stoi(arguments[1]) : 1);
    std::map<std::string, Score> scores;
    for (int i = 0; i < series; ++i) {
      const Year year = Simulate(recordings[i % recordings.size()], processes, random);
      scores["warpwatch"].Add(year, WarpwatchAlerts(year));
      scores["Conbench"].Add(year, ConbenchAlerts(year));
      scores["Perfherder"].Add(year, PerfherderAlerts(year));
    }
    fmt::print("{} series, {} a night, {} steps, {} drifts\n", series, Count(processes, "process"),
               scores["warpwatch"].steps, scores["warpwatch"].drifts);
    for (const auto& [name, score] : scores) {
      constexpr double kNightsPerMonth = 30.4;
      // This scales a count of alerts to one month of 1,000 series.
      const double monthly = 1000.0 / series * kNightsPerMonth / (kNights - kWarmUpNights);
      fmt::print(
          "  {:10}  steps within 3 nights {:5.1f}%, at all {:5.1f}%; drifts {:5.1f}%; a month for "
          "1,000 series: {:.2f} false, {:.2f} repeated; F1 {:.3f}\n",
          name, 100 * score.steps_found_within_3_nights / score.steps,
          100 * score.steps_found / score.steps, 100 * score.drifts_found / score.drifts,
          score.false_alerts * monthly, score.repeated_alerts * monthly, score.F1());
    }
  }
  return 0;
}

}  // namespace

}  // namespace warpwatch

int main(int argc, char** argv) { return warpwatch::Main({argv + 1, argv + argc}); }
