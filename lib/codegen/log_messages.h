// Picks the messages of ptxas, nvlink and cuobjdump out of a log, as it was saved or pasted.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace warpwatch {

struct LogMessage {
  // "2>" or "#11", where a build tool marks the output of parallel steps; otherwise empty.
  std::string stream;
  // The message from its first word on, without colours and typographic quotes. It may have been
  // wrapped, so the next few lines are appended without their prefixes, even if they are unrelated.
  std::string text;
};

// Visits every line, without colours and typographic quotes, and every message. The messages of
// each stream are visited in the order of the log.
void VisitLog(std::string_view log, const std::function<void(std::string_view)>& visit_line,
              const std::function<void(const LogMessage&)>& visit_message);

}  // namespace warpwatch
