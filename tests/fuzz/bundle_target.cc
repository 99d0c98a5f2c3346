// Bundles, as far as they are read before their code is loaded. None of it runs.
//
// An input is a whole bundle, or a manifest around which one is built. Either way the checksums are
// made right, since no mutation would get past them.

#include <algorithm>
#include <cstring>

#include "base/files/file.h"
#include "formats/abi/kernel_abi.h"
#include "formats/bundle/bundle.h"
#include "formats/bundle/bundle_layout.h"
#include "formats/manifest/manifest_codec.h"
#include "runtime/execution/binding.h"
#include "runtime/testing/test_bundle.h"
#include "tests/fuzz/harness.h"
#include "tests/fuzz/target.h"
#include "tools/command/subcommands.h"

namespace ingot::fuzz {
namespace {

constexpr uint32_t kSections = 2;
constexpr uint64_t kSectionBytes = kBufferAlignment;

std::string Wrap(std::string_view manifest) {
  std::string file((kSections + 1) * kSectionBytes, '\0');
  BundleHeader header{.section_count = kSections, .index_offset = file.size()};
  for (uint32_t i = 1; i <= kSections; ++i) {
    file += AsText(RecordBytes(SectionEntry{i * kSectionBytes, kSectionBytes}));
  }
  file += manifest;
  header.file_bytes = file.size();
  return file.replace(0, sizeof(header), AsText(RecordBytes(header)));
}

std::string Seal(std::string file) {
  const std::span<const std::byte> bytes = AsBytes(file);
  std::optional<BundleHeader> header = ReadRecord<BundleHeader>(bytes, 0);
  if (!header) return file;
  for (uint64_t i = 0; i < header->section_count; ++i) {
    const uint64_t offset = header->index_offset + i * sizeof(SectionEntry);
    std::optional<SectionEntry> entry = ReadRecord<SectionEntry>(bytes, offset);
    if (!entry || !Contains(bytes, entry->offset, entry->bytes)) break;
    entry->checksum = Hash(bytes.subspan(entry->offset, entry->bytes));
    std::memcpy(&file[offset], &*entry, sizeof(*entry));
  }
  header->index_checksum = Hash(bytes.subspan(std::min(header->index_offset, bytes.size())));
  header->checksum = header->ComputeChecksum();
  std::memcpy(file.data(), &*header, sizeof(*header));
  return file;
}

manifest::Program CudaProgram() {
  using E = TestExpression;
  using enum manifest::Operand::Role;
  manifest::Program program = TestProgram();
  program.target = "cuda:sm_90";
  program.cubins = {0, 1};
  program.fallbacks = {{{"sum"}, "a cause", "a remedy"}};
  const std::vector<manifest::ExpressionId> three = {E::kN, E::kFour, E::kFour};
  for (manifest::Step& step : program.entry_points[0].steps) {
    manifest::CudaLaunch& launch = step.As<manifest::KernelStep>()->cuda;
    launch.grid = three;
    launch.block = {32, 1, 1};
    launch.library_call.emplace();
    for (const manifest::Operand::Role role : {kResult, kLhs, kRhs}) {
      launch.library_call->operands.push_back({.role = role, .sizes = three, .strides = three});
    }
  }
  return program;
}

// Offers inputs that are empty, and so can have any other sizes.
void BindEmptyInputs(const manifest::EntryPoint& entry) {
  std::vector<Tensor> inputs;
  for (const manifest::Port& port : entry.inputs) {
    inputs.emplace_back(port.name, port.type, std::vector<int64_t>(port.shape.size()));
  }
  Accepted(Binding(entry).Bind(Views(inputs), {}));
}

}  // namespace

std::vector<std::string> Seeds() {
  const std::vector<std::vector<manifest::Program>> bundles = {
      {TestProgram()},  {ReadingProgram()}, {LoopProgram()},
      {StateProgram()}, {CudaProgram()},    {CudaProgram(), TestProgram()}};
  std::vector<std::string> seeds;
  for (const std::vector<manifest::Program>& programs : bundles) {
    seeds.push_back(*manifest::Encode({"fuzz", programs}));
  }
  seeds.push_back(Wrap(seeds.front()));
  return seeds;
}

bool Accepts(std::string_view input) {
  const bool is_whole = input.starts_with(kBundleMagic.front());
  const std::string path = Save("model.ingot", Seal(is_whole ? std::string(input) : Wrap(input)));
  const Result<Bundle> bundle = Bundle::Open(path);
  if (!Accepted(bundle.status())) return false;
  // These follow the manifest's ids without looking, as validation allows them to.
  Accepted(Inspect({.bundle = path, .json = input.size() % 2 == 0}).status());
  for (const manifest::Program& program : bundle->manifest().programs) {
    std::ranges::for_each(program.entry_points, BindEmptyInputs);
  }
  return true;
}

}  // namespace ingot::fuzz
