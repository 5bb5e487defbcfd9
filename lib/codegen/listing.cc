#include "lib/codegen/listing.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include "lib/text/text.h"

namespace warpwatch {
namespace {

void AppendInstruction(std::string_view text, const std::string& place, Listing& listing) {
  v1::Instruction& instruction = *listing.Add();
  instruction.set_text(fmt::to_string(fmt::join(Split(text, " \t;"), " ")));
  instruction.set_place(place);
}

// A kernel is padded with an endless loop and NOPs, which never run.
void DropPadding(Listing& listing) {
  while (!listing.empty() &&
         (listing.rbegin()->text() == "NOP" || listing.rbegin()->text().ends_with(':')))
    listing.RemoveLast();
}

}  // namespace

Listings ReadSass(std::string_view text, const SourceNamer& name_of) {
  static const LazyRE2 kSection = {R"(\s*\.section\s+\.text\.([^,]+),.*)"};
  static const LazyRE2 kPlace = {R"re(\s*//## File "([^"]*)", line (\d+).*)re"};
  // An instruction follows its address, as in "/*0040*/ MOV R1, R2 ;".
  static const LazyRE2 kInstruction = {R"(\s*/\*[0-9a-f]+\*/\s+(\S.*))"};
  static const LazyRE2 kLabel = {R"((\.L|\$)\S*:)"};
  Listings listings;
  Listing* listing = nullptr;
  std::string place, found, number;
  // nvdisasm prints an instruction's inlining chain innermost first. The instruction is attributed
  // to the first location in the chain that is in one of the user's files.
  bool attributed = false;
  for (const std::string& line : Split(ValidText(text), "\r\n")) {
    if (listing != nullptr && RE2::FullMatch(line, *kInstruction, &found)) {
      AppendInstruction(found, place, *listing);
      attributed = false;
    } else if (RE2::FullMatch(line, *kPlace, &found, &number)) {
      const std::string file = attributed ? "" : name_of(found);
      if (file.empty()) continue;
      place = fmt::format("{}:{}", file, number);
      attributed = true;
    } else if (RE2::FullMatch(line, *kSection, &found)) {
      listing = &listings[found];
      place.clear();
    } else if (listing != nullptr && RE2::FullMatch(line, *kLabel)) {
      // The compiler's own subroutines, such as slow division, belong to no line.
      if (line.starts_with('$')) place.clear();
      AppendInstruction(line, "", *listing);
    }
  }
  for (auto& entry : listings) DropPadding(entry.second);
  return listings;
}

Listings ReadPtx(std::string_view text, const SourceNamer& name_of) {
  // `.file 1 "k.cu"` numbers a file, and `.loc 1 42 3` refers to its line 42. Line 0 is no line.
  static const LazyRE2 kFile = {R"re(\.file\s+(\d+)\s+"([^"]*)")re"};
  static const LazyRE2 kEntry = {R"(^(?:\.\w+\s+)*\.entry\s+([\w$]+))"};
  static const LazyRE2 kPlace = {R"((?:\.loc|inlined_at)\s+(\d+)\s+([1-9]\d*))"};
  const std::string valid = ValidText(text);
  std::map<int, std::string> files;
  re2::StringPiece rest(valid);
  std::string found;
  int file = 0;
  while (RE2::FindAndConsume(&rest, *kFile, &file, &found)) files[file] = name_of(found);

  Listings listings;
  Listing* listing = nullptr;
  std::string place, statement;
  bool in_body = false;
  for (const std::string& line : Split(valid, "\r\n")) {
    if (listing == nullptr) {
      if (RE2::PartialMatch(line, *kEntry, &found)) listing = &listings[found];
      continue;
    }
    const std::string_view code = Trim(std::string_view(line).substr(0, line.find("//")));
    if (line == "}") {
      listing = nullptr;
      in_body = false;
      place.clear();
    } else if (!in_body) {
      in_body = line == "{";
    } else if (code.starts_with(".loc\t") || code.starts_with(".loc ")) {
      rest = line;
      while (RE2::FindAndConsume(&rest, *kPlace, &file, &found)) {
        if (files[file].empty()) continue;
        place = fmt::format("{}:{}", files[file], found);
        break;
      }
    } else if (code.ends_with(':')) {
      AppendInstruction(code, "", *listing);
    } else if (code != "{" && code != "}" && !code.starts_with('.')) {
      // A call takes several lines.
      statement.append(code).push_back(' ');
      if (code.find(';') != std::string_view::npos)
        AppendInstruction(std::exchange(statement, ""), place, *listing);
    }
  }
  return listings;
}

std::string OpcodeOf(const std::string& instruction) {
  if (instruction.ends_with(':')) return "";
  const bool predicated = instruction.starts_with('@');
  const std::size_t start = predicated ? instruction.find(' ') + 1 : 0;
  return instruction.substr(start, instruction.find(' ', start) - start);
}

}  // namespace warpwatch
