// The fake driver's modules. An image is the replayer's own PTX, a real cubin, or text with a line
// for each kernel:
//
//   NAME OPERATION VALUE NANOSECONDS
//
// A kernel's parameters are (T* data, int elements, int work), and a launch takes `work` times as
// long as the line says. Each module has the int globals `bias` and `calls`. The operations are:
//
//   add      adds VALUE and `bias` to each int
//   set      sets each int to VALUE
//   float    sets each float to VALUE
//   jitter   sets each float to VALUE, with another rounding error each time
//   count    increments `calls`, and stores it in the first int
//   shared   stores what the last kernel left in shared memory
//   race     stores another value each time
//   track    marks the ints' pages as read and written, in the page map
//   fault, hang
//
// A real cubin's kernel increments the int that its first argument points to, and takes 100 ns for
// each byte of its machine code. One that is named "fragile" adds 2 instead, if it is small enough
// to have been optimised and is from ptxas 12.6.

#include <list>
#include <span>
#include <sstream>

#include "lib/formats/page_map.h"
#include "tests/fake_cuda/driver.h"
#include "worker/tracer/cubin_size.h"

namespace warpwatch::fake_cuda {
namespace {

constexpr unsigned kRegisters = 16;

struct Module {
  std::map<std::string, Kernel> kernels;
  std::map<std::string, int> globals = {{"bias", 0}, {"calls", 0}};
  std::string page_map;
};

std::list<Module> modules;
int shared_memory = 0;
int launches_in_process = 0;

template <class T>
T& ArgumentAt(void** arguments, int position) {
  return *static_cast<T*>(arguments[position]);
}

void Operate(const std::string& operation, double value, Module& module, void** arguments) {
  const std::span ints(ArgumentAt<int*>(arguments, 0), ArgumentAt<int>(arguments, 1));
  const std::span floats(ArgumentAt<float*>(arguments, 0), ints.size());
  ++launches_in_process;
  for (std::size_t i = 0; i < ints.size(); ++i) {
    if (operation == "add") ints[i] += static_cast<int>(value) + module.globals["bias"];
    if (operation == "set") ints[i] = static_cast<int>(value);
    if (operation == "float") floats[i] = static_cast<float>(value);
    if (operation == "jitter")
      floats[i] = static_cast<float>(value * (1 + 2e-7 * launches_in_process));
  }
  if (operation == "track") {
    module.page_map.resize(kPageMapBytes);
    for (const int& element : ints) {
      for (const PageAccess access : {PageAccess::kRead, PageAccess::kWrite})
        module.page_map[PageMapOffset(reinterpret_cast<std::uint64_t>(&element), access)] = 1;
    }
  }
  if (operation == "count") ints[0] = ++module.globals["calls"];
  if (operation == "shared") ints[0] = shared_memory + 1;
  if (operation == "race") ints[0] = launches_in_process;
}

void ReadKernels(const std::string& image, Module& module) {
  std::istringstream lines(image);
  std::string name;
  std::string operation;
  double value = 0;
  for (std::uint64_t ns = 0; lines >> name >> operation >> value >> ns;) {
    Kernel& kernel =
        module.kernels[name] = {.name = name, .registers = kRegisters, .duration_ns = ns};
    if (operation == "fault") kernel.fault = CUDA_ERROR_ILLEGAL_ADDRESS;
    kernel.hangs = operation == "hang";
    kernel.body = [operation, value, &module](void** arguments) {
      Operate(operation, value, module, arguments);
      return ArgumentAt<int>(arguments, 2);
    };
  }
}

void ReadRealKernels(const char* cubin, Module& module) {
  const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(cubin);
  const std::span sections(reinterpret_cast<const Elf64_Shdr*>(cubin + header.e_shoff),
                           header.e_shnum);
  for (const Elf64_Shdr& section : sections) {
    const std::string title = cubin + sections[header.e_shstrndx].sh_offset + section.sh_name;
    if (!title.starts_with(".text.")) continue;
    const std::string name = title.substr(std::strlen(".text."));
    // An attribute of this form gives the register count of the symbol that sh_info names.
    const std::uint32_t symbol = section.sh_info & 0xffffff;
    const std::string attribute =
        std::string("\x04\x2f\x08\0", 4) + std::string(reinterpret_cast<const char*>(&symbol), 4);
    const std::size_t at = std::string_view(cubin, SizeOfCubin(cubin)).find(attribute);
    const bool is_wrong = name == "fragile" && section.sh_size < 1024 && header.e_version == 126;
    module.kernels[name] = {.name = name,
                            .registers = static_cast<std::uint8_t>(cubin[at + attribute.size()]),
                            .duration_ns = 100 * section.sh_size,
                            .body = [is_wrong](void** arguments) {
                              *ArgumentAt<int*>(arguments, 0) += is_wrong ? 2 : 1;
                              return 1;
                            }};
  }
}

// These do what the kernels in worker/replayer/helper_kernels.h do. The real hash kernel takes the
// number of chunks from its grid, and this one from the size of its result.
void AddHelperKernels(Module& module) {
  const auto add = [&](const std::string& name, const std::function<void(void**)>& body) {
    const auto with_duration = [body](void** arguments) {
      body(arguments);
      return 1;
    };
    module.kernels[name] = {.name = name, .duration_ns = 1000, .body = with_duration};
  };
  add("warpwatch_nothing", [](void**) {});
  add("warpwatch_fill_shared",
      [](void** arguments) { shared_memory = ArgumentAt<int>(arguments, 0); });
  add("warpwatch_hash", [](void** arguments) {
    struct Chunk {
      const char* address;
      std::size_t bytes;
    };
    std::size_t bytes = 0;
    cuPointerGetAttribute(&bytes, CU_POINTER_ATTRIBUTE_RANGE_SIZE,
                          ArgumentAt<CUdeviceptr>(arguments, 1));
    for (std::size_t i = 0; i < bytes / sizeof(std::uint64_t); ++i) {
      const Chunk& chunk = ArgumentAt<const Chunk*>(arguments, 0)[i];
      ArgumentAt<std::uint64_t*>(arguments, 1)[i] =
          std::hash<std::string_view>()({chunk.address, chunk.bytes});
    }
  });
}

Module& ModuleOf(CUmodule handle) { return *reinterpret_cast<Module*>(handle); }
Kernel& KernelOf(CUfunction handle) { return *reinterpret_cast<Kernel*>(handle); }

CUresult LoadModule(CUmodule* handle, const char* bytes) {
  const std::string image = bytes;
  Module& module = modules.emplace_back();
  if (const std::size_t size = SizeOfCubin(bytes); size > 0) {
    ReadRealKernels(bytes, module);
    if (Hooks().on_module != nullptr) Hooks().on_module({bytes, size});
  } else if (image.find(".entry") != std::string::npos) {
    AddHelperKernels(module);
  } else {
    ReadKernels(image, module);
  }
  if (module.kernels.empty()) return CUDA_ERROR_INVALID_IMAGE;
  *handle = reinterpret_cast<CUmodule>(&module);
  for (auto& [name, kernel] : module.kernels) kernel.module = *handle;
  return CUDA_SUCCESS;
}

}  // namespace

extern "C" {

CUresult cuModuleLoadData(CUmodule* handle, const void* bytes) {
  const cuModuleLoadData_params parameters{handle, bytes};
  return CallApi(CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuModuleLoadData, &parameters,
                 nullptr, [&] { return LoadModule(handle, static_cast<const char*>(bytes)); });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  const cuModuleGetFunction_params parameters{function, module, name};
  return CallApi(CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuModuleGetFunction,
                 &parameters, nullptr, [&] {
                   if (!ModuleOf(module).kernels.contains(name)) return CUDA_ERROR_NOT_FOUND;
                   *function = HandleOf(ModuleOf(module).kernels.at(name));
                   return CUDA_SUCCESS;
                 });
}

CUresult cuModuleGetGlobal_v2(CUdeviceptr* address, std::size_t* bytes, CUmodule module,
                              const char* name) {
  if (std::string_view(name) == kPageMapName) {
    *address = reinterpret_cast<CUdeviceptr>(ModuleOf(module).page_map.data());
    *bytes = ModuleOf(module).page_map.size();
    return CUDA_SUCCESS;
  }
  if (!ModuleOf(module).globals.contains(name)) return CUDA_ERROR_NOT_FOUND;
  *address = reinterpret_cast<CUdeviceptr>(&ModuleOf(module).globals.at(name));
  *bytes = sizeof(int);
  return CUDA_SUCCESS;
}

CUresult cuFuncGetModule(CUmodule* module, CUfunction function) {
  *module = KernelOf(function).module;
  return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
  if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) return CUDA_ERROR_INVALID_VALUE;
  *value = KernelOf(function).max_dynamic_shared_bytes;
  return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) return CUDA_ERROR_INVALID_VALUE;
  KernelOf(function).max_dynamic_shared_bytes = value;
  return CUDA_SUCCESS;
}

}  // extern "C"
}  // namespace warpwatch::fake_cuda
