// The parts that a terminal report's full and condensed sections share.
#pragma once

#include "lib/report/kernel_groups.h"
#include "lib/text/text.h"

namespace warpwatch {

// A longer name loses the template arguments in which it agrees with the others.
inline constexpr std::size_t kNameWidthInTable = 48;

// The comparisons have the same variants and GPU model.
std::string SectionHeading(const ComparisonSet& section, bool coloured);

// The section's metrics if `metrics` is set, and otherwise its kernels, worst first.
std::vector<ReportRow> RowsOf(const ComparisonSet& section, bool all, bool metrics);

// The texts of the kernel's findings. A failure of the whole benchmark is left out, because it is
// printed once above the table.
Strings NotesOf(const v1::Comparison& comparison, const v1::KernelComparison& kernel);

// The row's verdict, or what says more than that.
std::string WordsFor(const ReportRow& row);

Strings KernelHeadings(bool timed);
Strings KernelCells(const ReportRow& row, const std::string& name, bool timed);

// "17 kernels: 2 slower, 15 same."; empty for a few rows.
std::string Tally(const std::vector<ReportRow>& rows, const char* noun);

}  // namespace warpwatch
