// Gives a program the variant's NVRTC and nvJitLink, and records what they compile. rtld-audit(7)
// describes its entry points, and variables.h what it reads and writes.
//
// Wheels find these libraries through their RPATH or by absolute path, which LD_LIBRARY_PATH and
// LD_PRELOAD cannot override. The auditor has a C library of its own, and links nothing else.

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <bit>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <string_view>

#include "worker/auditor/variables.h"

namespace warpwatch {
namespace {

// All these functions take a handle first, and return 0 for success.
using SizeFunction = int (*)(void* handle, std::size_t* bytes);
using ReadFunction = int (*)(void* handle, char* bytes);

// A function that has been wrapped.
struct Wrapped {
  const link_map* library = nullptr;
  const char* name = "";
  std::uintptr_t address = 0;
};

Wrapped compile_program;
Wrapped complete_link;
const char* replacements = nullptr;
const char* compiled_folder = nullptr;

long long CpuNanoseconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1'000'000'000LL + now.tv_nsec;
}

class Recording {
 public:
  Recording(const Wrapped& compiler, void* handle) : compiler_(compiler), handle_(handle) {
    timespec now{};
    clock_gettime(CLOCK_REALTIME, &now);
    // Each sandbox numbers its processes from 1, so the time is part of the name.
    std::snprintf(stem_, sizeof stem_, "%s/%lld-%ld-%d", compiled_folder,
                  static_cast<long long>(now.tv_sec), now.tv_nsec, gettid());
  }

  // Saves one of the compiler's results, if it has that one.
  void Save(const char* size_function, const char* read_function, const char* ending) const {
    void* library = dlmopen(LM_ID_BASE, compiler_.library->l_name, RTLD_LAZY | RTLD_NOLOAD);
    if (library == nullptr) return;
    const auto size_of = reinterpret_cast<SizeFunction>(dlsym(library, size_function));
    const auto read = reinterpret_cast<ReadFunction>(dlsym(library, read_function));
    dlclose(library);
    std::size_t size = 0;
    if (size_of == nullptr || read == nullptr || size_of(handle_, &size) != 0 || size <= 1) return;
    auto* bytes = static_cast<char*>(std::malloc(size));
    // The size of PTX includes its terminating NUL.
    if (bytes != nullptr && read(handle_, bytes) == 0)
      Write(ending, bytes, std::string_view(ending) == ".ptx" ? strnlen(bytes, size) : size);
    std::free(bytes);
  }

  void Finish(const char* ending) const {
    char text[32];
    Write(ending, text, std::snprintf(text, sizeof text, "%lld", CpuNanoseconds() - start_ns_));
  }

 private:
  void Write(const char* ending, const char* bytes, std::size_t size) const {
    char path[PATH_MAX + 16];
    std::snprintf(path, sizeof path, "%s%s", stem_, ending);
    std::FILE* file = std::fopen(path, "we");
    if (file == nullptr) return;
    std::fwrite(bytes, 1, size, file);
    std::fclose(file);
  }

  const Wrapped& compiler_;
  void* handle_;
  const long long start_ns_ = CpuNanoseconds();
  char stem_[PATH_MAX];
};

int CompileProgram(void* program, int count, const char* const* options) {
  const Recording recording(compile_program, program);
  const int error =
      std::bit_cast<decltype(&CompileProgram)>(compile_program.address)(program, count, options);
  if (error != 0) return error;
  recording.Save("nvrtcGetPTXSize", "nvrtcGetPTX", ".ptx");
  recording.Save("nvrtcGetCUBINSize", "nvrtcGetCUBIN", ".cubin");
  recording.Finish(kNvrtcEnding);
  return 0;
}

int CompleteLink(void* linker) {
  const Recording recording(complete_link, linker);
  const int error = std::bit_cast<decltype(&CompleteLink)>(complete_link.address)(linker);
  if (error != 0) return error;
  // The functions' names have a common prefix and suffix, as in __nvJitLinkComplete_12_4.
  const char* verb = std::strstr(complete_link.name, "Complete");
  char names[2][64];
  for (const int i : {0, 1}) {
    std::snprintf(names[i], sizeof names[i], "%.*sGetLinkedCubin%s%s",
                  static_cast<int>(verb - complete_link.name), complete_link.name,
                  i == 0 ? "Size" : "", verb + std::strlen("Complete"));
  }
  recording.Save(names[0], names[1], ".cubin");
  recording.Finish(kNvJitLinkEnding);
  return 0;
}

// Writes the path of the library's replacement, and returns whether there is one.
bool FindReplacement(const char* library, char (&path)[PATH_MAX]) {
  const char* slash = std::strrchr(library, '/');
  const char* name = slash != nullptr ? slash + 1 : library;
  if (std::strncmp(name, "libnv", std::strlen("libnv")) != 0) return false;
  std::snprintf(path, sizeof path, "%s/%s", replacements, name);
  if (access(path, F_OK) == 0) return true;
  // A file's full name, such as libnvrtc.so.12.8.93, stands for its major version.
  char* version = std::strstr(std::strrchr(path, '/'), ".so.");
  char* minor = version != nullptr ? std::strchr(version + std::strlen(".so."), '.') : nullptr;
  if (minor == nullptr) return false;
  *minor = '\0';
  return access(path, F_OK) == 0;
}

}  // namespace
}  // namespace warpwatch

#pragma GCC visibility push(default)
extern "C" {

unsigned la_version(unsigned version) {
  warpwatch::replacements = std::getenv(warpwatch::kReplacementsVariable);
  warpwatch::compiled_folder = std::getenv(warpwatch::kCompiledFolderVariable);
  const bool has_work = warpwatch::replacements != nullptr && warpwatch::compiled_folder != nullptr;
  return has_work ? version : 0;
}

// The dynamic linker holds a lock, and copies the result.
char* la_objsearch(const char* name, std::uintptr_t* /*cookie*/, unsigned flag) {
  static char path[PATH_MAX];
  const bool is_replaced = flag == LA_SER_ORIG && warpwatch::FindReplacement(name, path);
  return is_replaced ? path : const_cast<char*>(name);
}

unsigned la_objopen(link_map* library, Lmid_t /*namespace*/, std::uintptr_t* /*cookie*/) {
  const bool is_replacement =
      std::string_view(library->l_name).starts_with(warpwatch::replacements);
  return is_replacement ? LA_FLG_BINDTO : LA_FLG_BINDFROM;
}

// A library's cookie is its link_map.
std::uintptr_t la_symbind64(Elf64_Sym* symbol, unsigned /*index*/, std::uintptr_t* /*user*/,
                            std::uintptr_t* definer, unsigned* /*flags*/, const char* name) {
  const warpwatch::Wrapped found{std::bit_cast<const link_map*>(*definer), name, symbol->st_value};
  if (std::strcmp(name, "nvrtcCompileProgram") == 0) {
    warpwatch::compile_program = found;
    return reinterpret_cast<std::uintptr_t>(&warpwatch::CompileProgram);
  }
  if (std::strstr(name, "nvJitLinkComplete") != nullptr) {
    warpwatch::complete_link = found;
    return reinterpret_cast<std::uintptr_t>(&warpwatch::CompleteLink);
  }
  return symbol->st_value;
}

}  // extern "C"
#pragma GCC visibility pop
