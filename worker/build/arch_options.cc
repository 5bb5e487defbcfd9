#include "worker/build/arch_options.h"

#include <fmt/ranges.h>
#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <optional>
#include <tuple>

namespace warpwatch {
namespace {

// The kinds of code that nvcc generates, from the one that a GPU would load last.
enum class CodeKind { kPtx, kLtoIr, kMachineCode };

// One image in a fat binary. "arch=compute_80,code=sm_90" asks for machine code for sm_90, compiled
// from PTX for the virtual arch compute_80.
struct CodeImage {
  Arch virtual_arch;
  CodeKind kind = CodeKind::kMachineCode;
  Arch arch;
};

// A -gencode option, or an -arch option together with any -code options. "-arch=native" and
// "-arch=all" have no images, since they mean the same as "-arch=sm_NN" for any one GPU.
struct ImageOption {
  std::string text;
  std::vector<CodeImage> images;
};

// Captures the prefix and the arch of a name such as "compute_90a".
const LazyRE2 kArchName = {R"(\b(sm|compute|lto)_(\d+[af]?)\b)"};

// The images that `code` names. If `virtual_name` names no arch, each is compiled for its own arch.
std::vector<CodeImage> ParseImages(const std::string& virtual_name, const std::string& code) {
  std::string prefix;
  std::string number;
  RE2::PartialMatch(virtual_name, *kArchName, &prefix, &number);
  const std::optional<Arch> virtual_arch = Arch::Parse(number);
  std::vector<CodeImage> images;
  re2::StringPiece rest(code);
  while (RE2::FindAndConsume(&rest, *kArchName, &prefix, &number)) {
    const Arch arch = Arch::Parse(number).value_or(Arch());
    CodeImage image{virtual_arch.value_or(arch), CodeKind::kMachineCode, arch};
    if (prefix == "compute") image.kind = CodeKind::kPtx;
    if (prefix == "lto") image.kind = CodeKind::kLtoIr;
    // nvcc reads "arch=compute_100f,code=sm_100" as "code=sm_100f".
    if (image.virtual_arch.suffix == "f" && arch.suffix.empty()) image.arch.suffix = "f";
    images.push_back(image);
  }
  return images;
}

std::vector<ImageOption> ParseImageOptions(const NvccOptions& options) {
  // Captures the virtual arch in the value of -gencode, which may be quoted or bracketed.
  static const LazyRE2 kVirtualArch = {R"(arch=\W*(\w+))"};
  const NvccOption* last_arch = FindOption(options, {"-arch", "--gpu-architecture"});
  std::vector<ImageOption> parsed;
  Strings code_options;
  for (const NvccOption& option : options) {
    if (option.Is({"-gencode", "--generate-code"})) {
      std::string code = option.Value();
      std::string virtual_name;
      RE2::PartialMatch(code, *kVirtualArch, &virtual_name);
      RE2::Replace(&code, *kVirtualArch, "");
      parsed.push_back({option.Text(), ParseImages(virtual_name, code)});
    } else if (option.Is({"-code", "--gpu-code"})) {
      code_options.push_back(option.Text());
    } else if (option.ChoosesArch() && &option != last_arch) {
      // nvcc ignores every -arch but the last.
      parsed.push_back({option.Text(), {}});
    }
  }
  const std::string arch = last_arch == nullptr ? "" : last_arch->Text();
  const std::string code = fmt::to_string(fmt::join(code_options, " "));
  const std::string both(Trim(arch + " " + code));
  if (!both.empty()) parsed.push_back({both, ParseImages(arch, code.empty() ? arch : code)});
  return parsed;
}

bool IsSupported(const Arch& arch, const Strings& supported) {
  return std::ranges::count(supported, arch.Name()) > 0;
}

// Whether the image is code for the requested arch. Code for an older arch does not count, even if
// the GPU could run it, unless it is family-specific.
bool Covers(const CodeImage& image, const ArchRequest& request) {
  if (!IsSupported(image.virtual_arch, request.supported) ||
      !IsSupported(image.arch, request.supported)) {
    return false;
  }
  const Arch& wanted = request.arch;
  if (!wanted.suffix.empty()) return image.arch == wanted;
  if (image.arch.suffix == "f")
    return InSameFamily(image.arch, wanted) && image.arch.minor <= wanted.minor;
  return image.arch.major == wanted.major && image.arch.minor == wanted.minor;
}

// The covering image that the driver would prefer: the nearest arch, and the most specific.
std::optional<CodeImage> FindLoadedImage(std::vector<CodeImage> images,
                                         const ArchRequest& request) {
  std::erase_if(images, [&](const CodeImage& image) { return !Covers(image, request); });
  if (images.empty()) return std::nullopt;
  return std::ranges::max(images, {}, [](const CodeImage& image) {
    return std::tuple(image.kind != CodeKind::kPtx, image.arch.minor, image.arch.suffix == "a",
                      image.arch.suffix == "f", image.kind);
  });
}

// The image for a call that does not cover the requested arch. It is family-specific if the call
// asks for that on a later member of the family.
CodeImage SubstituteImage(const std::vector<CodeImage>& images, const ArchRequest& request) {
  const Arch family_arch{request.arch.major, request.arch.minor, "f"};
  const bool asks_for_family = std::ranges::any_of(images, [&](const CodeImage& image) {
    return image.arch.suffix == "f" && InSameFamily(image.arch, request.arch);
  });
  Arch arch = request.arch;
  if (arch.suffix.empty() && asks_for_family && IsSupported(family_arch, request.supported))
    arch = family_arch;
  return {arch, CodeKind::kMachineCode, arch};
}

// Whether building `target` also builds everything that the option asks for.
bool IsKept(const ImageOption& option, const CodeImage& target) {
  return !option.images.empty() && std::ranges::all_of(option.images, [&](const CodeImage& image) {
    return image.virtual_arch == target.virtual_arch &&
           (image.kind != CodeKind::kMachineCode || image.arch == target.arch);
  });
}

// What a call asks for besides archs, as far as that limits how its arch can be written.
struct CallTraits {
  bool wants_machine_code = true;
  bool wants_lto_ir = false;
  bool has_lto_flag = false;
  // Whether the call compiles sources with -dlto, beside which nvcc refuses -gencode.
  bool compiles_with_lto_flag = false;
  // Whether the call is a link that names only LTO IR. It needs -dlto and a real arch.
  bool links_lto_ir = false;
  // Whether the output holds a single image, as with -cubin and -ptx.
  bool has_one_image = false;
};

CallTraits TraitsOf(const NvccOptions& options, const std::vector<CodeImage>& images) {
  const auto has = [&](CodeKind kind) {
    return std::ranges::count(images, kind, &CodeImage::kind) > 0;
  };
  const std::string output = DeviceOutputExtension(options);
  CallTraits call;
  const bool compiles = std::ranges::any_of(options, &NvccOption::IsSourceFile);
  const bool names_only_lto_ir = has(CodeKind::kLtoIr) && !has(CodeKind::kMachineCode);
  call.wants_lto_ir = compiles && has(CodeKind::kLtoIr);
  call.wants_machine_code = !compiles || !names_only_lto_ir;
  call.has_lto_flag =
      FindOption(options, {"-dlto", "--dlink-time-opt", "-lto", "--lto"}) != nullptr;
  call.compiles_with_lto_flag = compiles && call.has_lto_flag;
  call.links_lto_ir = !compiles && names_only_lto_ir;
  call.has_one_image = !output.empty() && output != ".fatbin";
  return call;
}

// The option that builds `target`. Like "-arch=sm_90", it embeds the PTX too.
std::string OptionFor(const CodeImage& target, const CallTraits& call, bool ptx_only) {
  const std::string ptx = target.virtual_arch.Name("compute");
  // "-arch=sm_90a" also compiles for plain compute_90, for which CUDA 12.9 and later reject
  // sm_90a's instructions. -arch is therefore used only if it is exact, or the only form allowed.
  const bool is_exact =
      target.virtual_arch == target.arch && target.arch.suffix.empty() && !call.wants_lto_ir;
  if (is_exact || call.has_one_image || call.compiles_with_lto_flag)
    return "-arch=" + (ptx_only ? ptx : target.arch.Name());
  Strings code;
  if (call.wants_machine_code && !ptx_only) code.push_back(target.arch.Name());
  if (call.wants_lto_ir) code.push_back(target.virtual_arch.Name("lto"));
  code.push_back(ptx);
  return fmt::format("-gencode=arch={},code=[{}]", ptx, fmt::join(code, ","));
}

Strings OwnArchOptions(const NvccOptions& options) {
  Strings words;
  for (const NvccOption& option : options) {
    if (option.ChoosesArch()) words.insert(words.end(), option.words.begin(), option.words.end());
  }
  return words;
}

}  // namespace

ArchChoice ChooseArchOptions(const NvccOptions& options, const ArchRequest& request) {
  const std::vector<ImageOption> image_options = ParseImageOptions(options);
  std::vector<CodeImage> images;
  for (const ImageOption& option : image_options)
    images.insert(images.end(), option.images.begin(), option.images.end());
  const std::optional<CodeImage> loaded = FindLoadedImage(images, request);
  const CodeImage target = loaded.value_or(SubstituteImage(images, request));
  ArchChoice choice;
  for (const CodeImage& image : images) {
    if (image.kind != CodeKind::kPtx) choice.own.push_back(image.arch.Name());
  }
  if (request.keeps_own && !loaded && !choice.own.empty()) {
    choice.is_for_other_archs = true;
    choice.arguments = OwnArchOptions(options);
    return choice;
  }
  for (const ImageOption& option : image_options) {
    if (!IsKept(option, target)) choice.replaced.push_back(option.text);
  }
  const CallTraits call = TraitsOf(options, images);
  const bool builds_target_alone =
      loaded && loaded->kind != CodeKind::kPtx && choice.replaced.empty();
  if (!builds_target_alone || request.ptx_only || call.compiles_with_lto_flag ||
      call.links_lto_ir) {
    if (call.links_lto_ir && !call.has_lto_flag) choice.arguments.emplace_back("-dlto");
    choice.arguments.push_back(OptionFor(target, call, request.ptx_only));
    return choice;
  }
  choice.arguments = OwnArchOptions(options);
  return choice;
}

Strings UnsupportedArchsIn(const std::string& text, const Strings& supported) {
  std::map<std::string, std::string> prefix_by_number;
  re2::StringPiece rest(text);
  for (std::string prefix, number; RE2::FindAndConsume(&rest, *kArchName, &prefix, &number);) {
    if (!IsSupported(Arch::Parse(number).value_or(Arch()), supported))
      prefix_by_number.emplace(number, prefix);
  }
  Strings names;
  for (const auto& [number, prefix] : prefix_by_number)
    names.push_back(fmt::format("{}_{}", prefix, number));
  return names;
}

}  // namespace warpwatch
