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

// Matches the first words of a message. Pasting may have put several messages on one line, broken
// a line inside a heading such as "ptxas info :", or lost the heading.
const RE2& MessageStartPattern() {
  // "ptxas info", "ptxas : info" and "ptxas . " are headings, but "ptxas.exe" and "-Xptxas -v" are
  // not. The driver's linker names no tool, and prints "info    :".
  constexpr char kHeading[] =
      R"((?:ptxas|nvlink)(?:[\s:]*(?:info|warning|error|fatal)|\s+\.(?:\s|$))|)"
      R"(\b(?:ptxas|nvlink)[\s:]*$|\binfo\s+:)";
  constexpr char kReport[] =
      R"(Compiling\s+entry\s+function|Function\s+properties\s+for|Registers\s+are\s+spilled|)"
      R"(Used\s+\d+\s+registers|used\s+\d+\s+registers,\s+(?:used\s|\d+\s+stack))";
  constexpr char kCuobjdump[] =
      R"(Function [\w$]+:|Function(?: .*:)?\s*$|REG:|arch = sm_|\barch(?: =)?\s*$)";
  constexpr char kStackFrame[] = R"(\d+\s+bytes\s+stack)";
  static const RE2 kPattern(fmt::format(R"((?:{0})[\s:]*(?:{1})?|{1}|{2}|{3})", kHeading, kReport,
                                        kCuobjdump, kStackFrame));
  return kPattern;
}

// Whether the text ends with one of the words that a message can end with.
bool EndsLikeMessage(std::string_view text) {
  static const LazyRE2 kLastWord = {
      R"((?:[gsl]mem|cmem\[\d+\]|loads|registers|barriers|size|textures|\bms|sm_\d+[af]?\)|':?)\s*$)"};
  return !text.empty() && RE2::PartialMatch({text.data(), text.size()}, *kLastWord);
}

// See LogMessage::stream.
std::string_view StreamOf(std::string_view line) {
  line = Trim(line);
  const std::size_t end = line.find_first_not_of("0123456789", line.starts_with('#') ? 1 : 0);
  if (end == std::string::npos || end == 0) return "";
  if (line.starts_with('#')) return end > 1 ? line.substr(0, end) : "";
  return line[end] == '>' ? line.substr(0, end + 1) : "";
}

// If `prefix` starts a comment or a quotation, removes the marker that continues it from the line.
std::string_view WithoutCommentMarker(std::string_view line, std::string_view prefix) {
  prefix = Trim(prefix);
  const std::string_view marker = prefix.substr(0, prefix.find_first_not_of("/*#>;!%- \t"));
  if (marker.empty()) return line;
  return line.substr(std::min(line.find_first_not_of(std::string(marker) + " \t"), line.size()));
}

// Removes a line prefix such as a timestamp, whose numbers and spacing may differ from
// `whole_prefix`. If the line has no such prefix, at most a comment marker is removed.
std::string_view WithoutPrefix(std::string_view line, std::string_view whole_prefix) {
  std::string_view rest = line;
  const auto skip = [](std::string_view& text, const char* characters) {
    text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
  };
  for (std::string_view prefix = Trim(whole_prefix); !prefix.empty(); skip(prefix, " \t")) {
    skip(rest, " \t");
    if (rest.empty()) return rest;
    if (absl::ascii_isdigit(prefix[0]) && absl::ascii_isdigit(rest[0])) {
      skip(prefix, "0123456789");
      skip(rest, "0123456789");
    } else if (prefix[0] == rest[0]) {
      prefix.remove_prefix(1);
      rest.remove_prefix(1);
    } else {
      return WithoutCommentMarker(line, whole_prefix);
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
    const std::string stream(StreamOf(line));
    Pending& continued = pending_[pending_.contains(stream) ? stream : last_stream_];
    Span start = FindStart(line, 0, /*frame_starts=*/!continued.TakesMoreLines());
    if (start.begin == std::string::npos) {
      AppendContinuation(continued, line);
      return;
    }
    last_stream_ = stream;
    Pending& pending = pending_[stream];
    // The text before a message is a line prefix, the end of the previous message, or both.
    const std::string_view before = line.substr(0, start.begin);
    AppendContinuation(pending, before);
    if (before != pending.prefix && (pending.lines == 0 || !EndsLikeMessage(before)))
      pending.prefix = before;
    while (start.begin != std::string::npos) {
      const Span next = FindStart(line, start.end, /*frame_starts=*/false);
      Flush(pending);
      pending.message.stream = stream;
      pending.message.text = line.substr(start.begin, next.begin - start.begin);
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

    bool TakesMoreLines() const {
      if (lines < kMaxLines) return lines > 0;
      // "unction" matches both "Function" and "function".
      return lines < kMaxLinesWithName && message.text.find("unction") != std::string::npos;
    }
  };

  // The place of a message's first words in a line.
  struct Span {
    std::size_t begin = std::string::npos;
    std::size_t end = std::string::npos;
  };

  // Finds the first message at or after `from`. "N bytes stack frame" continues the message before
  // it, unless `frame_starts` says that there is none.
  static Span FindStart(std::string_view line, std::size_t from, bool frame_starts) {
    re2::StringPiece match;
    while (MessageStartPattern().Match({line.data(), line.size()}, from, line.size(),
                                       RE2::UNANCHORED, &match, /*nsubmatch=*/1)) {
      const std::size_t begin = match.data() - line.data();
      from = begin + match.size();
      const bool is_frame = absl::ascii_isdigit(match[0]);
      if (frame_starts || !is_frame) return {begin, from};
    }
    return {};
  }

  static void AppendContinuation(Pending& pending, std::string_view line) {
    if (!pending.TakesMoreLines()) return;
    line = WithoutPrefix(line, pending.prefix);
    if (Trim(line).empty()) return;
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

void VisitLog(std::string_view log, const std::function<void(std::string_view)>& visit_line,
              const std::function<void(const LogMessage&)>& visit_message) {
  MessageSplitter splitter(visit_message);
  std::string converted;
  while (!log.empty()) {
    const std::size_t end =
        std::ranges::find_if(log, [](char c) { return c == '\n' || c == '\r'; }) - log.begin();
    std::string_view line = log.substr(0, end);
    if (!IsPlainText(line)) {
      converted = ToPlainText(line);
      line = converted;
    }
    visit_line(line);
    splitter.AddLine(line);
    log.remove_prefix(std::min(end + 1, log.size()));
  }
  splitter.Finish();
}

}  // namespace warpwatch
