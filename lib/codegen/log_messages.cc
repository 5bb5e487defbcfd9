#include "lib/codegen/log_messages.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <re2/re2.h>

#include <map>

#include "lib/text/text.h"

namespace warpwatch {
namespace {

// The number of lines that a wrapped message can span. A message that names a function gets more,
// because a template's name can fill pages.
constexpr int kMaxLines = 8;
constexpr int kMaxLinesWithName = 400;

// Removes terminal escapes, typographic characters and Markdown's escaped underscores.
std::string ToPlainText(std::string_view line) {
  static const LazyRE2 kEscape = {R"(\x1b\[[\d;?]*[A-Za-z])"};
  std::string text = ValidText(line);
  RE2::GlobalReplace(&text, *kEscape, "");
  return absl::StrReplaceAll(text, {{"‘", "'"},
                                    {"’", "'"},
                                    {"“", "'"},
                                    {"”", "'"},
                                    {"\u00A0", " "},
                                    {"\uFEFF", ""},
                                    {"\\_", "_"}});
}

bool IsPlainText(std::string_view line) {
  return line.find("\\_") == std::string::npos &&
         std::ranges::all_of(line, [](char c) { return c == '\t' || (c >= ' ' && c <= '~'); });
}

// "ptxas info :" and "ptxas . " start messages; "ptxas.exe" and "-Xptxas -v" do not.
bool StartsWithSeverity(std::string_view text) {
  const std::size_t word = text.find_first_not_of(" \t");
  if (word == 0 || word == std::string::npos) return false;
  text.remove_prefix(word);
  return std::ranges::any_of(std::array{"info", "warning", "error", "fatal", ". "},
                             [&](const char* kind) { return text.starts_with(kind); });
}

// The position of the first message at or after `from`. Pasting may have put several on one line.
std::size_t FindMessageStart(std::string_view line, std::size_t from) {
  std::size_t first = std::string::npos;
  for (const std::string_view tool : {"ptxas", "nvlink"}) {
    std::size_t at = line.find(tool, from);
    while (at != std::string::npos && !StartsWithSeverity(line.substr(at + tool.size())))
      at = line.find(tool, at + 1);
    first = std::min(first, at);
  }
  if (first != std::string::npos || from > 0) return first;
  // The remaining cases are the lines of cuobjdump.
  if (const std::size_t at = line.find("Function ");
      at != std::string::npos && Trim(line).ends_with(':'))
    return at;
  return std::min(line.find("REG:"), line.find("arch = sm_"));
}

// See LogMessage::stream.
std::string_view StreamOf(std::string_view line) {
  line = Trim(line);
  const std::size_t end = line.find_first_not_of("0123456789", line.starts_with('#') ? 1 : 0);
  if (end == std::string::npos || end == 0) return "";
  if (line.starts_with('#')) return end > 1 ? line.substr(0, end) : "";
  return line[end] == '>' ? line.substr(0, end + 1) : "";
}

// Removes a line prefix such as a timestamp, whose numbers and spacing may differ from `prefix`.
// Returns the whole line if it has no such prefix.
std::string_view WithoutPrefix(std::string_view line, std::string_view prefix) {
  std::string_view rest = line;
  const auto skip = [](std::string_view& text, const char* characters) {
    text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
  };
  for (prefix = Trim(prefix); !prefix.empty(); skip(prefix, " \t")) {
    skip(rest, " \t");
    if (rest.empty()) return rest;
    if (absl::ascii_isdigit(prefix[0]) && absl::ascii_isdigit(rest[0])) {
      skip(prefix, "0123456789");
      skip(rest, "0123456789");
    } else if (prefix[0] == rest[0]) {
      prefix.remove_prefix(1);
      rest.remove_prefix(1);
    } else {
      return line;
    }
  }
  return rest;
}

// Assembles lines into messages. Each stream has one pending message, which takes continuation
// lines until the stream's next message starts.
class MessageSplitter {
 public:
  explicit MessageSplitter(const std::function<void(const LogMessage&)>& visit) : visit_(visit) {}

  void AddLine(std::string_view line) {
    std::size_t start = FindMessageStart(line, 0);
    const std::string stream(StreamOf(line));
    if (start == std::string::npos) {
      const std::string& owner = pending_.contains(stream) ? stream : last_stream_;
      AppendContinuation(pending_[owner], line);
      return;
    }
    last_stream_ = stream;
    Pending& pending = pending_[stream];
    // The text before a message is either the end of the previous message or a line prefix.
    const std::string_view before = line.substr(0, start);
    if (before.find("bytes") != std::string::npos) {
      AppendContinuation(pending, before);
    } else {
      pending.prefix = before;
    }
    while (start != std::string::npos) {
      const std::size_t next = FindMessageStart(line, start + 1);
      Flush(pending);
      pending.message.stream = stream;
      pending.message.text = line.substr(start, next - start);
      pending.lines = 1;
      start = next;
    }
  }

  void Finish() {
    for (auto& [stream, pending] : pending_) Flush(pending);
  }

 private:
  struct Pending {
    LogMessage message;
    std::string prefix;
    int lines = 0;
  };

  static void AppendContinuation(Pending& pending, std::string_view line) {
    if (pending.lines == 0 || pending.lines >= kMaxLinesWithName) return;
    line = WithoutPrefix(line, pending.prefix);
    if (Trim(line).empty()) return;
    // "unction" matches both "Function" and "function".
    if (pending.lines >= kMaxLines && pending.message.text.find("unction") == std::string::npos)
      return;
    pending.message.text.append("\n").append(line);
    ++pending.lines;
  }

  void Flush(Pending& pending) {
    if (pending.lines > 0) visit_(pending.message);
    pending.lines = 0;
  }

  const std::function<void(const LogMessage&)>& visit_;
  std::map<std::string, Pending> pending_;
  std::string last_stream_;
};

}  // namespace

void VisitLogMessages(std::string_view log, const std::function<void(const LogMessage&)>& visit) {
  MessageSplitter splitter(visit);
  while (!log.empty()) {
    const std::size_t end =
        std::ranges::find_if(log, [](char c) { return c == '\n' || c == '\r'; }) - log.begin();
    const std::string_view line = log.substr(0, end);
    if (IsPlainText(line)) {
      splitter.AddLine(line);
    } else {
      splitter.AddLine(ToPlainText(line));
    }
    log.remove_prefix(std::min(end + 1, log.size()));
  }
  splitter.Finish();
}

}  // namespace warpwatch
