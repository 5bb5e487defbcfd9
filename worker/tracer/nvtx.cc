// Watches a program's NVTX ranges for the one that a quick run names. NVTX loads the tracer through
// NVTX_INJECTION64_PATH, and lets it fill tables of the functions that it wants to implement.

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <cstring>
#include <string>

#include "worker/tracer/window.h"

namespace warpwatch {
namespace {

// Only the wanted range gets this ID.
constexpr nvtxRangeId_t kWantedRangeId = 2;
constexpr nvtxRangeId_t kOtherRangeId = 1;

// Each domain has its own stack of ranges on each thread. These describe the stack that holds the
// wanted range, counting from that range.
thread_local nvtxDomainHandle_t wanted_domain = nullptr;
thread_local int wanted_depth = 0;

bool IsWanted(const char* name) {
  return name != nullptr && WindowOfProcess()->nvtx_range() == name;
}

// The handle of a registered string is the string itself.
const char* NameOf(const nvtxEventAttributes_t* event) {
  if (event->messageType == NVTX_MESSAGE_TYPE_ASCII) return event->message.ascii;
  if (event->messageType != NVTX_MESSAGE_TYPE_REGISTERED) return nullptr;
  return reinterpret_cast<const char*>(event->message.registered);
}

int Push(nvtxDomainHandle_t domain, const char* name) {
  if (wanted_depth > 0) {
    if (domain == wanted_domain) ++wanted_depth;
  } else if (IsWanted(name)) {
    wanted_domain = domain;
    wanted_depth = 1;
    WindowOfProcess()->BeginRange();
  }
  return 0;
}

int Pop(nvtxDomainHandle_t domain) {
  if (wanted_depth == 0 || domain != wanted_domain) return 0;
  if (--wanted_depth == 0) WindowOfProcess()->EndRange();
  return 0;
}

nvtxRangeId_t Start(const char* name) {
  if (!IsWanted(name)) return kOtherRangeId;
  WindowOfProcess()->BeginRange();
  return kWantedRangeId;
}

void End(nvtxRangeId_t range) {
  if (range == kWantedRangeId) WindowOfProcess()->EndRange();
}

class FunctionTable {
 public:
  FunctionTable(const NvtxExportTableCallbacks& callbacks, NvtxCallbackModule module) {
    callbacks.GetModuleFunctionTable(module, &table_, &size_);
  }

  template <class Function>
  void Set(unsigned id, Function* function) {
    if (id < size_ && table_[id] != nullptr)
      *table_[id] = reinterpret_cast<NvtxFunctionPointer>(function);
  }

 private:
  NvtxFunctionTable table_ = nullptr;
  unsigned size_ = 0;
};

void ImplementRanges(const NvtxExportTableCallbacks& callbacks) {
  using Event = const nvtxEventAttributes_t*;
  using Domain = nvtxDomainHandle_t;
  FunctionTable core(callbacks, NVTX_CB_MODULE_CORE);
  core.Set(NVTX_CBID_CORE_RangePushA, +[](const char* name) { return Push(nullptr, name); });
  core.Set(NVTX_CBID_CORE_RangePushW, +[](const wchar_t*) { return Push(nullptr, nullptr); });
  core.Set(NVTX_CBID_CORE_RangePushEx, +[](Event event) { return Push(nullptr, NameOf(event)); });
  core.Set(NVTX_CBID_CORE_RangePop, +[] { return Pop(nullptr); });
  core.Set(NVTX_CBID_CORE_RangeStartA, Start);
  core.Set(NVTX_CBID_CORE_RangeStartEx, +[](Event event) { return Start(NameOf(event)); });
  core.Set(NVTX_CBID_CORE_RangeEnd, End);

  FunctionTable domains(callbacks, NVTX_CB_MODULE_CORE2);
  domains.Set(NVTX_CBID_CORE2_DomainCreateA, strdup);
  domains.Set(
      NVTX_CBID_CORE2_DomainRegisterStringA,
      +[](Domain, const char* text) { return strdup(text); });
  domains.Set(
      NVTX_CBID_CORE2_DomainRangePushEx,
      +[](Domain domain, Event event) { return Push(domain, NameOf(event)); });
  domains.Set(NVTX_CBID_CORE2_DomainRangePop, Pop);
  domains.Set(
      NVTX_CBID_CORE2_DomainRangeStartEx,
      +[](Domain, Event event) { return Start(NameOf(event)); });
  domains.Set(NVTX_CBID_CORE2_DomainRangeEnd, +[](Domain, nvtxRangeId_t range) { End(range); });
}

}  // namespace
}  // namespace warpwatch

// NVTX calls this function before the program's first NVTX call. A nonzero result means success.
extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtx2(
    NvtxGetExportTableFunc_t get_export_table) {
  const void* callbacks = get_export_table(NVTX_ETID_CALLBACKS);
  if (callbacks != nullptr && warpwatch::WindowOfProcess() != nullptr)
    warpwatch::ImplementRanges(*static_cast<const NvtxExportTableCallbacks*>(callbacks));
  return 1;
}
