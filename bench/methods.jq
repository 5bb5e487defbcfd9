# Summarises reports for bench/methods. They come in pairs: by replay, and then by whole runs.

def rounded: . * 100 | round / 100;
def percent: . * 100 | rounded;
def seconds($benchmark):
  [.runs[] | select(.benchmark == $benchmark).result.processes[].wall_seconds] | add;
def time_in(kernels): [kernels | .base_seconds // 0] | add // 0;
def is_precise: .whole | .ratio_high and .ratio_high - .ratio <= 0.01;
def is_decided_change: . == "VERDICT_SLOWER" or . == "VERDICT_FASTER";

[range(0; length; 2) as $i | .[$i] as $auto | .[$i + 1] as $whole | $auto.comparisons[] |
  .benchmark as $name | [$whole.comparisons[] | select(.benchmark == $name).kernels[]] as $rows |
  {
    name: $name,
    auto: ($auto | seconds($name)),
    whole: ($whole | seconds($name)),
    by_launch: (time_in(.kernels[] | select(.method == "METHOD_LAUNCH")) /
      ([time_in(.kernels[]), 1e-12] | max)),
    wrong: [.kernels[] | select(.output.state == "OUTPUT_STATE_WRONG").name],
    kernels: [.kernels[] | select(.ratio and .base_launches) | . as $row |
      .whole = ($rows[] | select(.name == $row.name and .ratio))]
  } | select(.auto and .whole)] |
(.[] | "\(.name): \(.auto | rounded) s against \(.whole | rounded) s, \(.by_launch | percent)% by launch"),
"in all: \(map(.auto) | add | rounded) s against \(map(.whole) | add | rounded) s",
"mean share of kernel time measured by launch: \(map(.by_launch) | add / length | percent)%",
"wrong outputs: \([.[].wrong[]])",
([.[].kernels[] | select(.method == "METHOD_LAUNCH" and .base_seconds / .base_launches >= 20e-6)] |
  map(select(.ratio - .whole.ratio | fabs > 0.01)) as $apart |
  "replayed kernels of 20 µs or more: \(length), of which \(length - ($apart | length)) agree within one point",
  "of those that whole runs measured to within one point: \(map(select(is_precise)) | length), of which \(
    $apart | map(select(is_precise)) | length) do not agree",
  ($apart[] | "  \(.name): \(.ratio - 1 | percent)% against \(.whole.ratio - 1 | percent)% ±\(
    (.whole.ratio_high // .whole.ratio) - .whole.ratio | percent)"),
  "opposite verdicts: \(map(select((.verdict | is_decided_change) and
    (.whole.verdict | is_decided_change) and .verdict != .whole.verdict).name))")
