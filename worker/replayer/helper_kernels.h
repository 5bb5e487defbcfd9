// The replayer's own kernels. They are PTX, which the driver compiles for whatever GPU it has.
#pragma once

namespace warpwatch {

// The names of the kernels start with this.
inline constexpr char kHelperPrefix[] = "warpwatch_";

inline constexpr char kHelperKernelsPtx[] = R"ptx(
.version 7.0
.target sm_52
.address_size 64

// Takes the place of a launch that is skipped.
.visible .entry warpwatch_nothing() { ret; }

// `chunks` is an array of {address, bytes}. Block N stores a hash of chunk N in hashes[N]. Each
// step of the hash is one-to-one, so a change of a single word always changes the result.
.visible .entry warpwatch_hash(.param .u64 chunks, .param .u64 hashes) {
  .reg .pred done, first;
  .reg .b32 special, low, high;
  .reg .b64 block, thread, threads, entry, start, end, words_end, at, step, hash, a, b, multiplier;
  .shared .align 8 .b32 total[2];

  mov.u32 special, %ctaid.x;
  cvt.u64.u32 block, special;
  mov.u32 special, %ntid.x;
  cvt.u64.u32 threads, special;
  mov.u32 special, %tid.x;
  cvt.u64.u32 thread, special;
  setp.eq.u32 first, special, 0;
  @first st.shared.u64 [total], 0;
  ld.param.u64 entry, [chunks];
  mad.lo.u64 entry, block, 16, entry;
  ld.global.v2.u64 {start, end}, [entry];

  // An aligned chunk is read in words of 16 bytes, and whatever remains byte by byte.
  and.b64 a, start, 15;
  setp.ne.u64 done, a, 0;
  and.b64 words_end, end, -16;
  selp.b64 words_end, 0, words_end, done;
  add.u64 words_end, words_end, start;
  add.u64 end, end, start;
  mov.u64 multiplier, 0xbf58476d1ce4e5b9;
  mad.lo.u64 hash, thread, 0x9e3779b97f4a7c15, 1;
  mad.lo.u64 at, thread, 16, start;
  mul.lo.u64 step, threads, 16;
WORD:
  setp.ge.u64 done, at, words_end;
  @done bra BYTES;
  ld.global.v2.u64 {a, b}, [at];
  xor.b64 hash, hash, a;
  mul.lo.u64 hash, hash, multiplier;
  shr.u64 a, hash, 29;
  xor.b64 hash, hash, a;
  xor.b64 hash, hash, b;
  mul.lo.u64 hash, hash, multiplier;
  shr.u64 b, hash, 29;
  xor.b64 hash, hash, b;
  add.u64 at, at, step;
  bra WORD;
BYTES:
  add.u64 at, words_end, thread;
BYTE:
  setp.ge.u64 done, at, end;
  @done bra COMBINE;
  ld.global.u8 a, [at];
  xor.b64 hash, hash, a;
  mul.lo.u64 hash, hash, multiplier;
  shr.u64 a, hash, 29;
  xor.b64 hash, hash, a;
  add.u64 at, at, threads;
  bra BYTE;

COMBINE:
  mul.lo.u64 hash, hash, multiplier;
  shr.u64 a, hash, 29;
  xor.b64 hash, hash, a;
  bar.sync 0;
  mov.b64 {low, high}, hash;
  red.shared.add.u32 [total], low;
  red.shared.add.u32 [total+4], high;
  bar.sync 0;
  ld.param.u64 entry, [hashes];
  mad.lo.u64 entry, block, 8, entry;
  ld.shared.u64 hash, [total];
  @first st.global.u64 [entry], hash;
  ret;
}

.extern .shared .align 4 .b8 shared_memory[];

// Fills the block's dynamic shared memory with `pattern`, which stays there for the next kernel.
.visible .entry warpwatch_fill_shared(.param .u32 pattern) {
  .reg .pred done;
  .reg .b32 value, start, end, at, step;

  ld.param.u32 value, [pattern];
  mov.u32 start, shared_memory;
  mov.u32 end, %dynamic_smem_size;
  add.u32 end, end, start;
  mov.u32 at, %tid.x;
  mad.lo.u32 at, at, 4, start;
  mov.u32 step, %ntid.x;
  mul.lo.u32 step, step, 4;
NEXT:
  setp.ge.u32 done, at, end;
  @done ret;
  st.volatile.shared.u32 [at], value;
  add.u32 at, at, step;
  bra NEXT;
}
)ptx";

}  // namespace warpwatch
