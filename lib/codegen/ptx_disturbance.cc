#include "lib/codegen/ptx_disturbance.h"

#include <fmt/format.h>
#include <re2/re2.h>

namespace warpwatch {
namespace {

// A replacement that keeps the match, and adds a wait of up to 2^bits cycles. The clock is also the
// source of the randomness.
std::string FollowedByDelay(int bits) {
  return fmt::format(R"(\0
{{
  .reg .b32 delay_start, delay_cycles, delay_passed;
  .reg .pred delay_waits;
  mov.u32 delay_start, %clock;
  mul.lo.u32 delay_cycles, delay_start, 0x9e3779b1;
  shr.u32 delay_cycles, delay_cycles, {};
DELAY_LOOP:
  mov.u32 delay_passed, %clock;
  sub.u32 delay_passed, delay_passed, delay_start;
  setp.lt.u32 delay_waits, delay_passed, delay_cycles;
  @delay_waits bra DELAY_LOOP;
}})",
                     32 - bits);
}

// A replacement that keeps the declaration of a function's local memory, and fills that memory from
// the clock. Its groups are the variable's name and size.
constexpr char kFollowedByFill[] = R"(\0
{
  .reg .b32 fill_value;
  .reg .b64 fill_address, fill_end;
  .reg .pred fill_more;
  mov.u32 fill_value, %clock;
  mul.hi.u32 fill_value, fill_value, 0x9e3779b1;
  mov.u64 fill_address, \1;
  add.u64 fill_end, fill_address, \2;
FILL_LOOP:
  st.local.u8 [fill_address], fill_value;
  add.u64 fill_address, fill_address, 1;
  setp.lt.u64 fill_more, fill_address, fill_end;
  @fill_more bra FILL_LOOP;
})";

}  // namespace

std::string Disturbed(std::string ptx) {
  static const LazyRE2 kKernelStart = {R"((?m)^[ \t]*(\.\w+\s+)*\.entry\b[^{;]*\{)", RE2::Latin1};
  static const LazyRE2 kBarrier = {R"((?m)^[ \t]*(bar|barrier)(\.cta)?\.(sync|red)\b[^;]*;)",
                                   RE2::Latin1};
  static const LazyRE2 kLocalMemory = {R"((?m)^[ \t]*\.local\b[^;]*(__local_depot\d+)\[(\d+)\];)",
                                       RE2::Latin1};
  // A kernel may pass very many barriers, so those delays are shorter.
  constexpr int kStartBits = 13;
  constexpr int kBarrierBits = 9;
  RE2::GlobalReplace(&ptx, *kKernelStart, FollowedByDelay(kStartBits));
  RE2::GlobalReplace(&ptx, *kBarrier, FollowedByDelay(kBarrierBits));
  RE2::GlobalReplace(&ptx, *kLocalMemory, kFollowedByFill);
  return ptx;
}

}  // namespace warpwatch
