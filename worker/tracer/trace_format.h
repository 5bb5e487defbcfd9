// The interface between the worker and the tracer that it injects into a benchmark.
//
// Each process that initializes CUDA writes one file of lines with tab-separated fields:
//
//   begin                          The first line.
//   process   NUMBER               The number of processes that began their traces earlier.
//   variable  NAME=VALUE           A CUDA_* environment variable that the user set.
//   program   PATH                 The file that was executed, if the plan follows modules.
//   cupti     FILE                 The program has loaded its own CUPTI, and the tracer uses it.
//   rival     FILE                 The program has loaded another CUPTI since tracing began.
//   error     TEXT                 Tracing failed.
//   idle                           Tracing has begun, and nothing has been launched yet.
//   launching                      The process has made its first launch, written at once.
//   module    HASH                 A cubin that the driver loaded is in TracerPlan::module_folder.
//   assembled TAG HASH             The driver made that cubin of the PTX with that tag.
//   first     NAME                 The first launch of a kernel with a tag, written at once.
//   rejected  CODE NAME [SHAPE]    A kernel's first rejected launch, written at once.
//   fault     CODE                 The first sticky error that a call returned, written at once.
//   denied    CODE                 The GPU was unavailable or out of memory, or PTX was too new
//                                  to be loaded. It is written at once.
//   kernel    NAME SHAPE REGISTERS SHARED COUNT SUM MIN P10 MEDIAN P90 MAX
//                                  One kernel's times in ns at one shape, written at exit.
//   band      COUNT SUM ORDINAL... One of the LaunchBands of the last "kernel" line.
//   replayed  ID JSON              A LaunchReport, written at once.
//   obstacle  NAME VARIANT REASON [referee]
//                                  Why a kernel's replay was given up, and which variant's build or
//                                  referee was in use. It is written at once.
//   ended     LAUNCHES [quiet]     A quick run has ended, perhaps for lack of new kernels.
//   library   FILE                 A loaded CUDA library, written at exit.
//   loading   NS                   The time in calls that load modules, written at exit.
//   end       UNTIMED              The last line, with the number of launches that have no time.
//
// NAME is a mangled name, with a tag if modules.h says so. CODE is a CUDA error code. SHAPE is
// seven fields: grid x, y, z; block x, y, z; dynamic shared memory in bytes. After
// Recorder::kMaxShapes shapes, launches with new shapes are recorded under a shape of zeros.
#pragma once

namespace warpwatch {

// The environment variables that give the tracer its output folder and its CUPTI library.
inline constexpr char kTraceFolderVariable[] = "WARPWATCH_TRACE_FOLDER";
inline constexpr char kCuptiVariable[] = "WARPWATCH_CUPTI";
// The path of a file with a TracerPlan. Without one, the whole program is traced.
inline constexpr char kTracerPlanVariable[] = "WARPWATCH_TRACER_PLAN";

// The tracer creates this empty file in its output folder when it has ended a program early. The
// rest of the command is then not wanted either.
inline constexpr char kEndedMarker[] = "ended";

inline constexpr char kTagSeparator = '@';

// The NAME of a rejected launch whose kernel is not known, as in a graph.
inline constexpr char kUnknownKernelName[] = "?";

}  // namespace warpwatch
