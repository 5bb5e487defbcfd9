#include "lib/codegen/compiler_log.h"

#include <absl/strings/str_replace.h>
#include "lib/codegen/kernel_name.h"
#include "tests/support/checks.h"
#include "tests/support/property.h"

namespace warpwatch {
namespace {

constexpr char kLog[] = R"(a.cu(3): warning #177-D: variable "x" was declared but never referenced
ptxas info    : 0 bytes gmem
ptxas info    : Compiling entry function '_Z1kPf' for 'sm_80'
ptxas info    : Function properties for _Z1kPf
    96 bytes stack frame, 124 bytes spill stores, 128 bytes spill loads
ptxas info    : Used 64 registers, used 1 barriers, 4096 bytes smem, 360 bytes cmem[0], 8 bytes cmem[2]
ptxas info    : Compile time = 12.500 ms
ptxas info    : Function properties for _Z6helperf
    0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
)";

TEST(CompilerLog, ReadsAKernelsFiguresAndNotThoseOfItsHelpers) {
  const auto kernels = ReadCompilerLog(kLog);
  ASSERT_EQ(kernels.size(), 1U);
  EXPECT_EQ(kernels[0].ShortDebugString(),
            "mangled_name: \"_Z1kPf\" arch: \"sm_80\" resources { registers: 64 stack_bytes: 96 "
            "spill_store_bytes: 124 spill_load_bytes: 128 shared_bytes: 4096 constant_bytes: 368 "
            "compile_seconds: 0.0125 barriers: 1 }");
}

TEST(CompilerLog, RemovingTheReportsLeavesOnlyTheDiagnostics) {
  EXPECT_EQ(WithoutResourceReports(kLog), FirstLines(kLog, 1) + "\n");
}

const fs::path kLogs = SourceFile("tests/fixtures/logs");

// The log's kernels, in the format of expected.csv.
Strings RowsOf(const std::string& file, const std::string& log) {
  Strings rows;
  for (const v1::CompiledKernel& kernel : ReadCompilerLog(log)) {
    const v1::Resources& r = kernel.resources();
    const auto known = [](bool has, std::uint32_t value) {
      return has ? std::to_string(value) : "";
    };
    rows.push_back(
        fmt::format("{},{},{},{},{},{},{},{}", file, ShortName(ReadableName(kernel.mangled_name())),
                    kernel.arch(), r.registers(), known(r.has_stack_bytes(), r.stack_bytes()),
                    known(r.has_spill_store_bytes(), r.spill_store_bytes()),
                    known(r.has_spill_load_bytes(), r.spill_load_bytes()), r.shared_bytes()));
  }
  return rows;
}

TEST(CompilerLog, EveryPastedFormGivesItsRightValues) {
  Strings rows;
  for (const fs::path& file : ListFolder(kLogs)) {
    if (file.extension() == ".log")
      std::ranges::move(RowsOf(file.filename(), Must(ReadFile(file))), std::back_inserter(rows));
  }
  Strings expected =
      Split(absl::StrReplaceAll(Must(ReadFile(kLogs / "expected.csv")), {{"\"", ""}}), "\r\n");
  expected.erase(expected.begin());
  EXPECT_THAT(rows, testing::UnorderedElementsAreArray(expected));
}

TEST(CompilerLog, NoWayOfPastingChangesWhatALogSays) {
  const Strings prefixes = {"",
                            "> ",
                            "// ",
                            "    ",
                            "12>  ",
                            "#11 509.5 ",
                            "2026-03-04T01:12:55.4410021Z ",
                            "[12:01:59] ",
                            "\x1b[0m\t",
                            "build-1  | "};
  const Strings endings = {"\n", "\r\n", "\r", "\n\n", "  \r\n\r\n"};
  ExpectAlways([&] {
    const std::string clean = Must(ReadFile(
        kLogs / *rc::gen::element<std::string>("bt-7.0.log", "device-functions.log", "recent.log",
                                               "jit.log", "nvlink.log", "old-sums.log")));
    const std::string prefix = *rc::gen::elementOf(prefixes);
    const std::string ending = *rc::gen::elementOf(endings);
    const std::size_t width = *rc::gen::inRange<std::size_t>(45, 200);
    const bool at_spaces = *rc::gen::arbitrary<bool>();
    std::string pasted =
        *rc::gen::element<std::string>("", "\xEF\xBB\xBF", "make: Entering directory\n");
    for (std::string line : Split(
             absl::StrReplaceAll(clean, {{"'", *rc::gen::element<std::string>("'", "’")}}), "\n")) {
      while (!line.empty()) {
        std::size_t end = std::min(width, line.size());
        if (at_spaces && end < line.size()) end = std::min(line.find(' ', end), line.size());
        // Never wrap inside a UTF-8 sequence.
        while (end < line.size() && (line[end] & 0xC0) == 0x80) ++end;
        pasted += prefix + line.substr(0, end) + ending;
        line.erase(0, end);
      }
    }
    RC_ASSERT(RowsOf("", pasted) == RowsOf("", clean));
  });
}

TEST(CompilerLog, ToleratesWindowsEncodingsLostLineBreaksAndLostUnderscores) {
  const std::string clean = Must(ReadFile(kLogs / "device-functions.log"));
  std::string utf16 = "\xFF\xFE";
  for (const char c : absl::StrReplaceAll(clean, {{"\n", "\r\n"}})) utf16 += {c, '\0'};
  for (const std::string& log :
       {utf16, absl::StrReplaceAll(clean, {{"'", "\x92"}}),
        absl::StrReplaceAll(clean, {{"\n", " "}}), absl::StrReplaceAll(clean, {{"_Z", "Z"}}),
        absl::StrReplaceAll(clean, {{"_", "\\_"}})}) {
    EXPECT_EQ(RowsOf("", log), RowsOf("", clean)) << log;
  }
}

TEST(CompilerLog, OtherLinesOfAParallelBuildHideNoFigure) {
  const std::string clean = Must(ReadFile(kLogs / "bt-7.0.log"));
  for (const char* noise : {"\n[ 45%] Building CUDA object a.o\n", " [C:/a/k.vcxproj]\n"})
    EXPECT_EQ(RowsOf("", absl::StrReplaceAll(clean, {{"\n", noise}})), RowsOf("", clean)) << noise;
}

TEST(CompilerLog, ParallelProjectsDoNotMixTheirFigures) {
  EXPECT_THAT(RowsOf("",
                     "1>ptxas info : Compiling entry function 'a' for 'sm_80'\n"
                     "2>ptxas info : Compiling entry function 'b' for 'sm_86'\n"
                     "1>ptxas info : Function properties for a\n"
                     "2>ptxas info : Function properties for b\n"
                     "1>    8 bytes stack frame, 4 bytes spill stores, 2 bytes spill loads\n"
                     "2>    0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads\n"
                     "2>ptxas info : Used 20 registers\n"
                     "1>ptxas info : Used 10 registers\n"),
              testing::UnorderedElementsAre(",a,sm_80,10,8,4,2,0", ",b,sm_86,20,0,0,0,0"));
}

TEST(CompilerLog, ANoteThatNamesNoFunctionGoesToTheNextKernel) {
  const auto kernels = ReadCompilerLog(
      std::string("ptxas info    : (C7508) Potential Performance Loss: 'setmaxnreg' ignored.\n") +
      kLog);
  EXPECT_THAT(kernels.at(0).notes(),
              ElementsAre("C7508: Potential Performance Loss: 'setmaxnreg' ignored."));
}

TEST(CompilerLog, TheSpacingAndColonsOfAHeadingDoNotMatter) {
  const std::string clean = Must(ReadFile(kLogs / "recent.log"));
  for (const char* heading : {"ptxas : info : ", "ptxas: info: ", "ptxas info:", "ptxasinfo : ",
                              "ptxas\tinfo\t:: ", "ptxas info ", "info    : ", ""}) {
    const std::string log = absl::StrReplaceAll(clean, {{"ptxas info    : ", heading}});
    EXPECT_EQ(RowsOf("", log), RowsOf("", clean)) << log;
  }
}

TEST(CompilerLog, ReflowingItAsOneParagraphOfACommentChangesNothing) {
  for (const char* file : {"bt-7.0.log", "device-functions.log", "recent.log", "jit.log",
                           "nvlink.log", "old-sums.log", "cuobjdump.log"}) {
    const std::string clean = Must(ReadFile(kLogs / file));
    for (const std::string marker : {"", "// ", " * ", "# ", "> "}) {
      for (std::size_t width = 40; width <= 120; ++width) {
        Strings lines = {marker + "The compiler says:"};
        for (const std::string& word : Split(clean, " \t\n")) {
          const bool fits = lines.back().size() + word.size() < width;
          if (fits) {
            lines.back().append(" ").append(word);
          } else {
            lines.push_back(marker + word);
          }
        }
        const std::string log = fmt::to_string(fmt::join(lines, "\n"));
        ASSERT_EQ(RowsOf("", log), RowsOf("", clean)) << log;
      }
    }
  }
}

TEST(CompilerLog, TheLinkerCountsReservedSharedMemoryForSm90Alone) {
  for (const auto& [arch, printed] : std::map<std::string, int>{{"sm_80", 4096},
                                                                {"sm_90", 5120},
                                                                {"sm_90a", 5120},
                                                                {"sm_100", 4096},
                                                                {"sm_120", 4096}}) {
    const std::string log = fmt::format(
        "nvlink info    : Function properties for 'k':\n"
        "nvlink info    : used 10 registers, used 1 barriers, 0 stack, {} bytes smem\n",
        printed);
    EXPECT_EQ(ReadCompilerLog(log, arch).at(0).resources().shared_bytes(), 4096U) << arch;
  }
}

TEST(CompilerLog, OneLevelOfARecursiveCalleeCountsThoughTheStackIsUnknown) {
  EXPECT_THAT(RowsOf("",
                     "ptxas info    : Compiling entry function 'k' for 'sm_90'\n"
                     "ptxas info    : Function properties for k\n"
                     "    0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads\n"
                     "ptxas info    : Used 24 registers, used 0 barriers\n"
                     "ptxas info    : Function properties for _Z3fibi\n"
                     "    24 bytes stack frame, 20 bytes spill stores, 20 bytes spill loads\n"),
              ElementsAre(",k,sm_90,24,24,20,20,0"));
}

}  // namespace
}  // namespace warpwatch
