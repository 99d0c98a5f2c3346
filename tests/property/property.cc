#include "tests/property/property.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <iostream>

#include "base/file.h"
#include "compiler/codegen/kernel_source.h"
#include "compiler/driver/compile.h"
#include "mlir/IR/Verifier.h"
#include "ops/evaluator.h"
#include "runtime/context.h"
#include "tests/property/guarded_run.h"

namespace ingot {
namespace {

using mlir::func::FuncOp;

int64_t FromEnvironment(const char* variable, int64_t otherwise) {
  const char* text = std::getenv(variable);
  return text != nullptr ? std::stoll(text) : otherwise;
}

// The module that holds the cases of some consecutive seeds.
struct Batch {
  Batch(uint64_t first, int64_t count, const std::function<void(Case&)>& build) {
    LoadGraphDialects(context);
    mlir::ImplicitLocOpBuilder builder(mlir::UnknownLoc::get(&context), &context);
    module = builder.create<mlir::ModuleOp>();
    builder.setInsertionPointToStart(module->getBody());
    trial.function = builder.create<FuncOp>(kPredictFunction, builder.getFunctionType({}, {}));
    mlir::Block* body = trial.function.addEntryBlock();
    for (int64_t i = 0; i < count; ++i) {
      Case next(trial, first + i);
      build(next);
    }
    builder.setInsertionPointToEnd(body);
    const auto end = builder.create<mlir::func::ReturnOp>(
        llvm::to_vector(llvm::make_first_range(trial.outputs)));
    trial.function.setType(
        builder.getFunctionType(body->getArgumentTypes(), end->getOperandTypes()));
  }

  std::string Text(const mlir::OpPrintingFlags& flags = {}) const {
    std::string text;
    llvm::raw_string_ostream stream(text);
    (*module)->print(stream, flags);
    return text;
  }

  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  mlir::OwningOpRef<mlir::ModuleOp> module;
  Trial trial;
};

Status CheckPasses(const Batch& batch, const PassOptions& options) {
  mlir::OwningOpRef<mlir::ModuleOp> module = mlir::ModuleOp(*batch.module).clone();
  auto function = module->lookupSymbol<FuncOp>(kPredictFunction);
  for (const Pass& pass : Pipeline()) {
    if (pass.is_optimization && !options.optimize) continue;
    pass.Run(function, options);
    if (failed(mlir::verify(*module))) return Failed("the graph is not valid after {}", pass.name);
  }
  for (const auto& [name, anchor] : batch.trial.anchors) {
    if (llvm::none_of(function.getOps<KernelOp>(), [&](KernelOp kernel) {
          return kernel.getAnchor() == anchor && llvm::is_contained(NodesOf(kernel), name);
        })) {
      return Failed("there is no {} kernel", stringifyAnchor(anchor).str());
    }
  }
  return {};
}

Result<std::shared_ptr<const Model>> CompileAndLoad(const Batch& batch, CpuLevel level,
                                                    bool optimize) {
  const std::string stem = std::format("{}property-{}", testing::TempDir(), getpid());
  const CompileOptions options{.model = stem + ".mlir",
                               .output = stem + ".ingot",
                               .targets = {Name(level)},
                               .optimize = optimize,
                               .strict = true};
  INGOT_RETURN_IF_ERROR(WriteFile(options.model, AsBytes(batch.Text())));
  Pool pool({.worker_command = {"tools/ingot-worker"}, .attempts = 1});
  const Status compiled = Compile(options, pool).status();
  std::filesystem::remove(options.model);
  INGOT_RETURN_IF_ERROR(compiled);
  Result<std::shared_ptr<const Model>> model = Model::Load(options.output);
  std::filesystem::remove(options.output);
  return model;
}

// The distance between the numbers of `type` that lie around `value`.
double UnitInLastPlace(double value, ElementType type) {
  const auto unit = [&](int fraction_bits, int least_exponent) {
    return std::ldexp(1.0, std::max(std::ilogb(value), least_exponent) - fraction_bits);
  };
  if (type == ElementType::kF64) return unit(52, -1022);
  if (type == ElementType::kF16) return unit(10, -14);
  return unit(type == ElementType::kBF16 ? 7 : 23, -126);
}

Status Compare(const HostTensor& actual, const HostTensor& expected, const Tolerance& tolerance) {
  if (actual.sizes() != expected.sizes()) return Failed("the shape differs");
  const int64_t count = expected.count();
  if (!IsFloat(expected.type())) {
    for (int64_t i = 0; i < count; ++i) {
      const auto a = actual.Get<int64_t>(i);
      const auto e = expected.Get<int64_t>(i);
      if (a != e) return Failed("element {} of {} is {}, and should be {}", i, count, a, e);
    }
    return {};
  }
  double largest = 1;
  for (int64_t i = 0; i < count; ++i) {
    if (const auto e = expected.Get<double>(i); std::isfinite(e)) {
      largest = std::max(largest, std::abs(e));
    }
  }
  for (int64_t i = 0; i < count; ++i) {
    const auto a = actual.Get<double>(i);
    const auto e = expected.Get<double>(i);
    bool agrees = std::isnan(e) ? std::isnan(a) : a == e;
    if (!agrees && std::isfinite(e)) {
      agrees = std::abs(a - e) <= tolerance.ulps * UnitInLastPlace(e, expected.type()) +
                                      tolerance.absolute + tolerance.of_largest * largest;
    }
    if (tolerance.sign_of_zero_counts && a == 0 && e == 0) {
      agrees = std::signbit(a) == std::signbit(e);
    }
    if (!agrees) return Failed("element {} of {} is {}, and should be {}", i, count, a, e);
  }
  return {};
}

Status CheckRound(Trial& trial, int round, Context& serial, Context& threaded) {
  const SymbolValues& symbols = trial.symbols[round];
  const Weights no_weights;
  Evaluator reference(no_weights, symbols);
  std::vector<HostTensor> tensors;
  std::vector<TensorView> inputs;
  for (const auto [argument, input, port] : llvm::zip(trial.function.getArguments(), trial.inputs,
                                                      serial.model().entry_point().inputs)) {
    Sizes sizes;
    for (const Dim& size : ShapeOf(argument)) sizes.push_back(size.Evaluate(symbols));
    HostTensor& tensor = tensors.emplace_back(port.type, sizes);
    Random random(input.seed + round);
    input.fill(tensor, random, symbols);
    reference.Bind(argument, tensor);
    inputs.push_back({port.name, port.type, tensor.sizes(), tensor.bytes()});
  }

  const Result<OutputBytes> front = RunGuarded(serial.model(), inputs, symbols, GuardedEnd::kFront);
  const Result<OutputBytes> back = RunGuarded(serial.model(), inputs, symbols, GuardedEnd::kBack);
  const auto outputs = serial.Run(inputs);
  const auto threaded_outputs = threaded.Run(inputs);
  const std::array statuses = {front.status(), back.status(), outputs.status(),
                               threaded_outputs.status()};

  std::vector<HostTensor> expected;
  for (const mlir::Value value : llvm::make_first_range(trial.outputs)) {
    const Result<HostTensor> result = reference.Evaluate(value);
    if (!result.ok()) {
      const auto refuses = [](const Status& status) {
        return status.message().find("is out of range") != std::string::npos;
      };
      return llvm::all_of(statuses, refuses) ? Status()
                                             : result.status().At("only the reference refuses");
    }
    expected.push_back(*result);
  }
  for (const Status& status : statuses) INGOT_RETURN_IF_ERROR(status);

  for (const auto [i, output] : llvm::enumerate(*outputs)) {
    const HostTensor actual(output.type, {output.shape.begin(), output.shape.end()},
                            output.data.data(), nullptr);
    INGOT_RETURN_IF_ERROR(Compare(actual, expected[i], trial.outputs[i].second).At(output.name));
    if (!std::ranges::equal(output.data, (*threaded_outputs)[i].data)) {
      return Failed("{} has other bits on {} threads", output.name, threaded.threads());
    }
    if (!std::ranges::equal(output.data, (*front)[i]) || (*front)[i] != (*back)[i]) {
      return Failed("{} has other bits between guard pages", output.name);
    }
  }
  return {};
}

Status Check(Batch& batch, CpuLevel level, bool optimize) {
  INGOT_ASSIGN_OR_RETURN(const auto backend, Backend::For(Name(level)));
  INGOT_RETURN_IF_ERROR(CheckPasses(batch, backend->pass_options(optimize)));
  INGOT_ASSIGN_OR_RETURN(const auto model, CompileAndLoad(batch, level, optimize));
  INGOT_ASSIGN_OR_RETURN(const auto serial, Context::Create(model, 1));
  INGOT_ASSIGN_OR_RETURN(const auto threaded, Context::Create(model, 3));
  for (int round = 0; round < kRounds; ++round) {
    INGOT_RETURN_IF_ERROR(
        CheckRound(batch.trial, round, *serial, *threaded).At(std::format("round {}", round)));
  }
  return {};
}

// Runs `check` in a child process, so that a crash is one more way to fail.
bool Passes(const std::function<Status()>& check) {
  const pid_t child = fork();
  if (child == 0) {
    const Status status = check();
    if (!status.ok()) std::cerr << status.message() << "\n";
    _exit(status.ok() ? 0 : 1);
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) != child) return false;
  if (WIFSIGNALED(status)) std::cerr << strsignal(WTERMSIG(status)) << "\n";
  return status == 0;
}

}  // namespace

std::string PropertyTest::NameOf(const testing::TestParamInfo<CpuLevel>& info) {
  return std::format("v{}", static_cast<int>(info.param));
}

void PropertyTest::SetUp() {
  const Result<CpuLevel> host = HostCpuLevel();
  ASSERT_TRUE(host.ok()) << host.status().message();
  if (*host < GetParam()) GTEST_SKIP() << "this processor does not run " << Name(GetParam());
}

void PropertyTest::CheckRandom(int64_t cases, const Build& build) const {
  const int64_t count = FromEnvironment("INGOT_TEST_CASES", cases);
  const int64_t first = FromEnvironment("INGOT_TEST_SEED", 1000 * static_cast<int64_t>(GetParam()));
  for (int64_t done = 0; done < count; done += cases_per_bundle) {
    CheckSeeds(first + done, std::min(cases_per_bundle, count - done), build);
  }
}

void PropertyTest::CheckSeeds(uint64_t first, int64_t count, const Build& build) const {
  Batch batch(first, count, build);
  if (Passes([&] { return Check(batch, GetParam(), optimize); })) return;
  ADD_FAILURE() << std::format("fails with INGOT_TEST_SEED={} INGOT_TEST_CASES={}", first, count);
  if (count > 1) {
    for (int64_t i = 0; i < count; ++i) CheckSeeds(first + i, 1, build);
    return;
  }
  for (const auto [round, symbols] : llvm::enumerate(batch.trial.symbols)) {
    if (!symbols.empty()) {
      std::cerr << "// round " << round << ": " << testing::PrintToString(symbols) << "\n";
    }
  }
  std::cerr << batch.Text() << "\n";
}

}  // namespace ingot
