#include "runtime/execution/placement.h"

#include <algorithm>

#include "formats/manifest/expression.h"

namespace ingot {
namespace {

using enum manifest::Buffer::Kind;

// Saturates. A negative operand is for the caller to refuse.
int64_t EndOf(int64_t offset, int64_t bytes) {
  if (offset < 0 || bytes <= 0) return 0;
  return offset + std::min(bytes, manifest::kSaturated - offset);
}

}  // namespace

Placement::Placement(const manifest::EntryPoint& entry, const Binding& binding,
                     Workspace& workspace)
    : entry_(entry),
      binding_(binding),
      device_(workspace.device()),
      arena_(workspace.arena()),
      variables_(entry_.variables),
      inputs_(entry_.inputs.size()),
      buffers_(entry_.buffers.size()) {
  std::ranges::generate(variables_, [&] { return device_.NewMemory(); });
  for (const manifest::Buffer& buffer : entry_.buffers) {
    if (buffer.kind != kWeight) continue;
    weights_.resize(std::max<size_t>(weights_.size(), buffer.source + 1));
    weights_[buffer.source] = workspace.model().loaded().weight(buffer.source);
  }
}

Status Placement::PlaceParameters(ParameterStore& store) {
  for (const manifest::Buffer& buffer : entry_.buffers) {
    if (buffer.kind != kParameter) continue;
    parameters_.resize(std::max<size_t>(parameters_.size(), buffer.source + 1));
    INGOT_ASSIGN_OR_RETURN(parameters_[buffer.source], store.Place(buffer.source));
  }
  return {};
}

Status Placement::BeginCall(std::span<const Bytes> inputs, const CallSetup& setup) {
  redirected_.clear();
  std::ranges::copy(inputs, inputs_.begin());
  INGOT_RETURN_IF_ERROR(device_.BeginCall(inputs_, setup));
  arena_bytes_ =
      binding_.has_inner_symbols() ? 0 : std::max<int64_t>(binding_.value(entry_.arena_bytes), 0);
  return arena_.Reserve(arena_bytes_, "arena");
}

Status Placement::Place(std::span<const manifest::BufferId> ids) {
  if (binding_.has_inner_symbols()) INGOT_RETURN_IF_ERROR(GrowArena(ids));
  for (const manifest::BufferId id : ids) {
    const manifest::Buffer& buffer = entry_.buffers[id];
    if (buffer.kind == kInput) {
      buffers_[id] = inputs_[buffer.source];
      continue;
    }
    const Bytes region = RegionOf(buffer);
    const int64_t bytes = binding_.value(buffer.bytes);
    const bool whole = buffer.kind == kWeight || buffer.kind == kParameter;
    const int64_t offset = whole || bytes == 0 ? 0 : binding_.value(buffer.offset);
    if (offset < 0 || bytes < 0 || bytes > std::ssize(region) - offset) {
      return BadInput(
          "the bundle's memory plan does not hold for these inputs: buffer {} has {} bytes at "
          "offset {} of {}",
          id, bytes, offset, region.size());
    }
    buffers_[id] = region.subspan(offset, bytes);
  }
  for (const auto& [id, memory] : redirected_) buffers_[id] = memory;
  return {};
}

Result<std::span<std::byte>> Placement::MakeRoom(uint32_t variable, int64_t offset, int64_t bytes) {
  if (offset < 0) {
    return BadInput(
        "the bundle's memory plan does not hold for these inputs: it writes at offset {} of a "
        "variable",
        offset);
  }
  if (bytes == 0) return std::span<std::byte>();
  Memory& memory = *variables_[variable];
  INGOT_RETURN_IF_ERROR(memory.Grow(EndOf(offset, bytes), "state or loop variable"));
  return memory.bytes().subspan(offset, bytes);
}

bool Placement::Overlaps(Bytes bytes) const {
  return arena_.Overlaps(bytes) ||
         std::ranges::any_of(variables_, [&](const auto& block) { return block->Overlaps(bytes); });
}

Status Placement::GrowArena(std::span<const manifest::BufferId> ids) {
  for (const manifest::BufferId id : ids) {
    const manifest::Buffer& buffer = entry_.buffers[id];
    if (buffer.kind != kArena) continue;
    arena_bytes_ =
        std::max(arena_bytes_, EndOf(binding_.value(buffer.offset), binding_.value(buffer.bytes)));
  }
  return arena_.Grow(arena_bytes_, "arena");
}

Bytes Placement::RegionOf(const manifest::Buffer& buffer) const {
  if (buffer.kind == kArena) return arena_.bytes().first(arena_bytes_);
  if (buffer.kind == kParameter) return parameters_[buffer.source];
  return buffer.kind == kWeight ? weights_[buffer.source] : variables_[buffer.source]->bytes();
}

}  // namespace ingot
