#include "runtime/parameter_store.h"

#include <algorithm>
#include <cassert>

namespace ingot {
namespace {

using manifest::Parameter;

// Suits the kernels and the libraries of every device.
constexpr uint64_t kAlignment = 256;

uint64_t Padded(uint64_t bytes) { return bytes + -bytes % kAlignment; }

std::string_view Purpose(Parameter::Role role) {
  if (role == Parameter::Role::kOptimizer) return "optimiser's state";
  return role == Parameter::Role::kGradient ? "sum of the gradients" : "store of weights";
}

}  // namespace

Result<std::span<std::byte>> ParameterStore::Place(size_t position) {
  const Parameter::Role role = bundle_.manifest().training->parameters[position].role;
  assert(role != Parameter::Role::kConstant);
  if (!blocks_.contains(role)) INGOT_RETURN_IF_ERROR(Allocate(role));
  return places_[position];
}

Status ParameterStore::Read(size_t position, std::span<std::byte> value) {
  INGOT_ASSIGN_OR_RETURN(const std::span<std::byte> place, Place(position));
  assert(place.size() == value.size());
  return device_.Download(place, value.data());
}

Status ParameterStore::Write(size_t position, Bytes value) {
  INGOT_ASSIGN_OR_RETURN(const std::span<std::byte> place, Place(position));
  assert(place.size() == value.size());
  return device_.Upload(value, place.data());
}

Status ParameterStore::Allocate(Parameter::Role role) {
  const std::vector<Parameter>& parameters = bundle_.manifest().training->parameters;
  uint64_t total = 0;
  uint64_t shared = 0;  // The place of those that are not held, which comes first.
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (parameters[i].role != role) continue;
    const uint64_t bytes = Padded(ShareOf(bundle_, parameters[i]).bytes());
    total += Holds(i) ? bytes : bytes - std::min(bytes, shared);
    if (!Holds(i)) shared = std::max(shared, bytes);
    if (total > INT64_MAX) return BadInput("the bundle's parameters take over 2^63 bytes");
  }
  std::unique_ptr<Memory> block = device_.NewMemory();
  INGOT_RETURN_IF_ERROR(block->Reserve(total, Purpose(role)));

  places_.resize(parameters.size());
  if (shared > 0 && role == Parameter::Role::kGradient) {
    INGOT_RETURN_IF_ERROR(device_.Zero(block->bytes().first(shared)));
  }
  uint64_t offset = shared;
  for (size_t i = 0; i < parameters.size(); ++i) {
    const Parameter& parameter = parameters[i];
    if (parameter.role != role) continue;
    places_[i] = block->bytes().subspan(Holds(i) ? offset : 0, ShareOf(bundle_, parameter).bytes());
    if (!Holds(i)) continue;
    offset += Padded(places_[i].size());
    if (parameter.in_model()) {
      INGOT_ASSIGN_OR_RETURN(const SharedBytes initial, InitialValue(bundle_, parameter));
      INGOT_RETURN_IF_ERROR(device_.Upload(initial.bytes, places_[i].data()));
    } else if (!places_[i].empty()) {
      INGOT_RETURN_IF_ERROR(device_.Zero(places_[i]));
    }
  }
  blocks_[role] = std::move(block);
  return {};
}

Result<SharedBytes> InitialValue(const Bundle& bundle, const Parameter& parameter) {
  INGOT_ASSIGN_OR_RETURN(SharedBytes value, bundle.ReadSection(parameter.initial));
  INGOT_RETURN_IF_ERROR(
      CheckDataSize(parameter.type, ShareOf(bundle, parameter).shape(), value.bytes.size())
          .At(std::format("the bundle's parameter '{}'", parameter.name)));
  return value;
}

}  // namespace ingot
