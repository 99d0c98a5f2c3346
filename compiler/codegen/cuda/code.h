// Writes the body of a CUDA kernel as text, with Dims as its index arithmetic.

#ifndef INGOT_COMPILER_CODEGEN_CUDA_CODE_H_
#define INGOT_COMPILER_CODEGEN_CUDA_CODE_H_

#include <format>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ops/ops.h"

namespace ingot::cuda {

// A one-dimensional grid of one-dimensional blocks.
struct Launch {
  Dim blocks;
  int64_t threads = 0;
  int64_t shared_bytes = 0;
  // See formats/abi/cuda_abi.h.
  Dim rounds = 1;
  Dim scratch_bytes = 0;
  // Sizes that the host works out once, and passes after the kernel's own. See Code::Hoisted.
  std::vector<Dim> hoisted;
};

// A variable, or a constant, that holds an element for each lane or one for all.
struct Val {
  // The element, inside a loop over `lane`.
  std::string Lane() const { return lanes > 1 ? name + "[lane]" : name; }
  // The same, as its compute type.
  std::string Wide() const;

  std::string name;
  ElementType type = ElementType::kF32;
  int64_t lanes = 1;
};

// "f32" or "Vector<f32, 4>"
std::string TypeName(ElementType type, int64_t lanes = 1);
// Rounds an expression of `type`'s compute type to `type`.
std::string Narrowed(ElementType type, const std::string& expression);
// The device function for `fn`, such as "GeluTanh".
std::string FunctionName(Fn fn);
// A constant of the scalar's compute type.
std::string Literal(const HostTensor& scalar);

// A position is a symbol with bounds, from which Dim simplifies the arithmetic on it, and from
// which each expression takes its width: 32 bits wherever that is enough.
class Code {
 public:
  using Body = llvm::function_ref<void()>;
  using BodyAt = llvm::function_ref<void(const Dim& position)>;

  // Starts with the kernel's sizes, and with the numbers of the block and the thread.
  Code(KernelOp kernel, const Launch& launch);

  // The names of the kernel's parameters.
  static std::string Operand(size_t number) { return std::format("operand{}", number); }
  static std::string Result(size_t number) { return std::format("result{}", number); }
  static std::string Dimension(size_t number) { return std::format("dimension{}", number); }

  // The scratch memory, as an array of `type`.
  static std::string Scratch(ElementType type) {
    return std::format("As<{}>(scratch)", Name(type));
  }

  // What stands for one of the launch's `hoisted` sizes.
  Dim Hoisted(const Dim& size) const { return hoisted_.at(size); }

  KernelOp kernel() const { return kernel_; }
  const Dim& block() const { return block_; }
  const Dim& thread() const { return thread_; }
  const std::string& text() const { return text_; }

  template <typename... Args>
  void Line(std::format_string<Args...> format, Args&&... args) {
    text_.append(2 * scopes_.size(), ' ');
    text_ += std::format(format, std::forward<Args>(args)...) + "\n";
  }
  std::string NewName(std::string_view stem) { return std::format("{}{}", stem, names_++); }
  // `heading { body }`
  void Scope(std::string_view heading, Body body);
  void If(std::string_view condition, Body body) { Scope(std::format("if ({})", condition), body); }

  // A variable that holds zeros.
  Val Declare(ElementType type, int64_t lanes);
  // A variable that holds `expression`, which may mention `lane`.
  Val Define(ElementType type, int64_t lanes, std::string_view expression);
  void Assign(const Val& variable, std::string_view expression);
  // `value`, with an element for each of `lanes`.
  Val Spread(const Val& value, int64_t lanes);
  // Neighbouring elements of memory, at an offset that is a multiple of their number.
  Val Load(std::string_view base, const Dim& offset, ElementType type, int64_t lanes);
  void Store(std::string_view base, const Dim& offset, const Val& value);

  std::string Of(const Dim& dim);
  // A position for an expression that is known to lie in [0, extent).
  Dim Bind(std::string_view expression, const Dim& extent);
  Dim Let(const Dim& value, const Dim& extent) { return Bind(Of(value), extent); }
  // Runs `body` if `value`, which is not negative, lies below `extent`.
  void IfBelow(const Dim& value, const Dim& extent, BodyAt body);
  // The positions from `first` up to `extent`, `step` apart, with `unroll` in each iteration.
  void Loop(const Dim& first, const Dim& extent, int64_t step, int64_t unroll, BodyAt body);
  // The positions below `extent`, which all threads of the grid take in turn.
  void GridLoop(const Dim& extent, BodyAt body);
  // `const auto name = [&](parameters) { body };`
  void Lambda(std::string_view name, std::string_view parameters, Body body);
  // Makes `body` all that a round does.
  void InRound(int64_t round, Body body);
  // The block's number, less `first`, as an index into `shape`.
  Index PlaceOfBlock(const Shape& shape, const Dim& first = 0);
  // A loop that vanishes, so that its position may index registers.
  void Unrolled(int64_t count, BodyAt body);

  // The symbol by which the lanes of a vector differ. Only EachLane's body can evaluate it.
  static Dim Lane(int64_t lanes) { return Dim::Position("lane", lanes); }
  void EachLane(int64_t lanes, Body body);

 private:
  std::string Of(const Dim::AtomRef& atom);

  KernelOp kernel_;
  std::string text_;
  int64_t names_ = 0;
  // For each open scope, the variables that hold quotients, remainders, minima and maxima.
  std::vector<std::map<Dim, std::string>> scopes_{1};
  std::map<Dim, Dim> hoisted_;
  int64_t threads_;
  Dim block_;
  Dim thread_;
};

}  // namespace ingot::cuda

#endif  // INGOT_COMPILER_CODEGEN_CUDA_CODE_H_
