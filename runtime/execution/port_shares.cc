#include "runtime/execution/port_shares.h"

#include <algorithm>

namespace ingot {

PortShares::PortShares(const manifest::EntryPoint& entry, comm::Group& group)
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

Result<std::span<const Bytes>> PortShares::TakeInputs(const Binding& binding) {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const TensorView& whole = binding.input(i);
    const std::vector<manifest::Cut>& cuts = entry_.inputs[i].cuts;
    inputs_[i] = whole.data;
    if (cuts.empty()) continue;
    if (const Result<int64_t> bytes = BytesOf(whole.type, whole.shape, cuts); !bytes.ok()) {
      return bytes.status().At(std::format("input '{}'", whole.name));
    }
    if (share_.is_contiguous()) {
      inputs_[i] = whole.data.subspan(share_.offset(), share_.bytes());
      continue;
    }
    INGOT_RETURN_IF_ERROR(input_copies_[i].Reserve(share_.bytes(), "share of an input"));
    share_.Take(whole.data.data(), input_copies_[i].bytes().data());
    inputs_[i] = input_copies_[i].bytes().first(share_.bytes());
  }
  return std::span<const Bytes>(inputs_);
}

Result<int64_t> PortShares::BytesOf(ElementType type, std::span<const int64_t> shape,
                                    std::span<const manifest::Cut> cuts) {
  INGOT_RETURN_IF_ERROR(share_.Assign(type, shape, cuts, group_.mesh(), group_.rank()));
  return share_.bytes();
}

Status PortShares::AssembleOutputs(std::span<TensorView> outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::vector<manifest::Cut>& cuts = entry_.outputs[i].cuts;
    if (cuts.empty()) continue;
    TensorView& output = outputs[i];
    const int64_t bytes = group_.is_leader() ? *TensorBytes(output.type, output.shape) : 0;
    INGOT_RETURN_IF_ERROR(whole_outputs_[i].Reserve(bytes, "whole of an output"));
    const std::span<std::byte> whole = whole_outputs_[i].bytes().first(bytes);
    INGOT_RETURN_IF_ERROR(
        assembler_.Assemble(output, cuts, /*owner=*/0, whole.data(), output_waits_[i]));
    output.data = whole;
  }
  return {};
}

bool PortShares::Overlaps(Bytes bytes) const {
  return std::ranges::any_of(whole_outputs_,
                             [&](const MemoryBlock& block) { return block.Overlaps(bytes); });
}

}  // namespace ingot
