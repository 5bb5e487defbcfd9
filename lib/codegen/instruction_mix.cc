#include "lib/codegen/instruction_mix.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>

#include "lib/codegen/bytes.h"
#include "lib/codegen/sass_encoding.h"

namespace warpwatch {
namespace {

constexpr std::uint64_t kRegisterOperandsForm = 1;
constexpr std::uint64_t kZeroRegister = 255;

void AddLoad(int bits, v1::InstructionMix& mix) {
  if (bits <= 32) mix.set_loads_32(mix.loads_32() + 1);
  if (bits == 64) mix.set_loads_64(mix.loads_64() + 1);
  if (bits >= 128) mix.set_loads_128(mix.loads_128() + 1);
}

void AddEncoded(const EncodedInstruction& instruction, const Arch& arch, v1::InstructionMix& mix) {
  const bool registers_only = instruction.Field(9, 3) == kRegisterOperandsForm;
  const std::uint64_t source_a = instruction.Field(24, 8);
  const std::uint64_t source_b = instruction.Field(32, 8);
  const std::uint64_t source_c = instruction.Field(64, 8);
  bool move = false;
  switch (instruction.Field(0, 9)) {
    case kNop:
      return;
    case kMov:
      move = registers_only && source_b != kZeroRegister;
      break;
    case kImad:
      // RZ * RZ + R is a move, unless bits 74 and 75 add a carry or negate R.
      move = registers_only && source_a == kZeroRegister && source_b == kZeroRegister &&
             source_c != kZeroRegister && instruction.Field(74, 2) == 0;
      break;
    case kDmul:
    case kDadd:
    case kDsetp:
    case kDfma:
      mix.set_fp64(mix.fp64() + 1);
      break;
    case kVoltaHmma:
      if (arch.major == 7) mix.set_tensor(mix.tensor() + 1);
      break;
    case kOmma:
      if (arch.major >= 10) mix.set_tensor(mix.tensor() + 1);
      break;
    case kImma:
    case kHmma:
    case kBmma:
    case kDmma:
    case kQmma:
    case kUtcMma:
    case kHgmma:
    case kIgmma:
    case kBgmma:
    case kQgmma:
      mix.set_tensor(mix.tensor() + 1);
      break;
    case kLdg:
      // Bits 73 to 75 give the width: 4 is 32 bits, 5 is 64, 6 is 128, and lower is narrower.
      AddLoad(2 << instruction.Field(73, 3), mix);
      break;
    case kLdg256:
      if (arch.major >= 10) AddLoad(256, mix);
      break;
    case kLdl:
    case kStl:
      mix.set_local_accesses(mix.local_accesses() + 1);
      break;
    default:
      break;
  }
  if (move) mix.set_moves(mix.moves() + 1);
  mix.set_all(mix.all() + 1);
}

}  // namespace

std::optional<v1::InstructionMix> DecodeInstructionMix(std::string_view code, const Arch& arch) {
  if (!HasKnownEncoding(arch)) return std::nullopt;
  v1::InstructionMix mix;
  std::size_t offset = 0;
  while (const auto instruction = ReadAt<EncodedInstruction>(code, offset)) {
    AddEncoded(*instruction, arch, mix);
    offset += sizeof(EncodedInstruction);
  }
  return mix;
}

bool MayCallWithinSection(std::string_view code, const Arch& arch) {
  const auto is_call = [](const EncodedInstruction& instruction) {
    return instruction.Field(0, 9) == kRelativeCall;
  };
  return !HasKnownEncoding(arch) || std::ranges::any_of(ReadAll<EncodedInstruction>(code), is_call);
}

void AddToMix(std::string_view instruction, v1::InstructionMix& mix) {
  // An optional predicate, the opcode, its modifiers and the operands: "@P0 LDG.E.64 R2, [R4]".
  static const LazyRE2 kInstruction = {R"((?:@\S+ )?([A-Z][A-Z0-9_]*)(\S*) ?(.*))"};
  // The operands of a register-to-register MOV, or of an IMAD.MOV, which computes 0 * 0 + R.
  static const LazyRE2 kCopied = {R"(R\d+, (RZ, RZ, )?R\d+(\.reuse)?)"};
  static const LazyRE2 kWidth = {R"(\.(64|128|256)\b)"};
  std::string opcode, modifiers, operands;
  if (!RE2::FullMatch({instruction.data(), instruction.size()}, *kInstruction, &opcode, &modifiers,
                      &operands) ||
      opcode == "NOP") {
    return;
  }
  mix.set_all(mix.all() + 1);
  if (opcode == "DADD" || opcode == "DMUL" || opcode == "DFMA" || opcode == "DSETP") {
    mix.set_fp64(mix.fp64() + 1);
  } else if (opcode.ends_with("MMA")) {
    mix.set_tensor(mix.tensor() + 1);
  } else if (opcode == "LDL" || opcode == "STL") {
    mix.set_local_accesses(mix.local_accesses() + 1);
  } else if (opcode == "LDG") {
    int bits = 32;
    RE2::PartialMatch(modifiers, *kWidth, &bits);
    AddLoad(bits, mix);
  } else if ((opcode == "MOV" || modifiers.starts_with(".MOV")) &&
             RE2::FullMatch(operands, *kCopied)) {
    mix.set_moves(mix.moves() + 1);
  }
}

}  // namespace warpwatch
