#include "worker/replayer/output_difference.h"

#include <charconv>

#include "worker/replayer/replay_error.h"
#include "worker/tracer/driver_api.h"

namespace warpwatch {
namespace {

constexpr std::size_t kElementsShown = 3;
// Once this much of an argument's memory has been searched, more than rounding ends the search.
constexpr std::size_t kEnoughBytes = 16 << 20;

std::string TextOf(ElementValue value, const ElementType& type) {
  std::array<char, 64> text{};
  char* const end = text.data() + text.size();
  if (type.significand_bits == 0)
    return {text.data(), std::to_chars(text.data(), end, value, std::chars_format::fixed).ptr};
  if (type.bytes == sizeof(double))
    return {text.data(), std::to_chars(text.data(), end, static_cast<double>(value)).ptr};
  return {text.data(), std::to_chars(text.data(), end, static_cast<float>(value)).ptr};
}

// The median magnitude of some of the elements that are neither zero nor infinite. Each value
// counts once, and one value alone is not typical, since it may be a huge sentinel.
double TypicalMagnitude(std::string_view bytes, const ElementType& type) {
  constexpr std::size_t kSamples = 127;
  const std::size_t count = bytes.size() / type.bytes;
  std::vector<double> magnitudes;
  for (std::size_t i = 0; i < count; i += count / kSamples + 1) {
    const double magnitude = std::abs(static_cast<double>(type.read(&bytes[i * type.bytes])));
    if (std::isfinite(magnitude) && magnitude > 0) magnitudes.push_back(magnitude);
  }
  std::ranges::sort(magnitudes);
  magnitudes.erase(std::ranges::unique(magnitudes).begin(), magnitudes.end());
  return magnitudes.size() < 2 ? 0 : magnitudes[(magnitudes.size() - 1) / 2];
}

// Cancellation can leave an element near zero with few right digits, so the error is relative to
// the typical magnitude where that is larger.
double RelativeError(double actual, double expected, double typical) {
  if (actual == expected || (std::isnan(actual) && std::isnan(expected))) return 0;
  if (!std::isfinite(actual) || !std::isfinite(expected)) return 2;
  const double scale = std::max({std::abs(actual), std::abs(expected), typical});
  return std::abs(actual / scale - expected / scale);
}

// `first_index` is the index of the first element of both arrays.
void CompareElements(std::string_view actual, std::string_view expected, const ElementType& type,
                     std::uint64_t first_index, DifferenceReport& report) {
  const bool is_float = type.significand_bits > 0;
  const double typical = is_float ? TypicalMagnitude(expected, type) : 0;
  for (std::size_t at = 0; at < actual.size(); at += type.bytes) {
    while (at < actual.size() && actual[at] == expected[at]) ++at;
    if (at == actual.size()) return;
    at -= at % type.bytes;
    ++report.elements;
    const ElementValue value = type.read(&actual[at]);
    const ElementValue wanted = type.read(&expected[at]);
    if (is_float) {
      const bool was_rounding = report.largest_error <= type.RoundingLimit();
      const double error =
          RelativeError(static_cast<double>(value), static_cast<double>(wanted), typical);
      report.largest_error = std::max(report.largest_error, error);
      // Elements that differ by rounding give way to those that differ by more.
      if (was_rounding && error > type.RoundingLimit()) report.first.clear();
      if (!was_rounding && error <= type.RoundingLimit()) continue;
    }
    if (report.first.size() < kElementsShown)
      report.first.push_back(
          {first_index + at / type.bytes, TextOf(value, type), TextOf(wanted, type)});
  }
}

class DifferenceSearch {
 public:
  DifferenceSearch(const Output& actual, const Output& expected, const Checkpoint& checkpoint,
                   const Reach& reach)
      : actual_(actual), expected_(expected), checkpoint_(checkpoint), reach_(reach) {}

  std::vector<DifferenceReport> Run() {
    Changes differing;
    std::ranges::set_symmetric_difference(actual_.changes, expected_.changes,
                                          std::inserter(differing, differing.end()));
    for (const auto& [number, hash] : differing) SearchChunk(number);
    std::vector<DifferenceReport> reports;
    for (auto& [start, target] : targets_) {
      if (target.report.elements > 0 || target.unexamined)
        reports.push_back(std::move(target.report));
    }
    return reports;
  }

 private:
  struct Target {
    DifferenceReport report;
    std::size_t searched_bytes = 0;
    bool unexamined = false;
  };

  // Empty if there was no room to keep it.
  std::string ContentsOf(const Output& output, std::size_t number) const {
    const ChunkCopies& copies =
        output.changes.contains(number) ? output.contents : checkpoint_.saved();
    if (copies.AddressOf(number) == 0) return "";
    std::string bytes(checkpoint_.chunks()[number].bytes, '\0');
    Check(Cuda().copy_to_host(bytes.data(), copies.AddressOf(number), bytes.size()));
    return bytes;
  }

  // A chunk is searched in pieces, each of which belongs to one pointer.
  void SearchChunk(std::size_t number) {
    const Chunk& chunk = checkpoint_.chunks()[number];
    std::string actual;
    std::string expected;
    const CUdeviceptr chunk_end = chunk.address + chunk.bytes;
    for (CUdeviceptr start = chunk.address, end = 0; start < chunk_end; start = end) {
      end = reach_.NextPointer(start, chunk_end);
      const Pointer* owner = reach_.OwnerOf(start, *chunk.region);
      const CUdeviceptr origin = owner != nullptr ? owner->address : chunk.region->address;
      const ElementType* type = owner != nullptr ? owner->type : nullptr;
      if (type != nullptr &&
          ((start - origin) % type->bytes != 0 || (end - start) % type->bytes != 0))
        type = nullptr;
      Target& target = targets_[{origin, type}];
      DifferenceReport& report = target.report;
      if (target.searched_bytes >= kEnoughBytes && report.elements > 0 && !IsRounding(report)) {
        report.partial = true;
        continue;
      }
      report.argument = owner != nullptr ? owner->argument : 0;
      report.global = chunk.region->global;
      if (type != nullptr) report.type = type->name;
      if (actual.empty()) actual = ContentsOf(actual_, number);
      if (expected.empty()) expected = ContentsOf(expected_, number);
      if (actual.empty() || expected.empty()) {
        target.unexamined = true;
        report.partial = true;
        continue;
      }
      const ElementType& unit = type != nullptr ? *type : *FindElementType("u8");
      const auto piece = [&](std::string_view bytes) {
        return bytes.substr(start - chunk.address, end - start);
      };
      CompareElements(piece(actual), piece(expected), unit, (start - origin) / unit.bytes, report);
      target.searched_bytes += end - start;
    }
  }

  const Output& actual_;
  const Output& expected_;
  const Checkpoint& checkpoint_;
  const Reach& reach_;
  // By the address from which indices count, and the elements' type.
  std::map<std::pair<CUdeviceptr, const ElementType*>, Target> targets_;
};

}  // namespace

std::vector<DifferenceReport> FindDifferences(const Output& actual, const Output& expected,
                                              const Checkpoint& checkpoint, const Reach& reach) {
  Check(Cuda().synchronize());
  return DifferenceSearch(actual, expected, checkpoint, reach).Run();
}

bool IsRounding(const DifferenceReport& difference) {
  const ElementType* type = FindElementType(difference.type);
  return type != nullptr && type->significand_bits > 0 && !difference.partial &&
         difference.largest_error <= type->RoundingLimit();
}

}  // namespace warpwatch
