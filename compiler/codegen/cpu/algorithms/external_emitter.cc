// Calls of a user's kernel. The structs of ingot_op.h are built in scratch memory, once for all the
// tasks of a call. An output that nothing reads goes there too.

#include <cstddef>

#include "base/libraries/ingot_op.h"
#include "compiler/codegen/cpu/emitters/emitters.h"
#include "formats/abi/kernel_abi.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace ingot::cpu {
namespace {

// The callee's cost is not known. One that has several tasks is taken to be worth its threads.
constexpr int64_t kCyclesPerElement = 16;

// Hands out scratch memory, in the same order for the launch and for the code.
class ScratchLayout {
 public:
  Dim Take(const Dim& bytes) {
    return std::exchange(size_, size_ + CeilDiv(bytes, kBufferAlignment) * kBufferAlignment);
  }
  template <typename T>
  Dim TakeArray(size_t count) {
    return Take(static_cast<int64_t>(count * sizeof(T)));
  }
  const Dim& size() const { return size_; }

 private:
  Dim size_;
};

// A struct in scratch memory.
class Record {
 public:
  Record(Code& code, Dim start) : code_(code), start_(std::move(start)) {}

  Address Field(size_t offset, ElementType type = ElementType::kI64) const {
    return code_.Scratch(start_ + static_cast<int64_t>(offset), type);
  }
  void Set(size_t offset, int64_t value, ElementType type = ElementType::kI64) const {
    code_.Store(Field(offset, type), code_.Integer(value, type));
  }
  void Point(size_t offset, Address to) const { code_.Store(Field(offset), code_.AsInteger(to)); }

 private:
  Code& code_;
  Dim start_;
};

class ExternalEmitter : public Emitter {
 public:
  explicit ExternalEmitter(KernelOp kernel)
      : kernel_(kernel), op_(mlir::cast<ExternalOp>(kernel.getBody()->front())) {
    call_ = scratch_.TakeArray<ingot_op_call>(1);
    values_ = scratch_.TakeArray<ingot_op_value>(op_.getSettings().size());
    for (const int64_t place : op_.getPlaces()) {
      if (place < 0) {
        tensors_.emplace_back();
      } else {
        const auto input = mlir::cast<mlir::BlockArgument>(op_.getInputs()[place]);
        Add(TypeOf(input), input.getArgNumber());
      }
    }
    for (const auto [number, type] : llvm::enumerate(op_.OutputTypes()))
      Add(type, BufferOf(number));
    descriptions_ = scratch_.TakeArray<ingot_op_tensor>(tensors_.size());
  }

  Launch launch() const override {
    Dim elements;
    for (const Tensor& tensor : tensors_) {
      if (tensor.type) elements = elements + Product(tensor.type.shape());
    }
    return {
        .tasks = tasks(), .scratch_bytes = scratch_.size(), .cycles = elements * kCyclesPerElement};
  }

  void EmitEntry(Code& code) override {
    const auto description = [&](size_t position) {
      return Record(code, descriptions_ + static_cast<int64_t>(position * sizeof(ingot_op_tensor)));
    };
    for (const auto [position, tensor] : llvm::enumerate(tensors_)) {
      Describe(code, tensor, description(position));
    }
    for (const auto [position, setting] : llvm::enumerate(op_.getSettings())) {
      const Record value(code, values_ + static_cast<int64_t>(position * sizeof(ingot_op_value)));
      Describe(code, setting, std::format("setting{}", position), value);
    }
    const Record call(code, call_);
    call.Point(offsetof(ingot_op_call, inputs), description(0).Field(0));
    call.Point(offsetof(ingot_op_call, attributes), Record(code, values_).Field(0));
    call.Point(offsetof(ingot_op_call, outputs), description(op_.getPlaces().size()).Field(0));
  }

  void EmitTask(Code& code, const Dim& task) override {
    const Record call(code, call_);
    code.Store(call.Field(offsetof(ingot_op_call, task)), code.Evaluate(task));
    const mlir::Value callee = code.Buffer(0, ElementType::kU8).pointer.value();
    const auto signature = mlir::LLVM::LLVMFunctionType::get(callee.getType(), {callee.getType()});
    const mlir::Value returned =
        code.builder()
            .create<mlir::LLVM::CallOp>(signature,
                                        mlir::ValueRange{callee, call.Field(0).pointer.value()})
            .getResult();
    const Val message = code.AsInteger({{&code.builder(), returned}, ElementType::kU8});
    code.If(~Equal(message, message.Like(0)), [&] { code.ReportFault(0, message, 0); });
  }

 private:
  // An input or an output of the callee. An omitted input has no type.
  struct Tensor {
    TensorType type;
    std::optional<size_t> buffer;
    Dim shape;  // In scratch memory, as the next is.
    Dim data;   // If it has no buffer.
  };

  Dim tasks() const { return ExternalOp(op_).getTasks()[0]; }

  std::optional<size_t> BufferOf(size_t output) {
    for (const auto [result, value] : llvm::enumerate(kernel_.Yielded())) {
      if (value.getDefiningOp<ExternalOp>().getGives() == output) {
        return kernel_.getNumOperands() + result;
      }
    }
    return std::nullopt;
  }

  void Add(TensorType type, std::optional<size_t> buffer) {
    const Dim spare_bytes = buffer ? 0 : Product(type.shape()) * ByteSize(type.element());
    tensors_.push_back({type, buffer, scratch_.TakeArray<int64_t>(type.shape().size()),
                        scratch_.Take(spare_bytes)});
  }

  static void Describe(Code& code, const Tensor& tensor, const Record& record) {
    for (size_t offset = 0; offset < sizeof(ingot_op_tensor); offset += 8) record.Set(offset, 0);
    if (!tensor.type) return;
    const ElementType element = tensor.type.element();
    const Address shape = code.Scratch(tensor.shape, ElementType::kI64);
    for (const auto [axis, size] : llvm::enumerate(tensor.type.shape())) {
      code.Store(code.At(shape, static_cast<int64_t>(axis)), code.Evaluate(size));
    }
    record.Set(offsetof(ingot_op_tensor, element), static_cast<int64_t>(element),
               ElementType::kI32);
    record.Set(offsetof(ingot_op_tensor, rank), std::ssize(tensor.type.shape()), ElementType::kI32);
    record.Point(offsetof(ingot_op_tensor, shape), shape);
    record.Point(offsetof(ingot_op_tensor, data), tensor.buffer
                                                      ? code.Buffer(*tensor.buffer, element)
                                                      : code.Scratch(tensor.data, element));
  }

  static void Describe(Code& code, mlir::Attribute setting, const std::string& name,
                       const Record& record) {
    for (size_t offset = 0; offset < sizeof(ingot_op_value); offset += 8) record.Set(offset, 0);
    const auto set = [&](size_t field, int64_t count, llvm::StringRef bytes) {
      record.Set(offsetof(ingot_op_value, count), count);
      record.Point(field, code.Constant(name, bytes.str() + '\0', ElementType::kU8));
    };
    if (const auto numbers = mlir::dyn_cast<mlir::DenseArrayAttr>(setting)) {
      set(numbers.getElementType().isF64() ? offsetof(ingot_op_value, floats)
                                           : offsetof(ingot_op_value, ints),
          numbers.size(), {numbers.getRawData().data(), numbers.getRawData().size()});
    } else if (const auto text = mlir::dyn_cast<mlir::StringAttr>(setting)) {
      set(offsetof(ingot_op_value, text), static_cast<int64_t>(text.size()), text.getValue());
    }
  }

  KernelOp kernel_;
  ExternalOp op_;
  ScratchLayout scratch_;
  Dim call_;
  Dim values_;
  Dim descriptions_;
  std::vector<Tensor> tensors_;  // The inputs, and then the outputs.
};

}  // namespace

std::unique_ptr<Emitter> MakeExternalEmitter(KernelOp kernel, const Target&) {
  return std::make_unique<ExternalEmitter>(kernel);
}

}  // namespace ingot::cpu
