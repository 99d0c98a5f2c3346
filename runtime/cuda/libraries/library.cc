#include "runtime/cuda/libraries/library.h"

#include <algorithm>
#include <bit>
#include <limits>

namespace ingot::cuda {
namespace {

constexpr int64_t kMaxSize = std::numeric_limits<int32_t>::max();

Result<View> EvaluateOperand(const manifest::Operand& operand, const KernelRun& run) {
  View view;
  const int64_t offset = run.values[operand.offset];
  __int128 last = offset;
  for (size_t axis = 0; axis < operand.sizes.size(); ++axis) {
    const int64_t size = view.sizes.emplace_back(run.values[operand.sizes[axis]]);
    const int64_t stride = view.strides.emplace_back(run.values[operand.strides[axis]]);
    if (size <= 0) return Failed("an operand is empty");
    if (size > kMaxSize || stride < 0) return Failed("an operand's size or stride is out of range");
    last += __int128{size - 1} * stride;
  }
  const Bytes buffer = run.buffers[operand.buffer];
  if (offset < 0 || last >= std::ssize(buffer) / ByteSize(operand.type)) {
    return Failed("an operand lies outside its buffer");
  }
  view.address = buffer.data() + offset * ByteSize(operand.type);
  return view;
}

}  // namespace

int64_t View::alignment() const {
  return int64_t{1} << std::countr_zero(reinterpret_cast<uintptr_t>(address) | kMaxAlignment);
}

Result<Call> Call::Evaluate(const manifest::LibraryCall& form, const KernelRun& run) {
  Call call(form);
  for (const manifest::Operand& operand : form.operands) {
    if (operand.type != call.type() || !IsFloat(operand.type) ||
        operand.type == ElementType::kF64) {
      return Failed("the operands are not all f32, all f16 or all bf16");
    }
    INGOT_ASSIGN_OR_RETURN(call.views_[static_cast<size_t>(operand.role)],
                           EvaluateOperand(operand, run));
  }
  return call;
}

Digest Call::PlanKey() const {
  Sizes words = {static_cast<int64_t>(form_->kind), static_cast<int64_t>(form_->activation),
                 static_cast<int64_t>(type()), form_->tf32, form_->groups};
  const auto add = [&](const Sizes& list) {
    words.push_back(std::ssize(list));
    words.insert(words.end(), list.begin(), list.end());
  };
  for (const Sizes* list : {&form_->strides, &form_->dilations, &form_->low, &form_->high}) {
    add(*list);
  }
  for (const std::optional<View>& view : views_) {
    words.push_back(view ? view->alignment() : 0);
    if (!view) continue;
    add(view->sizes);
    add(view->strides);
  }
  return Hash(std::as_bytes(std::span(words)));
}

}  // namespace ingot::cuda
