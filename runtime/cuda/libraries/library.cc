#include "runtime/cuda/libraries/library.h"

#include <algorithm>
#include <bit>
#include <limits>

namespace ingot::cuda {
namespace {

constexpr int64_t kMaxSize = std::numeric_limits<int32_t>::max();

ElementType TypeOf(Role role, ElementType of_factors) {
  if (role == Role::kStatistics) return ElementType::kF32;
  const bool is_integer = (role >= Role::kQueryLengths && role <= Role::kValuePages) ||
                          (role == Role::kResult && of_factors == ElementType::kI8);
  return is_integer ? ElementType::kI32 : of_factors;
}

Result<View> EvaluateOperand(const manifest::Operand& operand, const KernelRun& run,
                             Bytes scratch) {
  View view{.type = operand.type};
  const int64_t offset = run.values[operand.offset];
  __int128 last = offset;
  for (size_t axis = 0; axis < operand.sizes.size(); ++axis) {
    const int64_t size = view.sizes.emplace_back(run.values[operand.sizes[axis]]);
    const int64_t stride = view.strides.emplace_back(run.values[operand.strides[axis]]);
    if (size <= 0) return Failed("an operand is empty");
    if (size > kMaxSize || stride < 0) return Failed("an operand's size or stride is out of range");
    last += __int128{size - 1} * stride;
  }
  const Bytes buffer = operand.in_scratch ? scratch : run.buffers[operand.buffer];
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

Result<Call> Call::Evaluate(const manifest::LibraryCall& form, const KernelRun& run,
                            Bytes scratch) {
  Call call(form);
  for (const manifest::Operand& operand : form.operands) {
    INGOT_ASSIGN_OR_RETURN(call.views_[static_cast<size_t>(operand.role)],
                           EvaluateOperand(operand, run, scratch));
  }
  const ElementType type = call.type();
  const bool is_integer =
      type == ElementType::kI8 && form.kind == manifest::LibraryCall::Kind::kMatmul;
  const auto has_its_type = [&](const manifest::Operand& operand) {
    return operand.type == TypeOf(operand.role, type);
  };
  if (!(is_integer || (IsFloat(type) && type != ElementType::kF64)) ||
      !std::ranges::all_of(form.operands, has_its_type)) {
    return Failed("the operands' types do not suit it");
  }
  return call;
}

Digest Call::Key(bool with_sizes) const {
  Sizes words = {static_cast<int64_t>(form_->kind),
                 static_cast<int64_t>(form_->activation),
                 static_cast<int64_t>(form_->diagonal),
                 static_cast<int64_t>(form_->variation),
                 static_cast<int64_t>(type()),
                 form_->tf32,
                 form_->groups};
  const auto add = [&](const Sizes& list) {
    words.push_back(std::ssize(list));
    words.insert(words.end(), list.begin(), list.end());
  };
  for (const Sizes* list : {&form_->strides, &form_->dilations, &form_->low, &form_->high}) {
    add(*list);
  }
  for (const std::optional<View>& view : views_) {
    words.push_back(view ? view->alignment() : 0);
    if (!view || !with_sizes) continue;
    add(view->sizes);
    add(view->strides);
  }
  return Hash(std::as_bytes(std::span(words)));
}

}  // namespace ingot::cuda
