#include <algorithm>
#include <functional>
#include <numeric>

#include "base/libraries/op_library.h"
#include "ops/ops.h"

namespace ingot {
namespace {

ingot_op_value ValueOf(mlir::Attribute setting) {
  if (const auto ints = mlir::dyn_cast<mlir::DenseI64ArrayAttr>(setting)) {
    return {.count = ints.size(), .ints = ints.asArrayRef().data()};
  }
  if (const auto floats = mlir::dyn_cast<mlir::DenseF64ArrayAttr>(setting)) {
    return {.count = floats.size(), .floats = floats.asArrayRef().data()};
  }
  // MLIR keeps a null after each string.
  const auto text = mlir::dyn_cast<mlir::StringAttr>(setting);
  return text ? ingot_op_value{.count = static_cast<int64_t>(text.size()), .text = text.data()}
              : ingot_op_value{};
}

ingot_op_tensor ViewOf(HostTensor& tensor) {
  return {static_cast<int32_t>(tensor.type()), static_cast<int32_t>(tensor.sizes().size()),
          tensor.sizes().data(), tensor.mutable_data()};
}

// A weight that lies in a model's file may not be aligned.
HostTensor Aligned(const HostTensor& tensor) {
  HostTensor copy(tensor.type(), tensor.sizes());
  if (copy.allocated()) std::ranges::copy(tensor.bytes(), copy.mutable_data());
  return copy;
}

}  // namespace

std::vector<TensorType> ExternalOp::OutputTypes() {
  std::vector<TensorType> types;
  auto next = getSizes().begin();
  for (const auto [element, rank] : llvm::zip(getElements(), getRanks())) {
    types.push_back(
        TensorType::get(getContext(), *ElementTypeNumbered(element), Shape(next, next + rank)));
    next += rank;
  }
  return types;
}

bool ExternalOp::IsSibling(ExternalOp other) {
  Properties others = other.getProperties();
  others.gives = getGivesAttr();
  return getProperties() == others && llvm::equal(getOperands(), other.getOperands());
}

Result<TensorType> ExternalOp::InferType() {
  if (ElementOf(getLibrary()) != ElementType::kU8 || RankOf(getLibrary()) != 1) {
    return BadInput("the library must be a vector of u8");
  }
  const auto is_place = [&](int64_t place) {
    return place >= -1 && place < static_cast<int64_t>(getInputs().size());
  };
  if (!llvm::all_of(getPlaces(), is_place) || getTasks().size() != 1) {
    return BadInput("needs places among the inputs, and one number of tasks");
  }
  const auto is_element = [](int64_t number) { return ElementTypeNumbered(number).has_value(); };
  const auto is_rank = [](int64_t rank) { return rank >= 0 && rank <= INGOT_OP_MAX_RANK; };
  if (getElements().size() != getRanks().size() || getGives() >= getRanks().size() ||
      !llvm::all_of(getElements(), is_element) || !llvm::all_of(getRanks(), is_rank) ||
      std::reduce(getRanks().begin(), getRanks().end()) != std::ssize(getSizes())) {
    return BadInput("the elements, ranks and sizes do not describe output {}", getGives());
  }
  return OutputTypes()[getGives()];
}

Status ExternalOp::Evaluate(const Evaluation& inputs, HostTensor& result) {
  INGOT_ASSIGN_OR_RETURN(const OpLibrary library, OpLibrary::Load(inputs[0].bytes()));
  INGOT_ASSIGN_OR_RETURN(const ingot_op* callee, library.Find(getCallee()));
  auto operands = llvm::map_to_vector(llvm::drop_begin(inputs.operands), Aligned);
  auto outputs = llvm::map_to_vector(OutputTypes(), [&](TensorType type) {
    return HostTensor(type.element(), inputs.Resolve(type.shape()));
  });
  if (!llvm::all_of(llvm::concat<HostTensor>(operands, outputs),
                    std::mem_fn(&HostTensor::allocated))) {
    return BadInput("its tensors do not fit in memory");
  }
  outputs[getGives()] = result;  // The two share their elements.

  const auto input_views = llvm::map_to_vector(getPlaces(), [&](int64_t place) {
    return place < 0 ? ingot_op_tensor{} : ViewOf(operands[place]);
  });
  const auto values = llvm::map_to_vector(getSettings(), ValueOf);
  const auto output_views = llvm::map_to_vector(outputs, ViewOf);
  ingot_op_call call{input_views.data(), values.data(), output_views.data(), 0};
  for (const int64_t tasks = inputs.Resolve(getTasks())[0]; call.task < tasks; ++call.task) {
    if (const char* message = callee->kernel(&call)) return KernelFailure(message);
  }
  return {};
}

}  // namespace ingot
