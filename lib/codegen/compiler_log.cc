#include "lib/codegen/compiler_log.h"

#include <absl/strings/ascii.h>
#include <re2/re2.h>

#include <map>
#include <optional>

#include "lib/codegen/arch.h"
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

// Reads the messages of one log stream. "Function properties" is printed for device functions too,
// so a function is recorded as a kernel only when its register count follows.
class StreamReader {
 public:
  StreamReader(std::string arch, std::vector<v1::CompiledKernel>& kernels)
      : arch_(std::move(arch)), kernels_(kernels) {}

  // The first three cases are the output of cuobjdump.
  void Read(std::string_view original) {
    constexpr std::string_view kFunction = "Function";
    const CompactMessage message(original);
    const std::string_view text = message.text();
    if (text.starts_with("arch=")) {
      arch_ = message.FindArch(0);
    } else if (text.starts_with(kFunction)) {
      const std::string_view first_line = original.substr(0, original.find('\n'));
      current_function_ = CleanFunctionName(first_line.substr(kFunction.size()));
    } else if (text.starts_with("REG:")) {
      ReadCuobjdumpUsage(message);
    } else {
      ReadInfo(message, original);
    }
  }

 private:
  // Reads a "ptxas info" or "nvlink info" message.
  void ReadInfo(const CompactMessage& message, std::string_view original) {
    constexpr std::string_view kEntry = "Compilingentryfunction";
    constexpr std::string_view kProperties = "Functionpropertiesfor";
    constexpr std::string_view kCompileTime = "Compiletime=";
    const std::string_view text = message.text();
    const std::size_t start = text.find_first_of(":.") + 1;
    const std::string_view body = text.substr(start);
    if (body.starts_with(kEntry)) {
      ReadEntry(message, start + kEntry.size());
    } else if (body.starts_with(kProperties)) {
      ReadProperties(message, start + kProperties.size());
    } else if (body.starts_with("Used") || body.starts_with("used")) {
      ReadUsage(message, /*from_linker=*/text.starts_with("nvlink"));
    } else if (body.starts_with("(C75") || body.starts_with("PotentialPerformanceLoss")) {
      ReadNote(original);
    } else if (body.starts_with(kCompileTime)) {
      const double milliseconds = message.DecimalAfter(kCompileTime).value_or(0);
      if (untimed_kernel_ && std::isfinite(milliseconds))
        kernels_[*untimed_kernel_].mutable_resources()->set_compile_seconds(milliseconds / 1000);
      untimed_kernel_.reset();
    } else {
      ReadFrame(message);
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
    entries_[last_entry_key_] = {name, message.FindArch(end)};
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

  // The position of N in "N bytes stack frame". `original` must still have its whitespace, because
  // the name before N may itself end in a digit.
  static std::size_t FindStackFrame(std::string_view original) {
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

  // "96 bytes stack frame, 124 bytes spill stores, 128 bytes spill loads".
  void ReadFrame(const CompactMessage& message) {
    const auto stack = message.NumberBefore("bytesstackframe");
    if (!stack) return;
    v1::Resources& frame = frames_[FunctionKey(current_function_)];
    frame.set_stack_bytes(*stack);
    if (const auto bytes = message.NumberBefore("bytesspillstores"))
      frame.set_spill_store_bytes(*bytes);
    if (const auto bytes = message.NumberBefore("bytesspillloads"))
      frame.set_spill_load_bytes(*bytes);
  }

  // "Used 64 registers, 4096 bytes smem, 360 bytes cmem[0]", which completes a kernel's report.
  void ReadUsage(const CompactMessage& message, bool from_linker) {
    const auto registers = message.NumberBefore("registers");
    // The last properties may have been those of a device function that the kernel calls.
    const bool is_for_last_entry = !from_linker &&
                                   !entries_.contains(FunctionKey(current_function_)) &&
                                   entries_.contains(last_entry_key_);
    const std::string key = is_for_last_entry ? last_entry_key_ : FunctionKey(current_function_);
    if (!registers || key.empty()) return;
    Entry entry{std::exchange(current_function_, ""), from_linker ? message.FindArch(0) : ""};
    if (const auto found = entries_.extract(key)) entry = found.mapped();
    v1::CompiledKernel& kernel = AddKernel(entry);
    v1::Resources& resources = *kernel.mutable_resources();
    if (const auto frame = frames_.extract(key)) resources = frame.mapped();
    resources.set_registers(*registers);
    const auto stack = message.NumberBefore(from_linker ? "stack" : "bytescumulativestack");
    if (stack && !resources.has_stack_bytes()) resources.set_stack_bytes(*stack);
    const std::uint32_t shared = message.NumberBefore("bytessmem").value_or(0);
    resources.set_shared_bytes(from_linker ? WithoutReservedSharedBytes(shared, kernel.arch())
                                           : shared);
    if (const auto bytes = message.SumBefore("bytescmem[")) resources.set_constant_bytes(*bytes);
    // A note that names no function has the empty key, and belongs to the next kernel reported.
    for (const std::string& owner : {key, std::string()}) {
      if (auto notes = notes_.extract(owner))
        kernel.mutable_notes()->Add(notes.mapped().begin(), notes.mapped().end());
    }
    untimed_kernel_ = kernels_.size() - 1;
  }

  // "REG:32 STACK:0 SHARED:0 LOCAL:0 CONSTANT[0]:360 TEXTURE:0 …".
  void ReadCuobjdumpUsage(const CompactMessage& message) {
    const auto registers = message.NumberAfter("REG:");
    // Only a kernel has constant bank 0, which holds its parameters. A line without "TEXTURE:" was
    // truncated, and may have lost the bank.
    const bool is_device_function =
        !message.NumberAfter("CONSTANT[0]:") && message.NumberAfter("TEXTURE:");
    if (current_function_.empty() || !registers || is_device_function) return;
    v1::CompiledKernel& kernel = AddKernel({std::exchange(current_function_, ""), ""});
    v1::Resources& resources = *kernel.mutable_resources();
    resources.set_registers(*registers);
    if (const auto bytes = message.NumberAfter("STACK:")) resources.set_stack_bytes(*bytes);
    if (const auto bytes = message.NumberAfter("SHARED:"))
      resources.set_shared_bytes(WithoutReservedSharedBytes(*bytes, kernel.arch()));
  }

  // "(C7510) Potential Performance Loss: … in the function 'NAME'". Code and name are optional.
  void ReadNote(std::string_view original) {
    static const LazyRE2 kNamed = {
        R"((?s)[^:]*:\s*(?:\((C75\d\d)\))?(.*?)\sin\s+(?:the\s+)?function\s+'([^']+)')"};
    static const LazyRE2 kUnnamed = {R"([^:]*:\s*(?:\((C75\d\d)\))?(.*))"};
    std::string code, text, name;
    const re2::StringPiece all(original.data(), original.size());
    if (!RE2::PartialMatch(all, *kNamed, &code, &text, &name))
      RE2::PartialMatch(all, *kUnnamed, &code, &text);
    const std::string prefix = code.empty() ? "" : code + ": ";
    notes_[FunctionKey(CleanFunctionName(name))].push_back(
        fmt::format("{}{}", prefix, fmt::join(Split(text, " \t\n"), " ")));
  }

  struct Entry {
    std::string name;
    std::string arch;
  };

  v1::CompiledKernel& AddKernel(const Entry& entry) {
    v1::CompiledKernel& kernel = kernels_.emplace_back();
    kernel.set_mangled_name(entry.name);
    kernel.set_arch(entry.arch.empty() ? arch_ : entry.arch);
    return kernel;
  }

  std::string arch_;
  std::vector<v1::CompiledKernel>& kernels_;
  // What has been read about each function, by FunctionKey, until its register count arrives.
  std::map<std::string, Entry> entries_;
  std::map<std::string, v1::Resources> frames_;
  std::map<std::string, Strings> notes_;
  std::string last_entry_key_;
  // The function whose properties were printed last.
  std::string current_function_;
  // The index in `kernels_` of the kernel that the next "Compile time" message belongs to.
  std::optional<std::size_t> untimed_kernel_;
};

}  // namespace

std::vector<v1::CompiledKernel> ReadCompilerLog(std::string_view log, const std::string& arch) {
  std::vector<v1::CompiledKernel> kernels;
  std::map<std::string, StreamReader> readers;
  VisitLogMessages(log, [&](const LogMessage& message) {
    StreamReader& reader = readers.try_emplace(message.stream, arch, kernels).first->second;
    reader.Read(message.text);
  });
  return kernels;
}

std::string WithoutResourceReports(std::string_view log) {
  static const LazyRE2 kReport = {R"(^(ptxas|nvlink) info\s*:|^\s+\d+ bytes stack frame)"};
  std::string rest;
  for (const std::string& line : Split(ValidText(log), "\r\n")) {
    if (!RE2::PartialMatch(line, *kReport)) rest.append(line).push_back('\n');
  }
  return rest;
}

}  // namespace warpwatch
