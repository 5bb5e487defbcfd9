#include "lib/codegen/ptx_tracking.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include "lib/formats/page_map.h"

namespace warpwatch {
namespace {

// `address` is what stands in an operand's brackets: a register or a name, and perhaps an offset.
// The store is skipped once the page is marked, since all threads would contend for it.
std::string MarkPage(std::string_view address, PageAccess access) {
  const std::size_t offset = std::min(address.find_first_of("+-"), address.size());
  return fmt::format(R"({{
  .reg .b64 page_entry, page_map;
  .reg .b16 page_mark;
  .reg .pred page_is_new;
  mov.u64 page_entry, {};
  add.s64 page_entry, page_entry, 0{};
  shr.u64 page_entry, page_entry, {};
  and.b64 page_entry, page_entry, {};
  mov.u64 page_map, {};
  mad.lo.u64 page_entry, page_entry, 2, page_map;
  ld.global.u8 page_mark, [page_entry+{access}];
  setp.eq.u16 page_is_new, page_mark, 0;
  @page_is_new st.global.u8 [page_entry+{access}], 1;
}}
)",
                     address.substr(0, offset), address.substr(offset), kPageBits,
                     kPageMapEntries - 1, kPageMapName,
                     fmt::arg("access", static_cast<int>(access)));
}

// The marks that go before one instruction. A generic address may lead to global memory.
std::string MarksFor(const std::string& operation, const std::string& modifiers,
                     std::string_view operands) {
  static const LazyRE2 kOtherSpace = {R"(\.(param|shared|local|const)\b)"};
  static const LazyRE2 kLastAddress = {R"((?s).*\[([^\]]*)\])"};
  std::string address;
  if (!RE2::PartialMatch({operands.data(), operands.size()}, *kLastAddress, &address)) return "";
  if (operation == "cp") {
    const bool copies = modifiers.find(".global") != std::string::npos;
    return copies ? MarkPage(address, PageAccess::kRead) : "";
  }
  if (RE2::PartialMatch(modifiers, *kOtherSpace)) return "";
  std::string marks;
  if (operation != "st") marks += MarkPage(address, PageAccess::kRead);
  if (operation != "ld" && operation != "ldu") marks += MarkPage(address, PageAccess::kWrite);
  return marks;
}

}  // namespace

std::optional<std::string> WithPageTracking(const std::string& ptx) {
  static const LazyRE2 kUntrackable = {
      R"((?m)^[^/\n]*\b(wmma\.(load|store)|cp\.(reduce\.)?async\.bulk|multimem\.|tensormap\.))",
      RE2::Latin1};
  // The groups are what precedes the instruction, the instruction with its predicate, and its
  // parts.
  static const LazyRE2 kAccess = {
      R"((?s)(.*?[\n;{:][ \t]*)((?:@!?[%\w$]+\s+)?(ldu?|st|atom|red|cp)((?:\.[\w:]+)+)\s([^;]*)))",
      RE2::Latin1};
  static const LazyRE2 kHeaderEnd = {R"(\.address_size\s+64)"};
  if (RE2::PartialMatch(ptx, *kUntrackable)) return std::nullopt;
  std::string tracked;
  re2::StringPiece rest(ptx);
  std::string before, instruction, operation, modifiers, operands;
  while (RE2::Consume(&rest, *kAccess, &before, &instruction, &operation, &modifiers, &operands))
    tracked.append(before).append(MarksFor(operation, modifiers, operands)).append(instruction);
  tracked.append(rest.data(), rest.size());
  const std::string map =
      fmt::format("\\0\n.visible .global .b8 {}[{}];", kPageMapName, kPageMapBytes);
  if (!RE2::Replace(&tracked, *kHeaderEnd, map)) return std::nullopt;
  return tracked;
}

bool UsesTextures(std::string_view ptx) {
  static const LazyRE2 kTexture = {R"((?m)^[^/\n]*\b(tex|tld4|txq|suld|suq)\.)", RE2::Latin1};
  return RE2::PartialMatch({ptx.data(), ptx.size()}, *kTexture);
}

}  // namespace warpwatch
