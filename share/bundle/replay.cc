// replay [FOLDER]
//
// Launches several builds of one kernel on a saved input, times them, and compares what they write.
// It needs only cuda.h to build, and NVIDIA's driver to run.
//
// FOLDER/launch.txt has these lines. Those marked * take their bytes from FOLDER/memory.bin, in
// order.
//
//   shape GX GY GZ BX BY BZ SHARED     the grid, the block, and the dynamic shared memory
//   cooperative                        the launch is a cooperative one
//   cluster X Y Z                      the launch has clusters of this size
//   attribute ID VALUE                 a CUfunction_attribute of the kernel
//   argument BYTES                   * the next argument
//   global BYTES                     * the next __device__ or __constant__ variable
//   input ADDRESS BYTES              * memory that the kernel reads; all other memory starts as 0
//   output ADDRESS BYTES ARGUMENT POINTER TYPE
//                                      memory that it writes, and the argument that points there
//   untracked                          all of the program's memory is listed as input and output
//   build LABEL CUBIN KERNEL GLOBAL... a build, with its name for each global, or - if it has none
//
// The first build is the base, and the second the candidate. Any others are not timed.

#include <cuda.h>
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

// The driver reserves addresses and maps memory in multiples of these.
constexpr std::uint64_t kReservedBytes = 32 << 20;
constexpr std::uint64_t kMappedBytes = 2 << 20;
constexpr int kTimedLaunches = 25;
// A long kernel is launched less often.
constexpr double kMaxMicrosecondsPerBuild = 2e6;

struct AddressesTaken : std::runtime_error {
  AddressesTaken() : std::runtime_error("the saved launch's addresses are taken in this process") {}
};

template <class Function>
Function* DriverFunction(const char* name) {
  static void* const kDriver = dlopen("libcuda.so.1", RTLD_NOW);
  if (kDriver == nullptr) throw std::runtime_error("NVIDIA's driver is not installed");
  void* address = dlsym(kDriver, name);
  if (address == nullptr) throw std::runtime_error(std::string("the driver lacks ") + name);
  return reinterpret_cast<Function*>(address);
}

void Check(const char* name, CUresult result) {
  if (result != CUDA_SUCCESS)
    throw std::runtime_error(std::string(name) + " gave CUDA error " + std::to_string(result));
}

// cuda.h turns many names into those of later versions, so the name is expanded before it is
// quoted.
#define QUOTED(name) #name
#define CALL(name, ...) Check(#name, DriverFunction<decltype(name)>(QUOTED(name))(__VA_ARGS__))

struct Input {
  CUdeviceptr address = 0;
  std::string bytes;
};

struct Output {
  CUdeviceptr address = 0;
  std::size_t bytes = 0;
  int argument = 0;
  CUdeviceptr pointer = 0;
  std::string type;
};

struct Build {
  std::string label, cubin, kernel;
  std::vector<std::string> global_names;
  std::string image;
  CUfunction function = nullptr;
  // 0 for a global that the build lacks.
  std::vector<CUdeviceptr> globals;
  // The outputs' contents after a launch, and then the globals'.
  std::vector<std::string> results;
  std::vector<double> microseconds;
};

struct Capture {
  CUlaunchConfig config{};
  std::vector<CUlaunchAttribute> launch_attributes;
  std::map<int, int> function_attributes;
  std::vector<std::string> arguments, globals;
  std::vector<Input> inputs;
  std::vector<Output> outputs;
  std::vector<Build> builds;
};

std::string TakeBytes(std::istream& line, std::istream& memory) {
  std::streamsize count = 0;
  line >> count;
  std::string bytes(count, '\0');
  if (!memory.read(bytes.data(), count)) throw std::runtime_error("memory.bin is too short");
  return bytes;
}

void ReadLine(std::istream& line, std::istream& memory, Capture& capture) {
  std::string kind;
  line >> kind;
  if (kind == "shape") {
    CUlaunchConfig& config = capture.config;
    line >> config.gridDimX >> config.gridDimY >> config.gridDimZ >> config.blockDimX >>
        config.blockDimY >> config.blockDimZ >> config.sharedMemBytes;
  } else if (kind == "cooperative") {
    CUlaunchAttribute& attribute = capture.launch_attributes.emplace_back();
    attribute.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE;
    attribute.value.cooperative = 1;
  } else if (kind == "cluster") {
    CUlaunchAttribute& attribute = capture.launch_attributes.emplace_back();
    attribute.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
    auto& cluster = attribute.value.clusterDim;
    line >> cluster.x >> cluster.y >> cluster.z;
  } else if (kind == "attribute") {
    int id = 0;
    line >> id;
    line >> capture.function_attributes[id];
  } else if (kind == "argument") {
    capture.arguments.push_back(TakeBytes(line, memory));
  } else if (kind == "global") {
    capture.globals.push_back(TakeBytes(line, memory));
  } else if (kind == "input") {
    Input& input = capture.inputs.emplace_back();
    line >> input.address;
    input.bytes = TakeBytes(line, memory);
  } else if (kind == "output") {
    Output& output = capture.outputs.emplace_back();
    line >> output.address >> output.bytes >> output.argument >> output.pointer >> output.type;
  } else if (kind == "build") {
    Build& build = capture.builds.emplace_back();
    line >> build.label >> build.cubin >> build.kernel;
    for (std::string name; line >> name;) build.global_names.push_back(name);
  }
}

Capture ReadCapture(const std::string& folder) {
  std::ifstream text(folder + "/launch.txt");
  std::ifstream memory(folder + "/memory.bin", std::ios::binary);
  Capture capture;
  for (std::string line; std::getline(text, line);) {
    std::istringstream words(line);
    ReadLine(words, memory, capture);
  }
  if (capture.builds.size() < 2) throw std::runtime_error(folder + " has no complete launch.txt");
  for (Build& build : capture.builds) {
    std::ostringstream image;
    if (!(image << std::ifstream(folder + "/" + build.cubin, std::ios::binary).rdbuf()))
      throw std::runtime_error("cannot read " + build.cubin);
    build.image = image.str();
    build.global_names.resize(capture.globals.size(), "-");
  }
  return capture;
}

// The end of each range, by its start.
using Ranges = std::map<CUdeviceptr, CUdeviceptr>;

// The fewest ranges that cover the launch's memory, and start and end at multiples of `unit`.
Ranges RangesOf(const Capture& capture, std::uint64_t unit) {
  std::multimap<CUdeviceptr, std::size_t> parts;
  for (const Input& input : capture.inputs) parts.emplace(input.address, input.bytes.size());
  for (const Output& output : capture.outputs) parts.emplace(output.address, output.bytes);
  Ranges ranges;
  for (const auto& [address, bytes] : parts) {
    const CUdeviceptr start = address / unit * unit;
    if (ranges.empty() || ranges.rbegin()->second < start) ranges[start] = start;
    CUdeviceptr& end = ranges.rbegin()->second;
    end = std::max<CUdeviceptr>(end, (address + bytes + unit - 1) / unit * unit);
  }
  return ranges;
}

// Memory may hold pointers, so it must have the addresses that it had in the program. The driver
// takes an address only as a hint.
void StartDriverAndReserve(const Ranges& ranges) {
  CUcontext context = nullptr;
  CALL(cuInit, 0);
  CALL(cuDevicePrimaryCtxRetain, &context, 0);
  CALL(cuCtxSetCurrent, context);
  for (const auto& [start, end] : ranges) {
    CUdeviceptr reserved = 0;
    CALL(cuMemAddressReserve, &reserved, end - start, kMappedBytes, start, 0);
    if (reserved != start) throw AddressesTaken();
  }
}

class Replayer {
 public:
  explicit Replayer(Capture& capture) : capture_(capture) {
    StartDriverAndReserve(RangesOf(capture, kReservedBytes));
    const Ranges mapped = RangesOf(capture, kMappedBytes);
    for (const auto& [start, end] : mapped) Map(start, end - start);
    for (const Input& input : capture.inputs)
      CALL(cuMemcpyHtoD, input.address, input.bytes.data(), input.bytes.size());
    for (const auto& [start, end] : mapped) SaveIfWritten(start, end);
    for (Build& build : capture.builds) Load(build);
    CALL(cuEventCreate, &start_, 0);
    CALL(cuEventCreate, &end_, 0);
  }

  // Launches the build on the saved input. Returns the launch's duration in microseconds.
  double Launch(const Build& build) {
    for (std::size_t i = 0; i < build.globals.size(); ++i) {
      const std::string& bytes = capture_.globals[i];
      if (build.globals[i] != 0) CALL(cuMemcpyHtoD, build.globals[i], bytes.data(), bytes.size());
    }
    for (const auto& [address, copy, bytes] : saved_)
      CALL(cuMemcpyAsync, address, copy, bytes, nullptr);
    std::vector<void*> arguments;
    arguments.reserve(capture_.arguments.size());
    for (std::string& argument : capture_.arguments) arguments.push_back(argument.data());
    CUlaunchConfig config = capture_.config;
    config.attrs = capture_.launch_attributes.data();
    config.numAttrs = capture_.launch_attributes.size();
    CALL(cuEventRecord, start_, nullptr);
    CALL(cuLaunchKernelEx, &config, build.function, arguments.data(), nullptr);
    CALL(cuEventRecord, end_, nullptr);
    CALL(cuEventSynchronize, end_);
    // Newer headers name a version of this function that older drivers lack.
    const auto elapsed = DriverFunction<CUresult(float*, CUevent, CUevent)>("cuEventElapsedTime");
    float milliseconds = 0;
    Check("cuEventElapsedTime", elapsed(&milliseconds, start_, end_));
    return 1000.0 * milliseconds;
  }

  void ReadResults(Build& build) const {
    const auto read = [&](CUdeviceptr address, std::size_t bytes) {
      CALL(cuMemcpyDtoH, build.results.emplace_back(bytes, '\0').data(), address, bytes);
    };
    for (const Output& output : capture_.outputs) read(output.address, output.bytes);
    for (std::size_t i = 0; i < build.globals.size(); ++i) {
      if (build.globals[i] == 0) {
        build.results.push_back(capture_.globals[i]);
      } else {
        read(build.globals[i], capture_.globals[i].size());
      }
    }
  }

 private:
  struct Saved {
    CUdeviceptr address, copy;
    std::size_t bytes;
  };

  static void Map(CUdeviceptr address, std::size_t bytes) {
    CUmemAllocationProp properties{};
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle handle = 0;
    CALL(cuMemCreate, &handle, bytes, &properties, 0);
    CALL(cuMemMap, address, bytes, 0, handle, 0);
    CALL(cuMemSetAccess, address, bytes, &access, 1);
    CALL(cuMemsetD8, address, 0, bytes);
  }

  // Saves the part of the range that lies between its first and last outputs.
  void SaveIfWritten(CUdeviceptr start, CUdeviceptr end) {
    CUdeviceptr first = end;
    CUdeviceptr last = start;
    for (const Output& output : capture_.outputs) {
      if (output.address < start || output.address >= end) continue;
      first = std::min(first, output.address);
      last = std::max<CUdeviceptr>(last, output.address + output.bytes);
    }
    if (first >= last) return;
    Saved& saved = saved_.emplace_back(Saved{first, 0, last - first});
    CALL(cuMemAlloc, &saved.copy, saved.bytes);
    CALL(cuMemcpyAsync, saved.copy, saved.address, saved.bytes, nullptr);
  }

  void Load(Build& build) const {
    CUmodule module = nullptr;
    CALL(cuModuleLoadData, &module, build.image.data());
    CALL(cuModuleGetFunction, &build.function, module, build.kernel.c_str());
    for (const auto& [id, wanted] : capture_.function_attributes) {
      const auto attribute = static_cast<CUfunction_attribute>(id);
      int present = 0;
      CALL(cuFuncGetAttribute, &present, attribute, build.function);
      // If the driver refuses a value that matters, the launch fails.
      if (present != wanted)
        DriverFunction<decltype(cuFuncSetAttribute)>("cuFuncSetAttribute")(build.function,
                                                                           attribute, wanted);
    }
    for (const std::string& name : build.global_names) {
      std::size_t bytes = 0;
      CUdeviceptr& address = build.globals.emplace_back();
      if (name != "-") CALL(cuModuleGetGlobal, &address, &bytes, module, name.c_str());
    }
  }

  Capture& capture_;
  std::vector<Saved> saved_;
  CUevent start_ = nullptr;
  CUevent end_ = nullptr;
};

template <class T>
long double ValueAt(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

struct ElementType {
  std::size_t bytes;
  long double (*read)(const char*);
};

// The 16-bit floating-point types are shown as their bits.
ElementType TypeNamed(const std::string& name) {
  static const std::map<std::string, ElementType> kTypes = {
      {"f32", {4, ValueAt<float>}},        {"f64", {8, ValueAt<double>}},
      {"i8", {1, ValueAt<std::int8_t>}},   {"u8", {1, ValueAt<std::uint8_t>}},
      {"i16", {2, ValueAt<std::int16_t>}}, {"u32", {4, ValueAt<std::uint32_t>}},
      {"i32", {4, ValueAt<std::int32_t>}}, {"u64", {8, ValueAt<std::uint64_t>}},
      {"i64", {8, ValueAt<std::int64_t>}}};
  const auto found = kTypes.find(name);
  return found != kTypes.end() ? found->second : ElementType{2, ValueAt<std::uint16_t>};
}

// Prints the first few elements in which `actual` differs from `expected`.
void CompareResults(const Capture& capture, const Build& actual, const Build& expected) {
  constexpr std::size_t kShownElements = 5;
  std::ostringstream examples;
  examples.precision(17);
  std::size_t differing = 0;
  long double largest_error = 0;
  for (std::size_t i = 0; i < actual.results.size(); ++i) {
    if (actual.results[i] == expected.results[i]) continue;
    const bool is_global = i >= capture.outputs.size();
    const Output output = is_global ? Output{0, 0, 0, 0, "u8"} : capture.outputs[i];
    std::string place = "argument " + std::to_string(output.argument);
    if (output.argument == 0) place = "memory at " + std::to_string(output.pointer);
    if (is_global) place = actual.global_names[i - capture.outputs.size()];
    const ElementType type = TypeNamed(output.type);
    for (std::size_t at = 0; at + type.bytes <= actual.results[i].size(); at += type.bytes) {
      const char* value = &actual.results[i][at];
      const char* wanted = &expected.results[i][at];
      if (std::memcmp(value, wanted, type.bytes) == 0) continue;
      const long double scale = std::max(std::abs(type.read(value)), std::abs(type.read(wanted)));
      largest_error =
          std::max(largest_error, std::abs(type.read(value) - type.read(wanted)) / scale);
      if (differing++ >= kShownElements) continue;
      examples << "  " << place << ", " << output.type << " element "
               << (output.address - output.pointer + at) / type.bytes << ": " << type.read(value)
               << " and not " << type.read(wanted) << '\n';
    }
  }
  std::printf("The %s's output ", actual.label.c_str());
  if (differing == 0) {
    std::printf("equals the %s build's.\n", expected.label.c_str());
    return;
  }
  std::printf(
      "differs from the %s build's in %zu elements, by a relative error of up to %.2Lg:\n%s",
      expected.label.c_str(), differing, largest_error, examples.str().c_str());
}

double Median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

void Replay(const std::string& folder) {
  Capture capture = ReadCapture(folder);
  Replayer replayer(capture);
  Build& base = capture.builds[0];
  Build& candidate = capture.builds[1];
  for (Build* build : {&base, &candidate}) {
    replayer.Launch(*build);
    replayer.ReadResults(*build);
  }
  double spent = 0;
  for (int i = 0; i < kTimedLaunches && (i < 3 || spent < kMaxMicrosecondsPerBuild); ++i) {
    for (Build* build : {&base, &candidate}) build->microseconds.push_back(replayer.Launch(*build));
    spent += base.microseconds.back();
  }
  const double before = Median(base.microseconds);
  const double after = Median(candidate.microseconds);
  std::printf("base %.1f us, candidate %.1f us: %+.1f%% (medians of %zu launches)\n", before, after,
              100 * (after / before - 1), base.microseconds.size());
  CompareResults(capture, candidate, base);
  if (candidate.results == base.results) return;
  for (std::size_t i = 2; i < capture.builds.size(); ++i) {
    replayer.Launch(capture.builds[i]);
    replayer.ReadResults(capture.builds[i]);
    CompareResults(capture, base, capture.builds[i]);
  }
}

}  // namespace

int main(int argc, char** argv) {
  // Each new process has its libraries and its heap elsewhere.
  constexpr std::size_t kMaxRestarts = 8;
  const char* earlier = std::getenv("REPLAY_RESTARTS");
  const std::string restarts = earlier != nullptr ? earlier : "";
  try {
    Replay(argc > 1 ? argv[1] : ".");
    return 0;
  } catch (const std::exception& error) {
    if (dynamic_cast<const AddressesTaken*>(&error) != nullptr && restarts.size() < kMaxRestarts) {
      setenv("REPLAY_RESTARTS", (restarts + "x").c_str(), 1);
      execv("/proc/self/exe", argv);
    }
    std::fprintf(stderr, "replay: %s\n", error.what());
    return 1;
  }
}
