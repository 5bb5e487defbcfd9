#include "lib/formats/printed_metric.h"

#include <re2/re2.h>

#include <cmath>

#include "lib/text/text.h"

namespace warpwatch {

std::optional<v1::MetricSample> ReadPrintedMetric(const std::string& output,
                                                  const v1::Metric& metric) {
  // A unit or a full stop may follow the number. "1,234" is ambiguous, so it is rejected.
  static const LazyRE2 kNumber = {R"(\s*([-+]?\d*\.?\d*)(?:[eEdD]([-+]?\d+))?\D*)"};
  const RE2 pattern(metric.pattern(), RE2::Quiet);
  const Strings lines = Split(output, "\r\n");
  for (auto line = lines.rbegin(); line != lines.rend(); ++line) {
    std::string found, digits, exponent;
    if (!RE2::PartialMatch(*line, pattern, &found) ||
        !RE2::FullMatch(found, *kNumber, &digits, &exponent)) {
      continue;
    }
    const auto value = ParseNumber(digits + (exponent.empty() ? "" : "e" + exponent));
    if (!value) continue;
    v1::MetricSample sample;
    sample.set_name(metric.name());
    sample.set_value(*value);
    sample.set_unit(metric.unit());
    sample.set_higher_is_better(metric.higher_is_better());
    // The step is the value of the last digit that was printed: 0.01 for "3.25".
    const std::size_t point = digits.find('.');
    const auto decimals = static_cast<double>(point == digits.npos ? 0 : digits.size() - point - 1);
    sample.set_step(std::pow(10, ParseNumber(exponent).value_or(0) - decimals));
    return sample;
  }
  return std::nullopt;
}

}  // namespace warpwatch
