// Usage: detection [SERIES [SEED]] | --steady [SEEDS] | --real FILE
//
// Scores warpwatch's regression detector against the rules of Conbench and Perfherder. Each series
// is a simulated year of nightly results, made of recorded GPU noise with injected steps, spikes
// and drift. Suspects are not confirmed by reruns here, so a real sweep raises fewer false alerts.
//
// The other two forms import one result after another. With --steady, 1,000 series have only 1%
// noise. With --real, each line of FILE is "NAME TIME VALUE", and a larger value is worse.
#include <fmt/ranges.h>
#include <random>

#include "bench/rival_rules.h"
#include "lib/files/files.h"
#include "lib/schedule/dates.h"
#include "lib/stats/interval.h"
#include "server/history/detect.h"
#include "tests/support/imports_in_turn.h"
#include "tests/support/source_file.h"

namespace warpwatch {
namespace {

constexpr int kNights = 365;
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

// Returns the nights on which it raises an alert.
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
      member.lasts = member.lasts && !detector.EndingOf(member.suspect, member.since);
    for (const v1::Suspect& suspect : detector.Suspects()) {
      const absl::Time since = absl::FromUnixSeconds(suspect.bad_entry());
      if (suspect.lone() || !detector.IsCurrent(suspect)) continue;
      known.push_back({.suspect = suspect, .since = since, .lasts = true});
      alerts.push_back(night);
    }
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

void ScoreSteadySeries(int seeds) {
  constexpr int kSeries = 1000;
  constexpr int kImports = 30;
  std::size_t raised = 0;
  for (int seed = 1; seed <= seeds; ++seed) {
    std::mt19937 random(seed);
    std::lognormal_distribution<double> noise(0, 0.01);
    std::vector<std::vector<double>> series(kSeries, std::vector<double>(kImports));
    for (std::vector<double>& values : series)
      std::ranges::generate(values, [&] { return noise(random); });
    raised += ImportInTurn(series).ever_raised.size();
  }
  fmt::print("{} raised in {} of {} series and {} imports\n", Count(raised, "regression"),
             Count(seeds, "run"), kSeries, kImports);
}

// Alerts on one night count as one regression, as warpwatch groups them.
void ScoreRealSeries(const std::string& path) {
  std::map<std::string, std::map<double, double>> by_name;
  for (const std::string& line : Split(ReadFile(path).value(), "\n")) {
    const Strings words = Split(line, " ");
    by_name[words.at(0)][std::stod(words.at(1))] = std::stod(words.at(2));
  }
  std::vector<std::vector<double>> series;
  std::set<int> conbench, perfherder;
  for (const auto& [name, by_time] : by_name) {
    std::vector<double>& values = series.emplace_back();
    for (const auto& [time, value] : by_time) values.push_back(value);
    std::ranges::copy(ConbenchAlerts(values), std::inserter(conbench, conbench.end()));
    std::ranges::copy(PerfherderAlerts(values), std::inserter(perfherder, perfherder.end()));
  }
  const ImportedInTurn found = ImportInTurn(series);
  fmt::print("{} series of {} results; each rule's regressions, by position\n", series.size(),
             series.at(0).size());
  const auto print = [](const char* rule, const auto& positions) {
    fmt::print("  {:28} {:3}: {}\n", rule, positions.size(), fmt::join(positions, " "));
  };
  print("warpwatch, at the end", found.standing);
  print("warpwatch, at any time", found.ever_raised);
  print("Conbench, when it alerts", conbench);
  print("Perfherder, when it alerts", perfherder);
}

int Main(const Strings& arguments) {
  if (!arguments.empty() && arguments[0] == "--steady") {
    ScoreSteadySeries(arguments.size() > 1 ? std::stoi(arguments[1]) : 1);
    return 0;
  }
  if (!arguments.empty() && arguments[0] == "--real") {
    ScoreRealSeries(arguments.at(1));
    return 0;
  }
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
      scores["Conbench"].Add(year, ConbenchAlerts(year.values));
      scores["Perfherder"].Add(year, PerfherderAlerts(year.values));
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
