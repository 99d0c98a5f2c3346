#include "runtime/train/servers/partition.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <string_view>

#include "runtime/train/state/state_holder.h"

namespace ingot::train::servers {
namespace {

using manifest::Parameter;
using Role = Parameter::Role;

constexpr size_t kAlignment = sizeof(double);

std::map<std::string_view, size_t> DealWeights(std::span<const Parameter> parameters,
                                               size_t servers) {
  std::multimap<int64_t, std::string_view, std::greater<>> by_size;
  for (const Parameter& parameter : parameters) {
    if (parameter.role != Role::kWeight) continue;
    by_size.emplace(*TensorBytes(parameter.type, parameter.shape), parameter.name);
  }
  std::map<std::string_view, size_t> owners;
  std::vector<uint64_t> loads(servers);
  for (const auto& [bytes, name] : by_size) {
    const auto lightest = std::ranges::min_element(loads);
    *lightest += bytes;
    owners[name] = lightest - loads.begin();
  }
  return owners;
}

// "w" for "w", "gradient/w" and "momentum/w".
std::string_view WeightOf(const Parameter& parameter) {
  const std::string_view name = parameter.name;
  if (parameter.in_model()) return name;
  const size_t slash = name.find('/');
  return slash == std::string_view::npos ? "" : name.substr(slash + 1);
}

}  // namespace

void Bucket::Add(size_t position, const Parameter& parameter) {
  const size_t offset = bytes_ + -bytes_ % kAlignment;
  slots_.push_back(
      {position, offset, static_cast<size_t>(*TensorBytes(parameter.type, parameter.shape))});
  bytes_ = offset + slots_.back().bytes;
}

Status Bucket::Check(Bytes block) const {
  if (block.size() == bytes_) return {};
  return Failed("{} bytes of parameters came in place of {}", block.size(), bytes_);
}

Result<SharedBytes> Bucket::Pack(
    const std::function<Status(size_t, std::span<std::byte>)>& fill) const {
  Status filled;
  const auto fill_all = [&](std::span<std::byte> block) {
    size_t end = 0;
    for (const Slot& slot : slots_) {
      // Nothing of this process's memory is to leave it in the gaps.
      std::ranges::fill(block.subspan(end, slot.offset - end), std::byte{});
      end = slot.offset + slot.bytes;
      if (filled.ok() && slot.bytes > 0) filled = fill(slot.position, slot.In(block));
    }
  };
  INGOT_ASSIGN_OR_RETURN(SharedBytes block, SharedBytes::Make(bytes_, fill_all));
  INGOT_RETURN_IF_ERROR(filled);
  return block;
}

Result<SharedBytes> Bucket::Read(ParameterStore& store) const {
  return Pack(std::bind_front(&ParameterStore::Read, &store));
}

Status Bucket::Write(Bytes block, ParameterStore& store) const {
  INGOT_RETURN_IF_ERROR(Check(block));
  for (const Slot& slot : slots_) INGOT_RETURN_IF_ERROR(store.Write(slot.position, slot.In(block)));
  return {};
}

std::vector<Partition> PartitionParameters(std::span<const Parameter> parameters, size_t servers) {
  const std::map<std::string_view, size_t> owners = DealWeights(parameters, servers);
  std::vector<Partition> partitions(servers, {std::vector<bool>(parameters.size())});
  for (size_t position = 0; position < parameters.size(); ++position) {
    const Parameter& parameter = parameters[position];
    if (parameter.role == Role::kConstant) continue;
    std::span<Partition> holders = partitions;
    if (const auto owner = owners.find(WeightOf(parameter)); owner != owners.end()) {
      holders = holders.subspan(owner->second, 1);
    } else if (IsState(parameter)) {
      holders = holders.first(1);
    }
    for (Partition& holder : holders) {
      holder.held[position] = true;
      (IsState(parameter) ? holder.state : holder.gradients).Add(position, parameter);
      if (parameter.in_model()) holder.weights.Add(position, parameter);
    }
  }
  return partitions;
}

}  // namespace ingot::train::servers
