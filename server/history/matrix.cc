#include "server/history/matrix.h"

#include <fmt/ranges.h>
#include <ranges>

#include "lib/compare/selection.h"
#include "lib/compare/verdict.h"
#include "lib/report/headline.h"
#include "lib/text/version.h"
#include "server/history/past.h"

namespace warpwatch {
namespace {

template <class Field>
Strings ValuesOf(const std::vector<v1::Entry>& entries, const Field& field) {
  std::set<std::string> values;
  for (const v1::Entry& entry : entries) values.insert(std::invoke(field, entry));
  return {values.begin(), values.end()};
}

void AddOptions(const std::vector<v1::Entry>& entries, MatrixOptions& options) {
  options.sweeps = ValuesOf(entries, [](const v1::Entry& entry) { return entry.track().sweep(); });
  options.gpus = ValuesOf(entries, [](const v1::Entry& entry) {
    return entry.track().gpu().empty() ? entry.track().arch() : entry.track().gpu();
  });
  options.drivers = ValuesOf(entries, &v1::Entry::driver);
}

// Regressions come first, then speed-ups, and then the rest; within each, the largest change.
std::pair<int, double> OrderOfCell(const MatrixCell& cell) {
  const v1::Verdict verdict = cell.judged.verdict();
  const double size = cell.judged.has_ratio() ? std::abs(std::log(cell.judged.ratio())) : 0;
  if (IsRegression(verdict) || verdict == v1::VERDICT_FASTER) return {Rank(verdict), -size};
  return {Rank(v1::VERDICT_FASTER) + 1, -size};
}

// The verdict on a benchmark as a whole, as a row.
v1::KernelComparison TotalRow(const v1::Comparison& comparison) {
  v1::KernelComparison row;
  const v1::Timing& total = comparison.gpu_time();
  row.set_verdict(Works(comparison.candidate()) ? total.verdict() : v1::VERDICT_BROKEN);
  if (total.has_ratio()) row.set_ratio(total.ratio());
  return row;
}

class MatrixMaker {
 public:
  MatrixMaker(Transaction& transaction, Matrix& matrix, absl::Time now)
      : transaction_(transaction), results_(transaction), matrix_(matrix), now_(now) {}

  absl::Status Run() {
    MatrixChoice& choice = matrix_.choice;
    if (choice.filter.suite().empty()) choice.filter.set_suite(matrix_.options.suites.front());
    RETURN_IF_ERROR(CheckSuite(transaction_, choice.filter.suite()));
    entries_ = LatestEntries(transaction_, choice.filter.suite());
    AddOptions(entries_, matrix_.options);
    RETURN_IF_ERROR(FilterEntries(choice.filter, entries_, matrix_.notes));
    if (entries_.empty()) return absl::NotFoundError("the suite has no results");
    if (!choice.by_lane) {
      const auto lane_of = [](const v1::Entry& entry) { return entry.track().lane(); };
      choice.by_lane = ValuesOf(entries_, &v1::Entry::toolkit).size() == 1 &&
                       ValuesOf(entries_, lane_of).size() > 1;
    }
    by_lane_ = *choice.by_lane;
    AddColumns();
    RETURN_IF_ERROR(ChooseBase());
    if (matrix_.columns.size() == 1) {
      for (const v1::Entry& entry : PairingOf(RequestFor(base_)).on_both_sides)
        FillCells(entry, entry, base_, nullptr);
    }
    for (std::size_t column = 0; column < matrix_.columns.size(); ++column) {
      if (column != base_) CompareColumn(column);
    }
    return absl::OkStatus();
  }

 private:
  const std::string& KeyOf(const v1::Entry& entry) const {
    return by_lane_ ? entry.track().lane() : entry.toolkit();
  }

  void AddColumns() {
    std::map<std::string, const v1::Entry*> newest;
    for (const v1::Entry& entry : entries_) newest[KeyOf(entry)] = &entry;
    for (const auto& [key, entry] : newest) keys_.push_back(key);
    std::ranges::stable_sort(keys_, OlderVersion(),
                             [&](const std::string& key) { return newest[key]->toolkit(); });
    for (const std::string& key : keys_)
      matrix_.columns.push_back({key.empty() ? "unknown" : key, newest[key]->time()});
  }

  absl::Status ChooseBase() {
    std::string& wanted = matrix_.choice.base;
    if (wanted.empty()) {
      // A sweep's base is its first variant.
      const auto own = std::find_if(entries_.rbegin(), entries_.rend(), [](const v1::Entry& entry) {
        return entry.job() != 0 && entry.variant() == 0;
      });
      base_ = own == entries_.rend() ? 0 : std::ranges::find(keys_, KeyOf(*own)) - keys_.begin();
    } else {
      base_ =
          std::ranges::find(matrix_.columns, wanted, &MatrixColumn::name) - matrix_.columns.begin();
      for (std::size_t i = keys_.size(); i-- > 0 && base_ == keys_.size();) {
        if (VersionCovers(wanted, keys_[i])) base_ = i;
      }
    }
    if (base_ == keys_.size()) {
      return Error(absl::StatusCode::kNotFound, "\"{}\" cannot be the base; the results have {}",
                   wanted, fmt::join(keys_, ", "));
    }
    wanted = matrix_.columns[base_].name;
    return absl::OkStatus();
  }

  v1::CompareHistoryRequest RequestFor(std::size_t column) const {
    const std::string prefix = by_lane_ ? kExactLane : kExactToolkit;
    v1::CompareHistoryRequest request = matrix_.choice.filter;
    request.mutable_base()->set_lane(prefix + keys_[base_]);
    request.mutable_candidate()->set_lane(prefix + keys_[column]);
    return request;
  }

  Pairing PairingOf(const v1::CompareHistoryRequest& request) const {
    return PairEntries(EntriesOfSide(entries_, request.base()),
                       EntriesOfSide(entries_, request.candidate()), request);
  }

  void CompareColumn(std::size_t index) {
    MatrixColumn& column = matrix_.columns[index];
    column.request = RequestFor(index);
    const Pairing pairing = PairingOf(column.request);
    v1::CompareHistoryResponse compared = ComparePairs(pairing, results_);
    column.headline = HeadlineOf(compared.comparisons());
    column.safety = AssessSafety(pairing, compared, by_lane_, now_);
    double base_seconds = 0;
    double seconds = 0;
    bool is_whole = true;
    for (int i = 0; i < compared.comparisons_size(); ++i) {
      v1::Comparison& comparison = *compared.mutable_comparisons(i);
      if (comparison.gpu_time().has_ratio()) {
        is_whole &= HasComparableTotal(comparison);
        base_seconds += comparison.gpu_time().base_seconds();
        seconds += comparison.gpu_time().candidate_seconds();
      }
      const auto& [base, candidate] = pairing.pairs[i];
      FillCells(base, base, base_, nullptr);
      FillCells(base, candidate, index, &comparison);
    }
    if (base_seconds > 0 && is_whole) column.total_ratio = seconds / base_seconds;
    for (const v1::Entry& entry : pairing.only_base) FillCells(entry, entry, base_, nullptr);
    for (const v1::Entry& entry : pairing.only_candidate) FillCells(entry, entry, index, nullptr);
  }

  // Puts the results of `entry` into the rows of `subject`, with the verdicts of `comparison`.
  void FillCells(const v1::Entry& subject, const v1::Entry& entry, std::size_t column,
                 v1::Comparison* comparison) {
    if (!filled_.emplace(entry.entry(), column).second) return;
    std::map<std::string, v1::KernelComparison*> judged;
    if (comparison != nullptr) {
      for (v1::KernelComparison& row : *comparison->mutable_kernels()) judged[row.name()] = &row;
    }
    for (const SeriesColumn& stored : results_.Of(entry).columns) {
      const StoredFigures& figures = stored.cells[0];
      const bool is_total = stored.kind() == SeriesKind::kTotal;
      // A broken benchmark has no figures, and is shown in its total's row.
      const bool broken = figures.broken != nullptr || (is_total && !entry.broken().empty());
      if (!figures.present() && !broken) continue;
      MatrixCell cell{.series = stored.series.series(), .figures = figures, .broken = broken};
      if (is_total && comparison != nullptr) {
        cell.judged = TotalRow(*comparison);
      } else if (const auto row = judged.extract(stored.series.name())) {
        cell.judged = std::move(*row.mapped());
      }
      // A kernel whose signature changed goes into the row of the base's kernel.
      const std::string& base_name = cell.judged.base_name();
      RowOf(subject, base_name.empty() ? stored.series.name() : base_name, stored.series.unit())
          .cells[column] = std::move(cell);
    }
    // What remains is in the base alone.
    for (const auto& [name, row] : judged)
      RowOf(subject, name, "").cells[column].judged = std::move(*row);
  }

  MatrixRow& RowOf(const v1::Entry& subject, const std::string& name, const std::string& unit) {
    const auto [place, is_new] =
        positions_.try_emplace({subject.entry(), name}, matrix_.rows.size());
    if (is_new) {
      const v1::Entry& kept = matrix_.entries.try_emplace(subject.entry(), subject).first->second;
      matrix_.rows.push_back({&kept, name, unit, std::vector<MatrixCell>(keys_.size())});
    }
    return matrix_.rows[place->second];
  }

  Transaction& transaction_;
  EntryResults results_;
  Matrix& matrix_;
  const absl::Time now_;
  bool by_lane_ = false;
  std::vector<v1::Entry> entries_;
  // Each column's toolkit or lane.
  Strings keys_;
  std::size_t base_ = 0;
  // Keyed by an entry's number and a kernel's name.
  std::map<std::pair<std::int64_t, std::string>, std::size_t> positions_;
  // The entries that are in a column already.
  std::set<std::pair<std::int64_t, std::size_t>> filled_;
};

}  // namespace

Matrix MakeMatrix(Transaction& transaction, MatrixChoice choice, absl::Time now) {
  Matrix matrix{.choice = std::move(choice), .options = {.suites = SuiteNames(transaction)}};
  if (matrix.options.suites.empty()) return matrix;
  matrix.error = MatrixMaker(transaction, matrix, now).Run();
  const std::string& text = matrix.choice.kernel;
  if (!text.empty()) {
    std::erase_if(matrix.rows, [&](const MatrixRow& row) {
      return !NameHas(row.name, text) && !NameHas(row.entry->track().benchmark(), text);
    });
  }
  std::ranges::stable_sort(matrix.rows, {}, [](const MatrixRow& row) {
    return std::ranges::min(row.cells | std::views::transform(OrderOfCell));
  });
  return matrix;
}

}  // namespace warpwatch
