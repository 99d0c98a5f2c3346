#include "runtime/execution/port_shards.h"

#include <algorithm>

namespace ingot {

PortShards::PortShards(const manifest::EntryPoint& entry, comm::Group& group)
    : entry_(entry),
      group_(group),
      inputs_(entry.inputs.size()),
      input_copies_(entry.inputs.size()),
      assembler_(group),
      whole_outputs_(entry.outputs.size()) {
  for (const manifest::Port& port : entry.outputs) {
    output_waits_.push_back(std::format("the gathering of output '{}'", port.name));
  }
}

Result<std::span<const Bytes>> PortShards::TakeInputs(const Binding& binding) {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const TensorView& whole = binding.input(i);
    const std::vector<manifest::Split>& splits = entry_.inputs[i].splits;
    inputs_[i] = whole.data;
    if (splits.empty()) continue;
    if (const Result<int64_t> bytes = BytesOf(whole.type, whole.shape, splits); !bytes.ok()) {
      return bytes.status().At(std::format("input '{}'", whole.name));
    }
    if (shard_.is_contiguous()) {
      inputs_[i] = whole.data.subspan(shard_.offset(), shard_.bytes());
      continue;
    }
    INGOT_RETURN_IF_ERROR(input_copies_[i].Reserve(shard_.bytes(), "shard of an input"));
    shard_.Take(whole.data.data(), input_copies_[i].bytes().data());
    inputs_[i] = input_copies_[i].bytes().first(shard_.bytes());
  }
  return std::span<const Bytes>(inputs_);
}

Result<int64_t> PortShards::BytesOf(ElementType type, std::span<const int64_t> shape,
                                    std::span<const manifest::Split> splits) {
  INGOT_RETURN_IF_ERROR(shard_.Assign(type, shape, splits, group_.mesh(), group_.rank()));
  return shard_.bytes();
}

Status PortShards::ReserveOutputs(std::span<const std::vector<int64_t>> shapes) {
  if (!group_.is_leader()) return {};
  for (size_t i = 0; i < shapes.size(); ++i) {
    const manifest::Port& port = entry_.outputs[i];
    if (port.splits.empty()) continue;
    INGOT_RETURN_IF_ERROR(
        whole_outputs_[i].Reserve(*TensorBytes(port.type, shapes[i]), "whole of an output"));
    INGOT_RETURN_IF_ERROR(assembler_.Reserve({port.name, port.type, shapes[i]}, port.splits));
  }
  return {};
}

Status PortShards::AssembleOutputs(std::span<TensorView> outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::vector<manifest::Split>& splits = entry_.outputs[i].splits;
    if (splits.empty()) continue;
    TensorView& output = outputs[i];
    const int64_t bytes = group_.is_leader() ? *TensorBytes(output.type, output.shape) : 0;
    INGOT_RETURN_IF_ERROR(whole_outputs_[i].Reserve(bytes, "whole of an output"));
    const std::span<std::byte> whole = whole_outputs_[i].bytes().first(bytes);
    INGOT_RETURN_IF_ERROR(
        assembler_.Assemble(output, splits, /*owner=*/0, whole.data(), output_waits_[i]));
    output.data = whole;
  }
  return {};
}

bool PortShards::Overlaps(Bytes bytes) const {
  return std::ranges::any_of(whole_outputs_,
                             [&](const MemoryBlock& block) { return block.Overlaps(bytes); });
}

}  // namespace ingot
