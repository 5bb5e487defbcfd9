#include "worker/tracer/cupti_api.h"

#include <dlfcn.h>
#include <link.h>

namespace warpwatch {
namespace {

CuptiApi cupti;

}  // namespace

const CuptiApi& Cupti() { return cupti; }

bool LoadCupti(const std::string& path) {
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  const auto resolve = [&]<class Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(dlsym(library, name));
    return function != nullptr;
  };
  return library != nullptr && resolve(cupti.enable_activity, "cuptiActivityEnable") &&
         resolve(cupti.flush_all, "cuptiActivityFlushAll") &&
         resolve(cupti.get_next_record, "cuptiActivityGetNextRecord") &&
         resolve(cupti.get_dropped_records, "cuptiActivityGetNumDroppedRecords") &&
         resolve(cupti.register_buffer_callbacks, "cuptiActivityRegisterCallbacks") &&
         resolve(cupti.enable_callback, "cuptiEnableCallback") &&
         resolve(cupti.get_callback_name, "cuptiGetCallbackName") &&
         resolve(cupti.get_result_string, "cuptiGetResultString") &&
         resolve(cupti.subscribe, "cuptiSubscribe");
}

std::string FindLoadedCupti(std::string_view excluded) {
  struct Search {
    std::string_view excluded;
    std::string found;
  } search{excluded};
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t, void* data) {
        auto& state = *static_cast<Search*>(data);
        const std::string_view path = library->dlpi_name;
        if (path.find("/libcupti.so") != std::string_view::npos && path != state.excluded)
          state.found = path;
        return 0;
      },
      &search);
  return search.found;
}

}  // namespace warpwatch
