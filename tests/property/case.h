// One case of a property test: a few inputs, operations and outputs, all drawn from one seed.
//
// Many cases share one function, to compile together. None reads another's values.

#ifndef INGOT_TESTS_PROPERTY_CASE_H_
#define INGOT_TESTS_PROPERTY_CASE_H_

#include <array>
#include <functional>
#include <initializer_list>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "ops/graph_builder.h"
#include "ops/model.h"

namespace ingot {

// The standard fixes this engine's numbers, and not those of its distributions.
class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  uint64_t Bits() { return engine_(); }
  // Inclusive.
  int64_t Between(int64_t min, int64_t max) { return min + Bits() % (max - min + 1); }
  bool OneIn(int64_t count) { return Bits() % count == 0; }
  template <typename T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[Bits() % choices.size()];
  }

 private:
  std::mt19937_64 engine_;
};

// How far a float may lie from the reference: the sum of these. Integers must be equal.
struct Tolerance {
  // What a few operations may lose by rounding to `type`.
  static Tolerance Rounding(ElementType type);

  double ulps = 0;
  double absolute = 0;
  // Times the largest finite element of the output, or 1 if that is more.
  double of_largest = 0;
  bool sign_of_zero_counts = false;
};

// Each bundle runs this often, with other data and other values of the symbols.
inline constexpr int kRounds = 4;

// What the cases in one function ask for.
struct Trial {
  using Fill = std::function<void(HostTensor&, Random&, const SymbolValues&)>;
  struct Input {
    Fill fill;
    uint64_t seed;
  };

  mlir::func::FuncOp function;
  std::array<SymbolValues, kRounds> symbols;
  std::vector<Input> inputs;
  std::vector<std::pair<mlir::Value, Tolerance>> outputs;
  // What the case of this name must have when optimised.
  struct Kernel {
    std::string name;
    std::string description;
    std::function<bool(KernelOp)> holds;
  };
  std::vector<Kernel> kernels;
};

class Case : public GraphBuilder, public Random {
 public:
  Case(Trial& trial, uint64_t seed);

  // From `min` to `max`, or rarely 0. In half of the cases it may be a symbol, which some rounds
  // make 0 or 1.
  Dim Size(int64_t min, int64_t max);
  // A symbol with a value for each round.
  Dim Symbol(const std::array<int64_t, kRounds>& values);
  // The most elements that a tensor of `shape` has in any round.
  int64_t MostElements(Dims shape) const;

  // Floats are eighths from -2 to 2, so sums of their products are exact in any order.
  Value Input(ElementType type, const Shape& shape);
  Value Input(ElementType type, const Shape& shape, Trial::Fill fill);
  // Holds the same kind of numbers. `shape` must be static.
  Value RandomConstant(ElementType type, const Shape& shape);
  // Valid indices into an axis of `extent`, negative ones included.
  Value Indices(const Shape& shape, const Dim& extent);

  void Output(Value value) { Output(value, Tolerance::Rounding(ElementOf(value))); }
  void Output(Value value, Tolerance tolerance) { trial_.outputs.emplace_back(value, tolerance); }
  void ExpectKernel(Anchor anchor) {
    ExpectKernel("for " + stringifyAnchor(anchor).str(),
                 [=](KernelOp kernel) { return kernel.getAnchor() == anchor; });
  }
  void ExpectKernel(std::string description, std::function<bool(KernelOp)> holds) {
    trial_.kernels.push_back({name_, std::move(description), std::move(holds)});
  }

 private:
  Trial& trial_;
  std::string name_;
  bool is_dynamic_;
  int symbols_ = 0;
};

}  // namespace ingot

#endif  // INGOT_TESTS_PROPERTY_CASE_H_
