#include "lib/codegen/log_reports.h"

#include <absl/strings/ascii.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include <cmath>
#include <utility>

#include "lib/codegen/arch.h"
#include "lib/codegen/build_error.h"
#include "lib/codegen/callees.h"
#include "lib/codegen/compact_message.h"
#include "lib/codegen/kernel_name.h"
#include "lib/codegen/log_messages.h"
#include "lib/text/text.h"

namespace warpwatch {
namespace {

// Recovers a function's name from a log by undoing quoting, escaping and line wrapping.
std::string CleanFunctionName(std::string_view written) {
  std::string name(written);
  std::erase_if(name, [](char c) {
    const bool is_control = (c >= 0 && c < '\t') || (c > '\r' && c < ' ');
    return c == '\'' || c == '"' || c == '`' || c == '\\' || is_control;
  });
  const bool is_demangled = name.find('(') != std::string::npos;
  if (is_demangled) return fmt::to_string(fmt::join(Split(name, " \t\n"), " "));
  std::erase_if(name, absl::ascii_isspace);
  if (name.ends_with(':')) name.pop_back();
  // Markdown takes the underscore of "_Z" for the start of italics, and drops it.
  const std::string restored = "_" + name;
  return name.starts_with('Z') && ReadableName(restored) != restored ? restored : name;
}

// Names are matched without spaces, because wrapping may add or remove some in a demangled name.
std::string FunctionKey(std::string name) {
  std::erase(name, ' ');
  return name;
}

// The length of a heading such as "ptxasinfo:", any part of which may be missing. `text` has no
// whitespace.
std::size_t HeadingLength(std::string_view text) {
  std::size_t length = 0;
  for (const std::string_view word : {"ptxas", "nvlink", "info", "warning", "."}) {
    if (text.substr(length).starts_with(word)) length += word.size();
    length = std::min(text.find_first_not_of(':', length), text.size());
  }
  return length;
}

// The position of N in "N bytes stack frame". `original` must still have its whitespace, because
// the name before N may itself end in a digit.
std::size_t FindStackFrame(std::string_view original) {
  constexpr std::size_t kMaxWrappedLength = 40;
  for (std::size_t at = original.find("bytes"); at != std::string::npos;
       at = original.find("bytes", at + 1)) {
    const CompactMessage phrase(original.substr(at, kMaxWrappedLength));
    if (!phrase.text().starts_with("bytesstackframe")) continue;
    const std::size_t last_digit = original.find_last_of(kDigits, at);
    return original.find_last_not_of(kDigits, last_digit) + 1;
  }
  return std::string::npos;
}

// Reads those figures of "96 bytes stack frame, 124 bytes spill stores, 128 bytes spill loads" that
// the message has.
v1::Resources LocalMemoryIn(const CompactMessage& message) {
  v1::Resources figures;
  if (const auto bytes = message.NumberBefore("bytesstackframe")) figures.set_stack_bytes(*bytes);
  if (const auto bytes = message.NumberBefore("bytesspillstores"))
    figures.set_spill_store_bytes(*bytes);
  if (const auto bytes = message.NumberBefore("bytesspillloads"))
    figures.set_spill_load_bytes(*bytes);
  return figures;
}

// Reads the messages of one log stream. "Function properties" is printed for device functions too,
// so a function is recorded as a kernel only when its register count follows.
class StreamReader {
 public:
  StreamReader(std::string arch, LogReports& reports) : arch_(std::move(arch)), reports_(reports) {}

  void Read(std::string_view original) {
    constexpr std::string_view kProperties = "Functionpropertiesfor";
    const CompactMessage message(original);
    const std::size_t start = HeadingLength(message.text());
    if (message.text().substr(start).starts_with(kProperties)) {
      ReadProperties(message, start + kProperties.size());
      return;
    }
    // A stack frame whose "Function properties" line is missing follows some other message. Only a
    // comma makes it part of that message.
    const std::size_t frame = FindStackFrame(original);
    if (frame == std::string::npos || Trim(original.substr(0, frame)).ends_with(',')) {
      ReadOther(message, original);
      return;
    }
    ReadOther(CompactMessage(original.substr(0, frame)), original.substr(0, frame));
    ReadFrame(CompactMessage(original.substr(frame)));
  }

  // Empty if the stream's last "Compiling entry function" was followed by a register count.
  std::string UnfinishedKernel() const {
    const auto entry = entries_.find(last_entry_key_);
    return entry == entries_.end() ? "" : entry->second.name;
  }

 private:
  struct Entry {
    std::string name;
    std::string arch;
  };

  // The last three cases are the output of cuobjdump.
  void ReadOther(const CompactMessage& message, std::string_view original) {
    constexpr std::string_view kEntry = "Compilingentryfunction";
    constexpr std::string_view kCompileTime = "Compiletime=";
    constexpr std::string_view kFunction = "Function";
    const std::string_view text = message.text();
    const std::size_t start = HeadingLength(text);
    const std::string_view body = text.substr(start);
    if (body.starts_with(kEntry)) {
      ReadEntry(message, start + kEntry.size());
    } else if (body.starts_with("Used") || body.starts_with("used")) {
      ReadUsage(message);
    } else if (body.starts_with("(C75") || body.starts_with("PotentialPerformanceLoss")) {
      ReadNote(message.Original(start, text.size()));
    } else if (body.starts_with("Registersarespilled")) {
      ReadSpillWarning(message);
    } else if (body.starts_with(kCompileTime)) {
      const double milliseconds = message.DecimalAfter(kCompileTime).value_or(0);
      if (untimed_kernel_ && std::isfinite(milliseconds)) {
        v1::CompiledKernel& kernel = reports_.kernels[*untimed_kernel_].kernel;
        kernel.mutable_resources()->set_compile_seconds(milliseconds / 1000);
      }
      untimed_kernel_.reset();
    } else if (message.NumberBefore("bytesgmem")) {
      // Another run of ptxas starts.
      last_kernel_.reset();
      compiled_separately_ = false;
      run_arch_.clear();
      frames_without_arch_.clear();
    } else if (text.starts_with("arch=")) {
      arch_ = message.FindArch(0);
    } else if (original.starts_with(kFunction)) {
      const std::string_view rest = message.Original(kFunction.size(), text.size());
      current_function_ = CleanFunctionName(rest.substr(0, rest.find('\n')));
    } else if (text.starts_with("REG:")) {
      ReadCuobjdumpUsage(message);
    }
  }

  // "Compiling entry function 'NAME' for 'sm_80'". The name begins at `start`.
  void ReadEntry(const CompactMessage& message, std::size_t start) {
    const std::string_view text = message.text();
    const bool quoted = text.substr(start).starts_with('\'');
    std::size_t end =
        quoted ? text.find('\'', start + 1) : text.rfind("for", text.find("sm_", start));
    if (end == std::string::npos || end < start) end = text.size();
    const std::string name = CleanFunctionName(message.Original(start, end));
    last_entry_key_ = FunctionKey(name);
    run_arch_ = message.FindArch(end);
    entries_[last_entry_key_] = {name, run_arch_};
    for (const std::size_t index : std::exchange(frames_without_arch_, {}))
      reports_.frames[index].arch = run_arch_;
    last_kernel_.reset();
    // In a parallel build, another function may still be waiting for its stack frame.
    if (current_function_.empty() || frames_.contains(FunctionKey(current_function_)))
      current_function_ = name;
  }

  // "Function properties for NAME", then the stack frame. The name begins at `start`.
  void ReadProperties(const CompactMessage& message, std::size_t start) {
    const std::string_view text = message.text();
    untimed_kernel_.reset();
    const std::string_view rest = message.Original(start, text.size());
    if (text.substr(start).starts_with('\'')) {
      current_function_ = CleanFunctionName(rest.substr(0, rest.find('\'', 1)));
      ReadFrame(message);
      return;
    }
    const std::size_t frame = FindStackFrame(rest);
    if (frame == std::string::npos) {
      current_function_ = CleanFunctionName(rest.substr(0, rest.find('\n')));
      return;
    }
    current_function_ = CleanFunctionName(rest.substr(0, frame));
    // A parallel build may have printed unrelated text between the name and the frame.
    const std::string_view words = Trim(rest);
    const std::string first_word = CleanFunctionName(words.substr(0, words.find_first_of(" \t\n")));
    if (FunctionKey(first_word) == last_entry_key_) current_function_ = first_word;
    ReadFrame(CompactMessage(rest.substr(frame)));
  }

  void ReadFrame(const CompactMessage& message) {
    v1::Resources frame = LocalMemoryIn(message);
    if (!frame.has_stack_bytes()) return;
    const std::string key = FunctionKey(current_function_);
    if (!last_kernel_ && !entries_.contains(key)) compiled_separately_ = true;
    frames_[key] = reports_.frames.size();
    if (run_arch_.empty()) frames_without_arch_.push_back(reports_.frames.size());
    reports_.frames.push_back({.name = WithoutCloneSuffix(current_function_),
                               .frame = std::move(frame),
                               .after_kernel = last_kernel_,
                               .compiled_separately = compiled_separately_,
                               .arch = run_arch_});
  }

  // "Used 64 registers, 4096 bytes smem, 360 bytes cmem[0]", which completes a kernel's report. A
  // linker prints "used 64 registers, 96 stack, 4096 bytes smem, …".
  void ReadUsage(const CompactMessage& message) {
    const auto registers = message.NumberBefore("registers");
    if (!registers) return;
    const bool from_linker = message.text().starts_with("nvlink") || message.NumberBefore("stack");
    // The last properties may have been those of a device function that the kernel calls.
    const bool is_for_last_entry = !from_linker &&
                                   !entries_.contains(FunctionKey(current_function_)) &&
                                   entries_.contains(last_entry_key_);
    const std::string key = is_for_last_entry ? last_entry_key_ : FunctionKey(current_function_);
    Entry entry{std::exchange(current_function_, ""), from_linker ? message.FindArch(0) : ""};
    if (const auto found = entries_.extract(key)) entry = found.mapped();
    KernelReport& report = AddKernel(entry, from_linker ? Reporter::kLinker : Reporter::kPtxas);
    v1::Resources& resources = *report.kernel.mutable_resources();
    const std::optional<v1::Resources> frame = TakeFrame(key);
    resources = frame ? *frame : LocalMemoryIn(message);
    if (resources.has_stack_bytes()) report.own_stack_bytes = resources.stack_bytes();
    if (const auto stack = message.NumberBefore(from_linker ? "stack" : "bytescumulativestack"))
      resources.set_stack_bytes(std::max(*stack, resources.stack_bytes()));
    resources.set_registers(*registers);
    resources.set_shared_bytes(StaticSharedBytes(message.NumberBefore("bytessmem").value_or(0),
                                                 report.reporter, report.kernel.arch()));
    if (const auto bytes = message.SumBefore("bytescmem[")) resources.set_constant_bytes(*bytes);
    if (const auto count = message.NumberBefore("barriers")) resources.set_barriers(*count);
    // A note that names no function has the empty key, and belongs to the next kernel reported.
    for (const std::string& owner : {key, std::string()}) {
      if (auto notes = notes_.extract(owner))
        report.kernel.mutable_notes()->Add(notes.mapped().begin(), notes.mapped().end());
    }
    untimed_kernel_ = reports_.kernels.size() - 1;
    last_kernel_ = from_linker ? std::nullopt : untimed_kernel_;
  }

  // The stack frame of a function that has turned out to be a kernel.
  std::optional<v1::Resources> TakeFrame(const std::string& key) {
    const auto index = frames_.extract(key);
    if (!index) return std::nullopt;
    FrameReport& report = reports_.frames[index.mapped()];
    report.is_kernel = true;
    return report.frame;
  }

  // "REG:32 STACK:0 SHARED:0 LOCAL:0 CONSTANT[0]:360 TEXTURE:0 …".
  void ReadCuobjdumpUsage(const CompactMessage& message) {
    const auto registers = message.NumberAfter("REG:");
    // Only a kernel has constant bank 0, which holds its parameters. A line without "TEXTURE:" was
    // truncated, and may have lost the bank.
    const bool is_device_function =
        !message.NumberAfter("CONSTANT[0]:") && message.NumberAfter("TEXTURE:");
    if (current_function_.empty() || !registers || is_device_function) return;
    v1::CompiledKernel& kernel =
        AddKernel({std::exchange(current_function_, ""), ""}, Reporter::kCuobjdump).kernel;
    v1::Resources& resources = *kernel.mutable_resources();
    resources.set_registers(*registers);
    if (const auto bytes = message.NumberAfter("STACK:")) resources.set_stack_bytes(*bytes);
    if (const auto bytes = message.NumberAfter("SHARED:"))
      resources.set_shared_bytes(StaticSharedBytes(*bytes, Reporter::kCuobjdump, kernel.arch()));
  }

  // "Registers are spilled to local memory in function 'NAME', 8 bytes spill stores, …".
  void ReadSpillWarning(const CompactMessage& message) {
    constexpr std::string_view kBeforeName = "infunction";
    const std::string_view text = message.text();
    const std::size_t before_name = text.find(kBeforeName);
    const std::size_t after_name = text.rfind(',', text.find("bytesspillstores"));
    const v1::Resources spills = LocalMemoryIn(message);
    if (before_name == std::string::npos || after_name == std::string::npos ||
        !spills.has_spill_store_bytes())
      return;
    const std::string name =
        CleanFunctionName(message.Original(before_name + kBeforeName.size(), after_name));
    v1::Resources& worst = reports_.spill_warnings[WithoutCloneSuffix(name)];
    if (spills.spill_store_bytes() >= worst.spill_store_bytes()) worst = spills;
  }

  // "(C7510) Potential Performance Loss: … in the function 'NAME'". Code and name are optional.
  void ReadNote(std::string_view original) {
    static const LazyRE2 kNamed = {
        R"((?s)^(?:\((C75\d\d)\))?(.*?)\sin\s+(?:the\s+)?function\s+'([^']+)')"};
    static const LazyRE2 kUnnamed = {R"(^(?:\((C75\d\d)\))?(.*))"};
    std::string code, text, name;
    const re2::StringPiece all(original.data(), original.size());
    if (!RE2::PartialMatch(all, *kNamed, &code, &text, &name))
      RE2::PartialMatch(all, *kUnnamed, &code, &text);
    const std::string prefix = code.empty() ? "" : code + ": ";
    notes_[FunctionKey(CleanFunctionName(name))].push_back(
        fmt::format("{}{}", prefix, fmt::join(Split(text, " \t\n"), " ")));
  }

  KernelReport& AddKernel(const Entry& entry, Reporter reporter) {
    KernelReport& report = reports_.kernels.emplace_back();
    report.reporter = reporter;
    report.kernel.set_mangled_name(entry.name);
    report.kernel.set_arch(entry.arch.empty() ? arch_ : entry.arch);
    return report;
  }

  std::string arch_;
  LogReports& reports_;
  // What has been read about each function, by FunctionKey, until its register count arrives. The
  // frames are indexes into `reports_.frames`.
  std::map<std::string, Entry> entries_;
  std::map<std::string, std::size_t> frames_;
  std::map<std::string, Strings> notes_;
  std::string last_entry_key_;
  // The function whose properties were printed last.
  std::string current_function_;
  // Indexes into `reports_.kernels`: the kernel that the next "Compile time" message belongs to,
  // and the kernel that the next device function follows.
  std::optional<std::size_t> untimed_kernel_;
  std::optional<std::size_t> last_kernel_;
  // See FrameReport::compiled_separately.
  bool compiled_separately_ = false;
  // The arch of the current run of ptxas, and the frames that it reported before naming the arch.
  std::string run_arch_;
  std::vector<std::size_t> frames_without_arch_;
};

}  // namespace

std::uint32_t StaticSharedBytes(std::uint32_t printed_bytes, Reporter reporter,
                                std::string_view arch) {
  const bool includes_reserve = reporter == Reporter::kCuobjdump ||
                                (reporter == Reporter::kLinker && arch.starts_with("sm_90"));
  return includes_reserve ? WithoutReservedSharedBytes(printed_bytes, arch) : printed_bytes;
}

LogReports ReadLogReports(std::string_view log, const std::string& arch) {
  LogReports reports;
  std::map<std::string, StreamReader> readers;
  const auto check_for_error = [&](std::string_view line) {
    if (reports.build_error.empty() && IsBuildError(line))
      reports.build_error = FirstLines(Trim(line), 1);
    if (reports.process_failure.empty() && IsProcessFailure(line))
      reports.process_failure = FirstLines(Trim(line), 1);
  };
  VisitLog(log, check_for_error, [&](const LogMessage& message) {
    readers.try_emplace(message.stream, arch, reports).first->second.Read(message.text);
  });
  for (const auto& [stream, reader] : readers) {
    if (reports.unfinished_kernel.empty()) reports.unfinished_kernel = reader.UnfinishedKernel();
  }
  return reports;
}

}  // namespace warpwatch
