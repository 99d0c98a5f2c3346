#include "runtime/train/state/snapshot.h"

#include <algorithm>
#include <functional>
#include <map>

#include "base/files/file.h"
#include "base/option.h"
#include "formats/onnx/onnx_model.h"
#include "formats/tensors/safetensors.h"
#include "runtime/comm/assembler.h"

namespace ingot::train {
namespace {

using manifest::Parameter;

// A model may come with infinities, as in a mask. Those are no sign of trouble.
template <typename Bits>
bool StaysFinite(Bytes value, Bytes initial, Bits exponent) {
  const auto* now = reinterpret_cast<const Bits*>(value.data());
  const auto* before = reinterpret_cast<const Bits*>(initial.data());
  // With no early exit, the loop is vectorised.
  bool overflows = false;
  for (size_t i = 0; i < value.size() / sizeof(Bits); ++i) {
    overflows |= (now[i] & exponent) == exponent && (initial.empty() || now[i] != before[i]);
  }
  return !overflows;
}

bool StaysFinite(ElementType type, Bytes value, Bytes initial) {
  // clang-format off
  switch (type) {
    case ElementType::kF16:  return StaysFinite<uint16_t>(value, initial, 0x7c00);
    case ElementType::kBF16: return StaysFinite<uint16_t>(value, initial, 0x7f80);
    case ElementType::kF32:  return StaysFinite<uint32_t>(value, initial, 0x7f80'0000);
    case ElementType::kF64:  return StaysFinite<uint64_t>(value, initial, 0x7ff0'0000'0000'0000);
    default:                 return true;
  }
  // clang-format on
}

// A copy of the rank's shard. A constant stays in the bundle.
Result<SharedBytes> ReadShard(const Trainer& trainer, size_t position) {
  const Parameter& parameter = trainer.training().parameters[position];
  if (parameter.role == Parameter::Role::kConstant) {
    return InitialValue(trainer.bundle(), parameter);
  }
  Status read;
  const auto fill = [&](std::span<std::byte> bytes) {
    read = trainer.workspace().parameters().Read(position, bytes);
  };
  INGOT_ASSIGN_OR_RETURN(SharedBytes shard,
                         SharedBytes::Make(ShareOf(trainer.bundle(), parameter).bytes(), fill));
  INGOT_RETURN_IF_ERROR(read);
  return shard;
}

// On any rank but the owner, the result is empty.
Result<SharedBytes> Assemble(comm::Assembler& assembler, const Parameter& parameter, Bytes shard,
                             int owner, bool is_owner) {
  Status assembled;
  const auto fill = [&](std::span<std::byte> whole) {
    assembled = assembler.Assemble({parameter.name, parameter.type, parameter.shape, shard},
                                   parameter.splits, owner, whole.data(),
                                   std::format("the gathering of '{}' to save it", parameter.name));
  };
  INGOT_ASSIGN_OR_RETURN(
      SharedBytes whole,
      SharedBytes::Make(is_owner ? *TensorBytes(parameter.type, parameter.shape) : 0, fill));
  INGOT_RETURN_IF_ERROR(assembled);
  return whole;
}

// For some parameters' positions, the rank that is to have each whole.
using Owners = std::map<size_t, int>;

// Each tensor of the state, from the largest down, goes to the rank that has least so far.
Owners DealState(std::span<const Parameter> parameters, int ranks) {
  std::multimap<int64_t, size_t, std::greater<>> by_size;
  for (size_t position = 0; position < parameters.size(); ++position) {
    const Parameter& parameter = parameters[position];
    if (IsState(parameter))
      by_size.emplace(*TensorBytes(parameter.type, parameter.shape), position);
  }
  Owners owners;
  std::vector<uint64_t> loads(ranks);
  for (const auto& [bytes, position] : by_size) {
    const auto lightest = std::ranges::min_element(loads);
    *lightest += bytes;
    owners[position] = static_cast<int>(lightest - loads.begin());
  }
  return owners;
}

// Returns those that this rank owns.
Result<std::vector<Tensor>> Collect(const Trainer& trainer, const Owners& owners) {
  comm::Group& group = trainer.group();
  comm::Assembler assembler(group);
  std::vector<Tensor> tensors;
  Status finite;  // A rank that finds otherwise goes on, since the others wait for its shards.
  for (const auto [position, owner] : owners) {
    const Parameter& parameter = trainer.training().parameters[position];
    const bool is_owner = owner == group.rank();
    if (!is_owner && parameter.splits.empty()) continue;
    INGOT_ASSIGN_OR_RETURN(SharedBytes value, ReadShard(trainer, position));
    if (finite.ok()) finite = CheckFinite(trainer, parameter, value.bytes);
    if (!parameter.splits.empty()) {
      INGOT_ASSIGN_OR_RETURN(value, Assemble(assembler, parameter, value.bytes, owner, is_owner));
    }
    if (is_owner) tensors.push_back({parameter.name, parameter.type, parameter.shape, value});
  }
  INGOT_RETURN_IF_ERROR(group.Agree(finite, "the copying of the weights to save them"));
  return tensors;
}

Status WriteShard(Trainer& trainer, size_t position, Bytes whole) {
  ParameterStore& store = trainer.workspace().parameters();
  const Shard shard = ShareOf(trainer.bundle(), trainer.training().parameters[position]);
  if (shard.is_contiguous())
    return store.Write(position, whole.subspan(shard.offset(), shard.bytes()));
  INGOT_ASSIGN_OR_RETURN(const SharedBytes copy,
                         SharedBytes::Make(shard.bytes(), [&](std::span<std::byte> bytes) {
                           shard.Take(whole.data(), bytes.data());
                         }));
  return store.Write(position, copy.bytes);
}

// As the source module's state_dict has them: a tied weight under each of its names.
std::vector<TensorView> AsStateDict(std::span<const Tensor> tensors,
                                    const manifest::Manifest& manifest) {
  std::map<std::string_view, const manifest::Initializer*> by_name;
  for (const manifest::Initializer& each : manifest.initializers) by_name[each.name] = &each;
  std::vector<TensorView> views;
  for (const Tensor& tensor : tensors) {
    const manifest::Initializer* described = by_name[tensor.name];
    if (described == nullptr || !described->is_internal) views.push_back(tensor.View());
    if (described == nullptr) continue;
    for (const std::string& alias : described->aliases) {
      views.emplace_back(tensor.View()).name = alias;
    }
  }
  return views;
}

Status WriteWeights(const Trainer& trainer, const std::string& path,
                    std::span<const Tensor> tensors) {
  INGOT_RETURN_IF_ERROR(CheckWeightsPath(trainer, path));
  if (path.ends_with(".onnx")) {
    INGOT_ASSIGN_OR_RETURN(const SharedBytes model,
                           trainer.bundle().ReadSection(trainer.training().onnx.front()));
    return WriteOnnx(path, model.bytes, Views(tensors));
  }
  INGOT_RETURN_IF_ERROR(WriteSafetensors(path, AsStateDict(tensors, trainer.bundle().manifest())));
  return SyncPath(path);
}

}  // namespace

Result<std::vector<Tensor>> TrainerState::CopyPart() {
  return Collect(trainer_, DealState(trainer_.training().parameters, trainer_.group().size()));
}

Status TrainerState::Restore(int64_t steps, std::span<const Tensor> tensors) {
  INGOT_ASSIGN_OR_RETURN(const auto state, MatchState(trainer_.training().parameters, tensors));
  for (const auto [position, value] : state) {
    INGOT_RETURN_IF_ERROR(WriteShard(trainer_, position, value));
  }
  trainer_.set_steps(steps);
  return {};
}

Result<std::map<size_t, Bytes>> MatchState(std::span<const Parameter> parameters,
                                           std::span<const Tensor> tensors) {
  std::map<std::string_view, const Tensor*> by_name;
  for (const Tensor& tensor : tensors) by_name[tensor.name] = &tensor;
  std::map<size_t, Bytes> state;
  for (size_t position = 0; position < parameters.size(); ++position) {
    const Parameter& parameter = parameters[position];
    if (!IsState(parameter)) continue;
    const Tensor* tensor = by_name[parameter.name];
    if (tensor == nullptr || tensor->type != parameter.type || tensor->shape != parameter.shape) {
      return BadInput("there is no tensor '{}' of type {}", parameter.name,
                      TypeText(parameter.type, parameter.shape));
    }
    state[position] = tensor->data.bytes;
  }
  return state;
}

Status CheckFinite(const Trainer& trainer, const Parameter& parameter, Bytes shard) {
  // A save must not depend on the bundle's file, which may have been overwritten by now.
  if (!IsState(parameter) || StaysFinite(parameter.type, shard, {})) return {};
  if (parameter.in_model()) {
    INGOT_ASSIGN_OR_RETURN(const SharedBytes initial, InitialValue(trainer.bundle(), parameter));
    if (StaysFinite(parameter.type, shard, initial.bytes)) return {};
  }
  return Failed(
      "'{}' is NaN or infinite after step {}; lower {}, try {}, or look for outliers in the data",
      parameter.name, trainer.steps(), Option("lr"), Option("clip-norm"));
}

Status CheckFinite(const Trainer& trainer) {
  const auto check = [&]() -> Status {
    const std::vector<Parameter>& parameters = trainer.training().parameters;
    for (size_t position = 0; position < parameters.size(); ++position) {
      if (!IsState(parameters[position])) continue;
      INGOT_ASSIGN_OR_RETURN(const SharedBytes shard, ReadShard(trainer, position));
      INGOT_RETURN_IF_ERROR(CheckFinite(trainer, parameters[position], shard.bytes));
    }
    return {};
  };
  return trainer.group().Agree(check(), "the check of the weights");
}

Result<std::vector<Tensor>> GatherState(const Trainer& trainer) {
  return Collect(trainer, DealState(trainer.training().parameters, /*ranks=*/1));
}

Status SaveWeights(const Trainer& trainer, const std::string& path) {
  Owners owners;
  for (size_t position = 0; position < trainer.training().parameters.size(); ++position) {
    if (trainer.training().parameters[position].in_model()) owners[position] = 0;
  }
  INGOT_ASSIGN_OR_RETURN(const std::vector<Tensor> tensors, Collect(trainer, owners));
  comm::Group& group = trainer.group();
  return group.Agree(group.is_leader() ? WriteWeights(trainer, path, tensors) : Status(),
                     "the saving of the weights");
}

Status SaveWeights(const Trainer& trainer, const std::string& path, std::span<const Tensor> state) {
  std::map<std::string_view, const Tensor*> by_name;
  for (const Tensor& tensor : state) by_name[tensor.name] = &tensor;
  std::vector<Tensor> tensors;
  for (size_t position = 0; position < trainer.training().parameters.size(); ++position) {
    const Parameter& parameter = trainer.training().parameters[position];
    if (parameter.role == Parameter::Role::kConstant) {
      INGOT_ASSIGN_OR_RETURN(const SharedBytes value, ReadShard(trainer, position));
      tensors.push_back({parameter.name, parameter.type, parameter.shape, value});
    } else if (parameter.in_model()) {
      const Tensor* tensor = by_name[parameter.name];
      if (tensor == nullptr) return Failed("this rank has no whole copy of '{}'", parameter.name);
      tensors.push_back(*tensor);
    }
  }
  return WriteWeights(trainer, path, tensors);
}

Status CheckWeightsPath(const Trainer& trainer, const std::string& path) {
  if (!path.ends_with(".onnx") && !path.ends_with(".safetensors")) {
    return BadInput("cannot save the weights as '{}': the name must end in .safetensors or .onnx",
                    path);
  }
  if (path.ends_with(".onnx") && trainer.training().onnx.empty()) {
    return BadInput(
        "cannot save '{}': the bundle has no ONNX file to put the weights in, since the model was "
        "not ONNX, or kept more than its weights in external files; save .safetensors",
        path);
  }
  return AtomicFile::Create(path).status();
}

}  // namespace ingot::train
