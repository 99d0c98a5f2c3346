#include "tests/property/property.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <iostream>

#include "base/files/file.h"
#include "base/system/cpu_target.h"
#include "base/text/join.h"
#include "compiler/codegen/kernel_source.h"
#include "compiler/driver/compile.h"
#include "compiler/frontend/open_model.h"
#include "mlir/IR/Verifier.h"
#include "ops/evaluator/evaluator.h"
#include "runtime/context.h"
#include "tests/property/emulated_run.h"
#include "tests/property/guarded_run.h"

namespace ingot {
namespace {

using mlir::func::FuncOp;

// The emitters are the same for every architecture.
constexpr std::string_view kCuda = "cuda:sm_90";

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

Status CheckPasses(const Batch& batch, const PipelineOptions& options) {
  mlir::OwningOpRef<mlir::ModuleOp> module = mlir::ModuleOp(*batch.module).clone();
  INGOT_RETURN_IF_ERROR(RunPipeline(*module, options));
  auto function = module->lookupSymbol<FuncOp>(kPredictFunction);
  for (const auto& [name, description, holds] : batch.trial.kernels) {
    if (llvm::none_of(function.getOps<KernelOp>(), [&](KernelOp kernel) {
          return holds(kernel) && llvm::is_contained(NodesOf(kernel), name);
        })) {
      return Failed("there is no kernel {}", description);
    }
  }
  return {};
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

// The inputs of one round, and what the reference makes of them.
class Round {
 public:
  Round(Trial& trial, int number) : trial_(trial), symbols_(trial.symbols[number]) {
    const Weights no_weights;
    Evaluator reference(no_weights, symbols_);
    for (const auto [argument, input] : llvm::zip(trial.function.getArguments(), trial.inputs)) {
      Sizes sizes;
      for (const Dim& size : ShapeOf(argument)) sizes.push_back(size.Evaluate(symbols_));
      HostTensor& tensor = inputs_.emplace_back(ElementOf(argument), sizes);
      Random random(input.seed + number);
      input.fill(tensor, random, symbols_);
      reference.Bind(argument, tensor);
    }
    for (const mlir::Value value : llvm::make_first_range(trial.outputs)) {
      const Result<HostTensor> result = reference.Evaluate(value);
      refusal_ = result.status();
      if (!result.ok()) break;
      expected_.push_back(*result);
    }
  }

  Status Check(Context& serial, Context& threaded) const {
    std::vector<TensorView> inputs;
    for (const auto [tensor, port] : llvm::zip(inputs_, serial.model().entry_point().inputs)) {
      inputs.push_back({port.name, port.type, tensor.sizes(), tensor.bytes()});
    }
    const auto front = RunGuarded(serial.model(), inputs, symbols_, GuardedEnd::kFront);
    const auto back = RunGuarded(serial.model(), inputs, symbols_, GuardedEnd::kBack);
    const auto outputs = serial.Run(inputs);
    const auto threaded_outputs = threaded.Run(inputs);
    for (const Status& status :
         {front.status(), back.status(), outputs.status(), threaded_outputs.status()}) {
      INGOT_RETURN_IF_ERROR(CheckOutcome(status));
    }
    if (!refusal_.ok()) return {};

    for (const auto [i, output] : llvm::enumerate(*outputs)) {
      INGOT_RETURN_IF_ERROR(CheckOutput(
          i,
          {output.type, {output.shape.begin(), output.shape.end()}, output.data.data(), nullptr}));
      if (!std::ranges::equal(output.data, (*threaded_outputs)[i].data)) {
        return Failed("{} has other bits on {} threads", output.name, threaded.threads());
      }
      if (!std::ranges::equal(output.data, (*front)[i]) || (*front)[i] != (*back)[i]) {
        return Failed("{} has other bits between guard pages", output.name);
      }
    }
    return {};
  }

  Status Check(const EmulatedProgram& program) const {
    const Result<std::vector<HostTensor>> outputs = program.Run(inputs_, symbols_);
    INGOT_RETURN_IF_ERROR(CheckOutcome(outputs.status()));
    if (!refusal_.ok()) return {};
    for (const auto [i, output] : llvm::enumerate(*outputs)) {
      INGOT_RETURN_IF_ERROR(CheckOutput(i, output));
    }
    return {};
  }

 private:
  Status CheckOutcome(const Status& status) const {
    if (refusal_.ok()) return status;
    const bool refuses = status.message().find("is out of range") != std::string::npos;
    return refuses ? Status() : refusal_.At("only the reference refuses");
  }

  Status CheckOutput(size_t i, const HostTensor& actual) const {
    return Compare(actual, expected_[i], trial_.outputs[i].second).At(std::format("output{}", i));
  }

  const Trial& trial_;
  const SymbolValues& symbols_;
  std::vector<HostTensor> inputs_;
  std::vector<HostTensor> expected_;
  Status refusal_;
};

Status CheckRounds(Trial& trial, auto&... runners) {
  for (int round = 0; round < kRounds; ++round) {
    INGOT_RETURN_IF_ERROR(Round(trial, round).Check(runners...).At(std::format("round {}", round)));
  }
  return {};
}

// `folder` is for the check's own files.
Status Check(Batch& batch, const std::string& target, bool optimize, const std::string& folder) {
  INGOT_ASSIGN_OR_RETURN(const auto backend, Backend::For(target));
  INGOT_RETURN_IF_ERROR(CheckPasses(batch, {backend->description(), optimize}));
  CompileOptions options{
      .output = folder + "/model.ingot", .targets = {target}, .optimize = optimize, .strict = true};
  if (target == kCuda) options.dump_directory = folder;
  INGOT_RETURN_IF_ERROR(WriteFile(folder + "/model.mlir", AsBytes(batch.Text())));
  INGOT_ASSIGN_OR_RETURN(const auto file, OpenModel(folder + "/model.mlir"));
  PoolOptions workers{.worker_command = {"tools/ingot-worker"}, .attempts = 1};
  // NVRTC takes most of the time, and nothing here runs what it makes.
  if (target == kCuda && FromEnvironment("INGOT_TEST_NVRTC", 0) == 0) {
    workers.worker_command.emplace_back("cuda");
  }
  Pool pool(workers);
  INGOT_RETURN_IF_ERROR(Compile(*file, options, pool).status());

  if (target == kCuda) {
    INGOT_ASSIGN_OR_RETURN(const auto program, EmulatedProgram::Build(options.output, folder));
    return CheckRounds(batch.trial, program);
  }
  INGOT_ASSIGN_OR_RETURN(const auto model, Model::Load(options.output));
  INGOT_ASSIGN_OR_RETURN(const auto serial, Context::Create(model, 1));
  INGOT_ASSIGN_OR_RETURN(const auto threaded, Context::Create(model, 3));
  return CheckRounds(batch.trial, *serial, *threaded);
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

std::vector<std::string> PropertyTest::Targets() {
  std::vector<std::string> targets;
  for (const CpuLevel level : kCpuLevels) targets.push_back(Name(level));
  targets.emplace_back("cpu:x86-64-v4+vnni+bf16");
  targets.emplace_back(kCuda);
  return targets;
}

std::string PropertyTest::NameOf(const testing::TestParamInfo<std::string>& info) {
  std::string name = info.param == kCuda ? "cuda" : info.param.substr(info.param.find('v'));
  std::ranges::replace(name, '+', '_');
  return name;
}

void PropertyTest::SetUp() {
  const std::optional<CpuTarget> cpu = CpuTargetNamed(GetParam());
  if (!cpu) return;
  const auto missing = MissingCpuFeatures(*cpu);
  ASSERT_TRUE(missing.ok()) << missing.status().message();
  if (!missing->empty()) GTEST_SKIP() << GetParam() << " needs " << Join(*missing, ", ");
}

void PropertyTest::CheckRandom(int64_t cases, const Build& build) const {
  const std::optional<CpuTarget> cpu = CpuTargetNamed(GetParam());
  const int64_t count = FromEnvironment("INGOT_TEST_CASES", cpu ? cases : (cases + 1) / 2);
  const int64_t first = FromEnvironment(
      "INGOT_TEST_SEED", cpu ? 1000 * (static_cast<int64_t>(cpu->level) + cpu->vnni) : 9000);
  for (int64_t done = 0; done < count; done += cases_per_bundle) {
    CheckSeeds(first + done, std::min(cases_per_bundle, count - done), build);
  }
}

void PropertyTest::CheckSeeds(uint64_t first, int64_t count, const Build& build) const {
  Batch batch(first, count, build);
  const std::string folder = std::format("{}property-{}", testing::TempDir(), getpid());
  std::filesystem::create_directories(folder);
  const bool passes = Passes([&] { return Check(batch, GetParam(), optimize, folder); });
  std::filesystem::remove_all(folder);
  if (passes) return;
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
