#include "lib/suite/window.h"

#include <re2/re2.h>

#include "lib/text/text.h"

namespace warpwatch {

absl::StatusOr<v1::Quick> ParseWindow(std::string_view text) {
  const std::string window = ValidText(Trim(text));
  v1::Quick quick;
  std::string name;
  std::uint64_t first = 0;
  std::uint64_t last = 0;
  if (Lower(window) == "profiler") {
    quick.set_profiler_range(true);
  } else if (RE2::FullMatch(window, R"((?i)nvtx:\s*(.+))", &name)) {
    quick.set_nvtx_range(name);
  } else if ((RE2::FullMatch(window, R"((\d+))", &last) && last > 0) ||
             (RE2::FullMatch(window, R"((\d+)\s*[-–])", &first) && first > 0) ||
             (RE2::FullMatch(window, R"((\d+)\s*[-–]\s*(\d+))", &first, &last) && first > 0 &&
              last >= first)) {
    quick.set_first_launch(first);
    quick.set_last_launch(last);
  } else {
    return BadInput(
        "must be nvtx:NAME, profiler, a number of launches, or a range of launches such as "
        "1001-1200, and not \"{}\"",
        window);
  }
  return quick;
}

}  // namespace warpwatch
