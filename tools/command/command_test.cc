// Runs the `ingot` executable as a user does, on a bundle that needs no compiler.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/wait.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <sstream>

#include "base/files/file.h"
#include "formats/tensors/npy.h"
#include "formats/tensors/tensor_file.h"
#include "runtime/cuda/testing/test_gpu.h"
#include "runtime/testing/test_bundle.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;

struct Outcome {
  int status;
  std::string out;
  std::string err;
};

// Each test has a folder of its own, with bin/ingot, m.ingot, x.npy, rows.npy and in.npz.
class CommandTest : public ::testing::Test {
 protected:
  void SetUp() override {
    fs::create_directories(folder_ / "bin");
    fs::copy_file("tools/ingot", folder_ / "bin/ingot");
    fs::copy_file(WriteTestBundle(), folder_ / "m.ingot");
    const std::array<float, 8> x = {0, 1, 2, 3, 4, 5, 6, 7};
    const std::array<int64_t, 2> x_shape = {2, 4};
    const std::array<int64_t, 1> one = {1};
    const std::array<TensorView, 2> inputs = {
        {{"x", ElementType::kF32, x_shape, std::as_bytes(std::span(x))},
         {"rows", ElementType::kI64, one, std::as_bytes(std::span(one))}}};
    ASSERT_TRUE(WriteNpy(folder_ / "x.npy", inputs[0]).ok());
    ASSERT_TRUE(WriteNpy(folder_ / "rows.npy", inputs[1]).ok());
    ASSERT_TRUE(WriteNpz(folder_ / "in.npz", inputs).ok());
  }

  Outcome Shell(const std::string& command) const {
    const std::string script = std::format(
        "cd '{}' && PATH=$PWD/bin:$PATH && ({}) >stdout 2>stderr", folder_.string(), command);
    const int status = std::system(script.c_str());  // NOLINT(bugprone-command-processor)
    return {WEXITSTATUS(status), *ReadFile(folder_ / "stdout"), *ReadFile(folder_ / "stderr")};
  }

  std::string Output(const std::string& command) const {
    const Outcome outcome = Shell(command);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.out;
  }

  void ExpectError(const std::string& command, int status, const std::string& cause) const {
    const Outcome outcome = Shell(command);
    EXPECT_EQ(outcome.status, status) << command;
    EXPECT_THAT(outcome.err, HasSubstr(cause)) << command;
    EXPECT_EQ(outcome.out, "") << command;
    EXPECT_FALSE(fs::exists(folder_ / "out.npz")) << command;
  }

  const fs::path folder_ =
      ::testing::TempDir() + ::testing::UnitTest::GetInstance()->current_test_info()->name();
};

TEST_F(CommandTest, RunWritesNpzOrNpy) {
  Output("ingot run --input x=x.npy m.ingot --input rows=rows.npy -o out.npz");
  Output("ingot run m.ingot --inputs in.npz -o out.npy");
  const std::array<float, 4> expected = {9, 12, 15, 18};
  const Tensor y = ReadTensors(folder_ / "out.npz")->at(0);
  EXPECT_EQ(y.name, "y");
  EXPECT_EQ(AsText(y.data.bytes), AsText(std::as_bytes(std::span(expected))));
  EXPECT_EQ(AsText(ReadTensor(folder_ / "out.npy", "y")->data.bytes), AsText(y.data.bytes));
}

TEST_F(CommandTest, RunPrintsASummaryWithoutAnOutputFile) {
  EXPECT_EQ(Output("ingot run m.ingot --inputs in.npz"), "y  f32[1,4]  [9, 12, 15, 18]\n");
}

TEST_F(CommandTest, SuccessiveCallsShareTheirState) {
  fs::copy_file(WriteTestBundle({StateProgram()}), folder_ / "s.ingot");
  Output("ingot run s.ingot --inputs in.npz -o first.npz --inputs in.npz -o second.npz");
  const std::array<float, 4> mark = {3, 6, 9, 12};
  EXPECT_EQ(AsText(ReadTensors(folder_ / "second.npz")->at(1).data.bytes),
            AsText(std::as_bytes(std::span(mark))));
  ExpectError("ingot run s.ingot --inputs in.npz -o out.npz -o second.npz", 2, "in pairs");
  EXPECT_THAT(Output("ingot inspect s.ingot"),
              HasSubstr("cache f32[past,4], then f32[past + n,4]"));
  // A second run on the same state would pass the bound of `past`.
  EXPECT_THAT(Output("ingot bench s.ingot --dim n=20000 --runs 2 --kernels"), HasSubstr("copy"));
}

TEST_F(CommandTest, SaysWhetherItRunsOnTheGpuOrTheCpu) {
  fs::copy_file(WriteGpuBundle({TestProgram(), OnGpu(TestProgram())}), folder_ / "both.ingot");
  const std::string run = "ingot run both.ingot --inputs in.npz";
  EXPECT_THAT(Shell(run).err,
              AllOf(HasSubstr("note: running cpu:"), HasSubstr("libingot_cuda.so")));
  ExpectError(run + " --device 0", 2, "needs Ingot's CUDA module");
  ExpectError(run + " --device gpu", 2, "--device takes");

  fs::create_directories(folder_ / "lib");
  fs::copy_file("runtime/cuda/libingot_cuda.so", folder_ / "lib/libingot_cuda.so");
  ExpectError("cp x.npy libcuda.so.1 && INGOT_CUDA_PATH=. " + run + " --device 0", 2,
              "driver 525 or later");
  const std::string on_mocks = std::format(
      "INGOT_CUDA_PATH={0}/tests/cuda/mocks "
      "INGOT_EMULATED_KERNELS={0}/runtime/cuda/testing/test_emulation.so ",
      fs::current_path().string());
  const Outcome outcome = Shell(on_mocks + run);
  EXPECT_EQ(outcome.out, "y  f32[1,4]  [9, 12, 15, 18]\n");
  EXPECT_THAT(outcome.err, HasSubstr("note: running cuda:sm_90 on GPU 0"));
  EXPECT_EQ(json::parse(Output(on_mocks + "INGOT_DEVICE=cpu " + run + " --json"))["device"], "CPU");
  EXPECT_THAT(Output(on_mocks + "ingot bench both.ingot --dim n=2 --runs 2 --kernels"),
              AllOf(HasSubstr("take_rows"), HasSubstr("cuda:sm_90, GPU 0")));
  EXPECT_EQ(json::parse(Output("ingot inspect both.ingot --target cuda:sm_90 --json"))["kernels"],
            3);
}

TEST_F(CommandTest, TheThreadsFlagBeatsTheVariable) {
  const std::string run = "INGOT_THREADS=3 ingot run m.ingot --inputs in.npz --json";
  EXPECT_EQ(json::parse(Output(run))["threads"], 3);
  EXPECT_EQ(json::parse(Output(run + " --threads 5"))["threads"], 5);
}

TEST_F(CommandTest, BadInputExitsWith2AndNamesTheCause) {
  ExpectError("ingot", 2, "subcommand");
  ExpectError("ingot walk", 2, "walk");
  ExpectError("ingot run", 2, "BUNDLE");
  ExpectError("ingot run bin -o out.npz", 2, "directory");
  ExpectError("ingot run x.npy -o out.npz", 2, "not an Ingot bundle");
  ExpectError("ingot run m.ingot --input x.npy -o out.npz", 2, "NAME=FILE.npy");
  ExpectError("ingot run m.ingot --input x=x.npy -o out.npz", 2, "'rows' is missing");
  ExpectError("ingot run m.ingot --inputs in.npz -o bin", 2, "directory");
  ExpectError("ingot run m.ingot --inputs in.npz --threads 0", 2, "--threads");
  ExpectError("INGOT_THREADS=many ingot run m.ingot --inputs in.npz", 2, "INGOT_THREADS");
  ExpectError("ingot bench m.ingot --runs 0", 2, "--runs");
  ExpectError("ingot bench m.ingot --dim n=0", 2, "n=1..1048576");
  ExpectError("ingot bench m.ingot --dim n=", 2, "NAME=SIZE");
  ExpectError("ingot inspect m.ingot --dim m=1", 2, "it has n, k");
}

TEST_F(CommandTest, AFullDiskIsAFailure) {
  ExpectError("ingot run m.ingot --inputs in.npz -o /dev/full", 1, "No space left");
  ExpectError("ingot inspect m.ingot >/dev/full", 1, "standard output");
}

TEST_F(CommandTest, BenchMakesItsOwnInputs) {
  const json report =
      json::parse(Output("ingot bench m.ingot --dim n=5 --runs 7 --kernels --json"));
  EXPECT_EQ(report["runs"], 7);
  EXPECT_EQ(report["inputs"][0]["shape"], json({5, 4}));
  EXPECT_EQ(report["kernels"][1]["kernel"], "take_rows");
  EXPECT_LE(report["min_ms"], report["median_ms"]);
  EXPECT_LE(report["median_ms"], report["p99_ms"]);
  EXPECT_GT(report["peak_rss_bytes"], 0);
  EXPECT_THAT(Output("ingot bench m.ingot --inputs in.npz --kernels"),
              AllOf(HasSubstr("take_rows"), HasSubstr("ms median")));
}

TEST_F(CommandTest, InspectReportsSizesAtTheBoundsOrAsAsked) {
  const json report = json::parse(Output("ingot inspect m.ingot --dim k=2 --json"));
  EXPECT_EQ(report["arena_bytes"], 16 * ((1 << 20) + 2));
  EXPECT_EQ(report["weight_bytes_per_device"], 16);
  EXPECT_EQ(report["inputs"][0]["shape"], json::array({"n", 4}));
  EXPECT_THAT(Output("ingot inspect m.ingot"), AllOf(HasSubstr("y f32[k,4]"), HasSubstr("bounds")));
}

TEST_F(CommandTest, EachHelpHasAnExample) {
  EXPECT_THAT(Output("ingot --help"), HasSubstr("doctor"));
  for (const std::string name : {"run", "bench", "inspect"}) {
    EXPECT_THAT(Output("ingot " + name + " --help"), HasSubstr("Example:\n  ingot " + name));
  }
}

TEST_F(CommandTest, CompilingGoesToTheCompilerProgram) {
  ExpectError("ingot compile m.onnx", 1, "libexec/ingot-compiler");
  Output("mkdir libexec && printf '#!/bin/sh\\necho \"$@\"' >libexec/ingot-compiler");
  EXPECT_EQ(Output("chmod +x libexec/* && ingot compile m.onnx -j 2"), "compile m.onnx -j 2\n");
}

// The command links the whole runtime, so this holds for the runtime too.
TEST_F(CommandTest, NeedsNoLibraryBeyondGlibc) {
  std::istringstream libraries(Output("LD_TRACE_LOADED_OBJECTS=1 ingot"));
  EXPECT_THAT(libraries.str(), HasSubstr("libc.so"));
  for (std::string line; std::getline(libraries, line);) {
    EXPECT_THAT(line, ContainsRegex("linux-vdso|ld-linux|lib(c|m|dl|pthread)\\.so"));
  }
}

}  // namespace
}  // namespace ingot
