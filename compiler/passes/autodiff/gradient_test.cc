// Each operation's gradient against central differences, by the reference evaluator. All compute in
// f64, except those that have no such form.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <random>
#include <set>

#include "compiler/passes/pipeline.h"
#include "mlir/IR/Verifier.h"
#include "ops/evaluator/evaluator.h"
#include "ops/term.h"

namespace ingot {
namespace {

using mlir::Value;
using enum Fn;

const Dim kBatch = Dim::Symbol("n");
const SymbolValues kSymbols = {{"n", 2}};

// A function of random inputs.
class Sample : public GraphBuilder {
 public:
  Sample(mlir::MLIRContext& context, uint64_t seed)
      : GraphBuilder(mlir::UnknownLoc::get(&context), &context),
        module_(mlir::ModuleOp::create(getLoc())),
        function_(create<mlir::func::FuncOp>("f", getFunctionType({}, {}))),
        random_(seed) {
    module_->push_back(function_);
    setInsertionPointToStart(function_.addEntryBlock());
  }

  int64_t Between(int64_t min, int64_t max) {
    return min + static_cast<int64_t>(random_() % (max - min + 1));
  }

  Term Input(const Shape& shape, double low = -2, double high = 2) {
    HostTensor& tensor =
        tensors_.emplace_back(ElementType::kF64, Evaluation{{}, kSymbols, weights_}.Resolve(shape));
    for (int64_t i = 0; i < tensor.count(); ++i) {
      tensor.Set(i, low + (high - low) * 0x1p-64 * static_cast<double>(random_()));
    }
    return {*this,
            getBlock()->addArgument(TensorType::get(getContext(), tensor.type(), shape), getLoc())};
  }

  // The same, with every `period`-th element zero.
  Term InputWithZeros(const Shape& shape, int64_t period) {
    const Term input = Input(shape);
    for (int64_t i = 1; i < tensors_.back().count(); i += period) tensors_.back().Set(i, 0.0);
    return input;
  }

  // With repeats, and from both ends.
  Value Indices(const Sizes& sizes, int64_t extent) {
    HostTensor indices(ElementType::kI64, sizes);
    for (int64_t i = 0; i < indices.count(); ++i) indices.Set(i, Between(-extent, extent - 1));
    return Constant(indices);
  }

  Window RandomWindow(int64_t rank) {
    Window window;
    while (std::ssize(window) < rank) {
      window.push_back({Between(1, 3), Between(0, 1) * Between(1, 2) + 1, Between(1, 2),
                        Between(0, 2), Between(0, 2)});
    }
    return window;
  }

  // Adds the names of the operations that it has covered.
  void Check(Value output, std::set<std::string>& covered) {
    const bool is_single = ElementOf(output) == ElementType::kF32;
    const double step = is_single ? 1e-2 : 1e-6;
    const double tolerance = is_single ? 1e-3 : 1e-6;
    output = Cast(output, ElementType::kF64);
    const auto inputs = llvm::to_vector_of<Value>(getBlock()->getArguments());
    const Value seed = Input(ShapeOf(output));
    const Value sum = Reduce(kAdd, Map(kMul, {output, seed}), AxisRange(0, RankOf(output)));
    auto request = create<GradientOp>(mlir::ValueRange(inputs).getTypes(), output, seed, inputs);
    for (mlir::Operation* op : request.Path()) covered.insert(op->getName().getStringRef().str());
    llvm::SmallVector<Value> results(request.getGradients());
    results.push_back(sum);
    auto end = create<mlir::func::ReturnOp>(results);
    UpdateType(function_);
    ASSERT_TRUE(request.CheckPath().ok());
    const Status status = RunPasses(
        *module_, [](mlir::PassManager& passes) { passes.addPass(createDifferentiate()); });
    ASSERT_TRUE(status.ok()) << status.message();

    for (size_t input = 0; input < inputs.size(); ++input) {
      const HostTensor gradient = Evaluate(end.getOperand(input));
      for (int64_t i = 0; i < gradient.count(); i += Between(1, 1 + gradient.count() / 16)) {
        const auto center = tensors_[input].Get<double>(i);
        const auto sum_at = [&](double x) {
          tensors_[input].Set(i, x);
          return Evaluate(end.getOperands().back()).Get<double>(0);
        };
        const double slope = (sum_at(center + step) - sum_at(center - step)) / (2 * step);
        tensors_[input].Set(i, center);
        ASSERT_NEAR(gradient.Get<double>(i), slope, tolerance * (1 + std::abs(slope)))
            << "input " << input << ", element " << i;
      }
    }
  }

 private:
  HostTensor Evaluate(Value value) {
    Evaluator evaluator(weights_, kSymbols);
    for (const auto [argument, tensor] : llvm::zip(getBlock()->getArguments(), tensors_)) {
      evaluator.Bind(argument, tensor);
    }
    return *evaluator.Evaluate(value);
  }

  mlir::OwningOpRef<mlir::ModuleOp> module_;
  mlir::func::FuncOp function_;
  std::mt19937_64 random_;
  Weights weights_;
  std::vector<HostTensor> tensors_;
};

using Cases = std::map<std::string, std::function<Value(Sample&)>>;

Cases MapCases() {
  Cases cases;
  for (uint32_t number = 0; number <= getMaxEnumValForFn(); ++number) {
    const auto fn = static_cast<Fn>(number);
    const bool is_unary = fn >= kNeg && fn <= kGeluTanh && fn != kNot;
    if (!is_unary && !(fn >= kAdd && fn <= kMin)) continue;
    const double low = fn == kSqrt || fn == kLog || fn == kPow ? 0.2 : -2;
    cases[stringifyFn(fn).str()] = [=](Sample& s) {
      const Term a = s.Input({kBatch, 5}, low);
      return is_unary ? a.Apply(fn)
                      : a.Apply(fn, s.Input({5}, fn == kDiv || fn == kRem ? 0.3 : -2));
    };
  }
  cases["relu6"] = [](Sample& s) { return Clamp(s.Input({9}), 0.0, 1.0); };
  cases["negative base"] = [](Sample& s) { return Pow(s.Input({9}), 4.0); };
  cases["select"] = [](Sample& s) {
    const Term a = s.Input({9});
    return Select(a < 0.0, a * a, s.Input({9}));
  };
  return cases;
}

Cases MoveCases() {
  return {
      {"broadcast", [](Sample& s) { return s.Broadcast(s.Input({1, 3, 1}), {kBatch, 3, 2}); }},
      {"reshape", [](Sample& s) { return s.Reshape(s.Input({kBatch, 6}), {3, kBatch * 2}); }},
      {"transpose", [](Sample& s) { return s.Transpose(s.Input({kBatch, 3, 4}), {1, 2, 0}); }},
      {"mark",
       [](Sample& s) -> mlir::Value {
         const mlir::Value x = s.Input({kBatch, 3});
         return s.create<MarkOp>(x.getType(), x, "node", 0, 1, Sizes{0, 1});
       }},
      {"slice",
       [](Sample& s) {
         const int64_t step = s.Between(1, 3);
         return s.Slice(s.Input({kBatch + 1, 9, 9}), {1, s.Between(0, 2), s.Between(6, 8)},
                        {kBatch, s.Between(0, 3), 3}, {1, step, -step});
       }},
      {"pad",
       [](Sample& s) {
         const Value input = s.Input({kBatch, 3});
         return s.Pad(input, s.Input({}), {1, kBatch}, {0, 2});
       }},
      {"concat",
       [](Sample& s) {
         const Value twice = s.Input({3, kBatch});
         return s.Concat({twice, s.Input({3, 1}), twice}, 1);
       }},
      {"gather",
       [](Sample& s) {
         return s.Gather(s.Input({kBatch, 3, 2, 2}), {s.Indices({2, 4}, 3), s.Indices({2, 4}, 2)},
                         1);
       }},
  };
}

Cases CombiningCases() {
  Cases cases;
  cases["fft"] = [](Sample& s) { return s.Fft(s.Input({kBatch, 2, 16})); };
  for (const Fn fn : {kAdd, kMul, kMax, kMin}) {
    const std::string name = stringifyFn(fn).str();
    const auto input = [=](Sample& s) {
      return fn == kMul ? s.InputWithZeros({kBatch, 3, 4}, s.Between(3, 15))
                        : s.Input({kBatch, 3, 4});
    };
    cases["reduce " + name] = [=](Sample& s) { return s.Reduce(fn, input(s), {0, 2}); };
    if (fn == kAdd || fn == kMul)
      cases["scan " + name] = [=](Sample& s) { return s.Scan(fn, input(s)); };
    cases["scatter " + name] = [=](Sample& s) {
      const Value before = s.Input({kBatch, 4, 2});
      return s.Scatter(fn == kMul ? std::nullopt : std::optional(fn), before, {s.Indices({5}, 4)},
                       s.Input({kBatch, 5, 2}), 1);
    };
    if (fn == kMul) continue;
    cases["pool " + name] = [=](Sample& s) {
      const Window window = s.RandomWindow(2);
      // A window that lies in the padding is infinite.
      return Clamp(Term(s, s.Pool(fn, s.Input({kBatch, 6, 5, 2}), window)), -50.0, 50.0);
    };
  }
  cases["mean"] = [](Sample& s) { return s.Reduce(kAdd, s.Input({kBatch, 3, 4}), {0, 1}, true); };
  cases["softmax"] = [](Sample& s) {
    return s.Softmax(s.Input({kBatch, 5}), s.Between(0, 1) != 0);
  };
  cases["normalize"] = [](Sample& s) {
    return s.Normalize(s.Input({kBatch, 5}), 0.01, s.Between(0, 1) != 0);
  };
  cases["batch norm"] = [](Sample& s) {
    const Term x = s.Input({kBatch, 4, 3});
    const auto mean = [&](Term terms) {
      return Term(s, s.ReduceInPlace(kAdd, terms, {0, 1}, true));
    };
    const Term deviation = x - mean(x).Detached();
    return (x - mean(x)) / Sqrt(mean(deviation * deviation)) * s.Input({3});
  };
  return cases;
}

Cases ProductCases() {
  return {
      {"dequantize",
       [](Sample& s) {
         const auto single = [&] { return s.Input({3, 1}).As(ElementType::kF32); };
         const Value codes = s.Cast(s.Map(kAbs, {s.Indices({3, 4}, 255)}), ElementType::kU8);
         const Value scales = single();
         return s.Dequantize(codes, scales, single(), 4, ElementType::kF32);
       }},
      {"attention",
       [](Sample& s) {
         const auto matrix = [&](int64_t rows) -> Value {
           return s.Input({kBatch, rows, 3}, -1, 1).As(ElementType::kF32);
         };
         const llvm::SmallVector<Value> inputs = {matrix(4), matrix(5), matrix(5)};
         auto op = s.create<AttentionOp>(inputs[0].getType(), AttentionResult::kOutput, inputs,
                                         /*ranged=*/false, RowGuard::kNone);
         const mlir::OpBuilder::InsertionGuard guard(s);
         mlir::Block* block =
             s.createBlock(&op.getRegion(), {},
                           {TensorType::get(s.getContext(), ElementType::kF32, {})}, {s.getLoc()});
         GraphBuilder inside(s.getLoc(), s.getContext());
         inside.setInsertionPointToEnd(block);
         const Value score = inside.Map(kTanh, {block->getArgument(0)});
         inside.create<YieldOp>(mlir::ValueRange{score, inside.Scalar(ElementType::kF32, 0.5)});
         return op.getResult();
       }},
      {"dot",
       [](Sample& s) {
         const Shape batch(s.Between(0, 2), kBatch);
         const Shape depth(s.Between(1, 2), 3);
         const Value lhs = s.Input(Join({batch, Shape(s.Between(0, 2), kBatch + 2), depth}));
         return s.Dot(lhs, s.Input(Join({batch, depth, Shape{5}})), std::ssize(depth));
       }},
      {"conv",
       [](Sample& s) {
         const Window window = s.RandomWindow(s.Between(1, 2));
         const int64_t groups = s.Between(1, 3);
         const int64_t depth = s.Between(1, 2);
         Shape image = {kBatch};
         Shape filter;
         for (const WindowAxis& axis : window) {
           image.push_back(s.Between(0, 1) * kBatch + s.Between(5, 6));
           filter.emplace_back(axis.size);
         }
         const Value input = s.Input(Join({image, Shape{groups * depth}}));
         return s.Conv(input, s.Input(Join({filter, Shape{depth, groups * s.Between(1, 2)}})),
                       window, groups);
       }},
  };
}

TEST(GradientTest, EveryDifferentiableOperationAgreesWithCentralDifferences) {
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  LoadGraphDialects(context);
  std::set<std::string> covered;
  for (const Cases& family : {MapCases(), MoveCases(), CombiningCases(), ProductCases()}) {
    for (const auto& [name, build] : family) {
      for (uint64_t seed = 0; seed < (name == "conv" ? 60 : 12) && !HasFatalFailure(); ++seed) {
        SCOPED_TRACE(std::format("{}, seed {}", name, seed));
        Sample sample(context, seed);
        sample.Check(build(sample), covered);
      }
    }
  }
  for (const mlir::RegisteredOperationName op : context.getRegisteredOperationsByDialect("ingot")) {
    if (op.hasInterface<DifferentiableOp>()) {
      EXPECT_THAT(covered, testing::Contains(op.getStringRef().str()));
    }
  }
}

}  // namespace
}  // namespace ingot
