#include "runtime/train/snapshot.h"

#include <map>

#include "base/file.h"
#include "formats/onnx_model.h"
#include "formats/safetensors.h"

namespace ingot::train {
namespace {

using manifest::Parameter;

// A model may come with infinities, as in a mask. Those are no sign of trouble.
template <typename Bits>
bool StaysFinite(Bytes value, Bytes initial, Bits exponent) {
  const auto* now = reinterpret_cast<const Bits*>(value.data());
  const auto* before = reinterpret_cast<const Bits*>(initial.data());
  for (size_t i = 0; i < value.size() / sizeof(Bits); ++i) {
    if ((now[i] & exponent) == exponent && now[i] != before[i]) return false;
  }
  return true;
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

// A constant stays in the bundle.
Result<SharedBytes> ValueOf(const Trainer& trainer, size_t position) {
  const Parameter& parameter = trainer.training().parameters[position];
  Bytes initial;
  if (parameter.in_model()) {
    INGOT_ASSIGN_OR_RETURN(initial, InitialValue(trainer.bundle(), parameter));
  }
  if (parameter.role == Parameter::Role::kConstant) return SharedBytes{initial};

  Status read;
  const auto fill = [&](std::span<std::byte> bytes) {
    read = trainer.workspace().parameters().Read(position, bytes);
  };
  INGOT_ASSIGN_OR_RETURN(SharedBytes value,
                         SharedBytes::Make(*TensorBytes(parameter.type, parameter.shape), fill));
  INGOT_RETURN_IF_ERROR(read);
  if (!parameter.in_model() || StaysFinite(parameter.type, value.bytes, initial)) return value;
  return Failed(
      "'{}' is NaN or infinite after step {}, so nothing of that step is saved; lower --lr, or try "
      "--clip-norm",
      parameter.name, trainer.steps());
}

Result<std::vector<Tensor>> Copy(const Trainer& trainer, bool (*wanted)(const Parameter&)) {
  const std::vector<Parameter>& parameters = trainer.training().parameters;
  std::vector<Tensor> tensors;
  for (size_t position = 0; position < parameters.size(); ++position) {
    const Parameter& parameter = parameters[position];
    if (!wanted(parameter)) continue;
    INGOT_ASSIGN_OR_RETURN(SharedBytes value, ValueOf(trainer, position));
    tensors.push_back({parameter.name, parameter.type, parameter.shape, std::move(value)});
  }
  return tensors;
}

}  // namespace

bool IsState(const Parameter& parameter) {
  return parameter.role != Parameter::Role::kConstant &&
         parameter.role != Parameter::Role::kGradient;
}

Result<std::vector<Tensor>> CopyState(const Trainer& trainer) { return Copy(trainer, IsState); }

Status RestoreState(Trainer& trainer, std::span<const Tensor> tensors) {
  std::map<std::string_view, const Tensor*> by_name;
  for (const Tensor& tensor : tensors) by_name[tensor.name] = &tensor;
  const std::vector<Parameter>& parameters = trainer.training().parameters;
  for (size_t position = 0; position < parameters.size(); ++position) {
    const Parameter& parameter = parameters[position];
    if (!IsState(parameter)) continue;
    const Tensor* tensor = by_name[parameter.name];
    if (tensor == nullptr || tensor->type != parameter.type || tensor->shape != parameter.shape) {
      return BadInput("there is no tensor '{}' of type {}", parameter.name,
                      TypeText(parameter.type, parameter.shape));
    }
    INGOT_RETURN_IF_ERROR(trainer.workspace().parameters().Write(position, tensor->data.bytes));
  }
  return {};
}

Status SaveWeights(const Trainer& trainer, const std::string& path) {
  INGOT_RETURN_IF_ERROR(CheckWeightsPath(trainer, path));
  const auto in_model = [](const Parameter& parameter) { return parameter.in_model(); };
  INGOT_ASSIGN_OR_RETURN(const std::vector<Tensor> tensors, Copy(trainer, in_model));
  if (path.ends_with(".onnx")) {
    return WriteOnnx(path, trainer.bundle().section(trainer.training().onnx.front()),
                     Views(tensors));
  }
  INGOT_RETURN_IF_ERROR(WriteSafetensors(path, Views(tensors)));
  return SyncPath(path);
}

Status CheckWeightsPath(const Trainer& trainer, const std::string& path) {
  if (!path.ends_with(".onnx") && !path.ends_with(".safetensors")) {
    return BadInput("cannot save the weights as '{}': the name must end in .safetensors or .onnx",
                    path);
  }
  if (path.ends_with(".onnx") && trainer.training().onnx.empty()) {
    return BadInput(
        "cannot save '{}': the model keeps more than its ordinary weights in external files, and "
        "the "
        "bundle has no copy of those; save .safetensors",
        path);
  }
  return AtomicFile::Create(path).status();
}

}  // namespace ingot::train
