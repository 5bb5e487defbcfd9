// The parts of the machine code's encoding that warpwatch reads. NVIDIA does not document it.
#pragma once

#include <cstdint>

#include "lib/codegen/arch.h"

namespace warpwatch {

// A SASS instruction has 128 bits. Bits 0 to 8 are the opcode, and bits 9 to 11 give the form of
// the operands.
enum Opcode {
  kMov = 0x002,
  kLastAlu = 0x01f,
  kFmul = 0x020,
  kFadd = 0x021,
  kFfma = 0x023,
  kImad = 0x024,
  kImadHigh = 0x027,
  kDmul = 0x028,
  kDadd = 0x029,
  kDsetp = 0x02a,
  kDfma = 0x02b,
  kVoltaHmma = 0x036,
  kImma = 0x037,
  kHmma = 0x03c,
  kBmma = 0x03d,
  kDmma = 0x03f,
  kQmma = 0x07a,
  kOmma = 0x07f,
  kFlo = 0x100,
  kFchk = 0x102,
  kMufu = 0x108,
  kFrnd64 = 0x113,
  kNop = 0x118,
  kRelativeCall = 0x144,
  kBra = 0x147,
  kExit = 0x14d,
  kLdg256 = 0x17e,
  kStg256 = 0x17f,
  kLd = 0x180,
  kLdg = 0x181,
  kLdl = 0x183,
  kLds = 0x184,
  kSt = 0x185,
  kStg = 0x186,
  kStl = 0x187,
  kSts = 0x188,
  kUtcMma = 0x1ea,
  kHgmma = 0x1f0,
  kIgmma = 0x1f1,
  kBgmma = 0x1f2,
  kQgmma = 0x1f3,
};

struct EncodedInstruction {
  std::uint64_t low;
  std::uint64_t high;

  // A field must not straddle the two words.
  std::uint64_t Field(int first_bit, int width) const {
    const std::uint64_t word = first_bit < 64 ? low : high;
    return (word >> (first_bit % 64)) & ((std::uint64_t{1} << width) - 1);
  }
};

inline bool HasKnownEncoding(const Arch& arch) { return arch.major >= 7 && arch.major <= 12; }

}  // namespace warpwatch
