// Verdicts from the history's stored figures. The rules are those of a job's comparison; only the
// interval is made differently, since the history keeps a standard error in place of the samples.
#pragma once

#include "lib/history/result_table.h"
#include "warpwatch/v1/comparison.pb.h"

namespace warpwatch {

struct StoredVerdict {
  v1::Verdict verdict = v1::VERDICT_NOT_MEASURED;
  // Above 1 is worse. It is 0 if either side has no value.
  double ratio = 0;
  // Half the width of the interval of the ratio's logarithm.
  double margin = 0;
};

// Judges one series. Results of different runs get a wider interval than those of one run.
StoredVerdict JudgeStored(const v1::Entry& base, const StoredFigures& before,
                          const v1::Entry& candidate, const StoredFigures& after,
                          bool higher_is_better);

// Compares every series of two tables that have one entry each. The sides get no labels.
v1::Comparison CompareStored(const ResultTable& base, const ResultTable& candidate);

}  // namespace warpwatch
