// The interface between the worker and the auditor, a library that the dynamic linker loads into a
// benchmark through LD_AUDIT.
#pragma once

namespace warpwatch {

// A folder of libraries. The program gets one of them in place of any library of that name and
// major version, even one that it loads by its absolute path.
inline constexpr char kReplacementsVariable[] = "WARPWATCH_LIBRARIES";

// The folder for what those libraries compile. Each compilation leaves NAME.cubin, NAME.ptx or
// both, and then NAME.TOOL, with its CPU time in nanoseconds. TOOL is one of the two names below.
inline constexpr char kCompiledFolderVariable[] = "WARPWATCH_COMPILED";
inline constexpr char kNvrtcEnding[] = ".nvrtc";
inline constexpr char kNvJitLinkEnding[] = ".nvjitlink";

}  // namespace warpwatch
