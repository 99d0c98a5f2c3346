#include "runtime/execution/call_outputs.h"

#include <algorithm>
#include <set>
#include <utility>

#include "runtime/execution/output_buffers.h"

namespace ingot {

CallOutputs::CallOutputs(const manifest::EntryPoint& entry, const Binding& binding,
                         Placement& placement, PortShards& shards, Workspace& workspace)
    : entry_(entry),
      binding_(binding),
      placement_(placement),
      shards_(shards),
      device_(workspace.device()),
      is_alone_(workspace.group().size() == 1),
      data_(entry.outputs.size()),
      views_(entry.outputs.size()),
      owners_(entry.outputs.size()),
      pools_(entry.outputs.size()) {
  for (const manifest::Port& port : entry.outputs) {
    buffers_.push_back(port.buffer);
    shapes_.emplace_back(port.shape.size());
  }
  std::set<manifest::BufferId> written;
  for (const manifest::Step& step : entry.steps) {
    for (const manifest::BufferId id : ResultsOf(step)) written.insert(id);
  }
  const std::multiset<manifest::BufferId> returned(buffers_.begin(), buffers_.end());
  for (const manifest::BufferId id : buffers_) {
    may_move_.push_back(entry.buffers[id].kind == manifest::Buffer::Kind::kArena &&
                        written.contains(id) && returned.count(id) == 1);
  }
}

Status CallOutputs::Shape(const RunOptions& options, bool skips_inner) {
  const auto is_inner = [&](manifest::ExpressionId id) { return binding_.is_inner(id); };
  for (size_t i = 0; i < views_.size(); ++i) {
    const manifest::Port& port = entry_.outputs[i];
    if (skips_inner && std::ranges::any_of(port.shape, is_inner)) continue;
    binding_.LookUp(port.shape, shapes_[i]);
    if (!TensorBytes(port.type, shapes_[i])) {
      return ImpossibleShape("output", port.name, port.type, shapes_[i]);
    }
    if (const TensorView* buffer = FindBuffer(options.buffers, port.name)) {
      INGOT_RETURN_IF_ERROR(CheckFit(*buffer, port.type, shapes_[i]));
    }
  }
  return {};
}

void CallOutputs::Redirect(const RunOptions& options) {
  for (size_t i = 0; i < views_.size(); ++i) {
    owners_[i] = nullptr;
    if (may_move_[i]) Redirect(i, options);
  }
}

void CallOutputs::Redirect(size_t output, const RunOptions& options) {
  const manifest::Port& port = entry_.outputs[output];
  const manifest::ExpressionId size = entry_.buffers[port.buffer].bytes;
  if (binding_.is_inner(size) || binding_.value(size) <= 0) return;
  const auto bytes = static_cast<size_t>(binding_.value(size));
  if (const TensorView* buffer = FindBuffer(options.buffers, port.name)) {
    if (buffer->gpu == device_.gpu() && buffer->data.size() == bytes &&
        reinterpret_cast<uintptr_t>(buffer->data.data()) % kBufferAlignment == 0) {
      placement_.Redirect(port.buffer, buffer->data);
    }
  } else if (options.keeps_outputs && !device_.gpu() && is_alone_) {
    owners_[output] = pools_[output].Take(bytes);
    if (owners_[output]) placement_.Redirect(port.buffer, {owners_[output]->data(), bytes});
  }
}

Status CallOutputs::Fetch(const RunOptions& options, bool stay_on_device) {
  INGOT_RETURN_IF_ERROR(placement_.Place(buffers_));
  for (size_t i = 0; i < views_.size(); ++i) {
    const manifest::Port& port = entry_.outputs[i];
    const Result<int64_t> bytes = shards_.BytesOf(port.type, shapes_[i], port.splits);
    const Bytes placed = placement_.buffers()[port.buffer];
    if (!bytes.ok() || *bytes > std::ssize(placed)) {
      return ImpossibleShape("output", port.name, port.type, shapes_[i]);
    }
    data_[i] = placed.first(*bytes);
    views_[i] = {port.name, port.type, shapes_[i]};
    const TensorView* buffer = FindBuffer(options.buffers, port.name);
    if (buffer != nullptr ? buffer->gpu.has_value() : stay_on_device) {
      INGOT_RETURN_IF_ERROR(KeepOnDevice(i, buffer));
    }
  }
  INGOT_RETURN_IF_ERROR(device_.EndCall(data_));
  for (size_t i = 0; i < views_.size(); ++i) {
    if (views_[i].gpu) continue;
    const TensorView* buffer = FindBuffer(options.buffers, views_[i].name);
    views_[i].data = buffer != nullptr ? buffer->data : KeptOnHost(i, options);
    if (views_[i].data.data() != data_[i].data()) {
      std::ranges::copy(data_[i], const_cast<std::byte*>(views_[i].data.data()));
    }
  }
  return shards_.AssembleOutputs(views_);
}

// Puts the output in `buffer`, or in new memory if that is null, and leaves nothing to fetch.
Status CallOutputs::KeepOnDevice(size_t output, const TensorView* buffer) {
  const Bytes made = std::exchange(data_[output], {});
  if (buffer == nullptr) {
    INGOT_ASSIGN_OR_RETURN(owners_[output], device_.NewTensor(made.size()));
  }
  TensorView& view = views_[output];
  view.gpu = device_.gpu();
  view.data = buffer != nullptr ? buffer->data : Bytes(owners_[output]->data(), made.size());
  if (view.data.data() == made.data()) return {};
  return device_.Copy(made, const_cast<std::byte*>(view.data.data()));
}

// Where the caller is to find an output for which it has given no buffer.
Bytes CallOutputs::KeptOnHost(size_t output, const RunOptions& options) {
  const Bytes made = data_[output];
  std::shared_ptr<DeviceTensor>& block = owners_[output];
  if (block == nullptr && options.keeps_outputs && is_alone_) {
    block = pools_[output].Take(made.size());
  }
  return block != nullptr ? Bytes(block->data(), made.size()) : made;
}

}  // namespace ingot
