// Imports and evaluates the operator cases that come with the onnx package, both as they are and
// with their inputs' sizes made dynamic.

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>
#include <regex>
#include <set>

#include "base/files/file.h"
#include "base/text/join.h"
#include "compiler/frontend/builder/rejection.h"
#include "compiler/frontend/onnx/file/onnx_model.h"
#include "compiler/frontend/onnx/file/tensor_reader.h"
#include "compiler/frontend/onnx/file/upb_views.h"
#include "compiler/frontend/onnx/testing/evaluated_model.h"
#include "formats/tensors/tensor_file.h"
#include "gtest/gtest.h"

namespace ingot::frontend::onnx {
namespace {

// A case that fails in one of these ways needs more of ONNX than the importer claims.
constexpr std::string_view kOutOfScope[] = {"unsupported operators", "unsupported element type"};

// The other cases that fail, with their errors. An entry that matches no failure is an error too.
// tests/support/conformance.py gives the reasons.
struct KnownFailure {
  const char* cases;
  std::string_view error;
};
constexpr KnownFailure kKnownFailures[] = {
    {"training_dropout(_default)?(_mask)?|bernoulli.*", "element"},
    {"dft_inverse(_opset19)?|logsoftmax_small_.*_float16_.*_expanded(_ver18)?", "element"},
    {"averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True", "element"},
    {"reduce_log_sum_exp_((do_not_|negative_axes_)?keepdims|float16).*_expanded_ver29", "to equal"},
    {"affine_grid_3d_align_corners_expanded", "differ in number, type or rank"},
};

using Arena = std::shared_ptr<upb_Arena>;

bool Mentions(const Status& status, std::string_view text) {
  return status.message().find(text) != std::string::npos;
}

// The files of one case: "model", "input_0", "output_0", ...
using Case = std::map<std::string, std::string>;

// See tests/support/onnx_cases.py.
const std::map<std::string, Case>& Cases() {
  static const auto kCases = [] {
    std::map<std::string, Case> cases;
    for (const Tensor& file : ValueOrReject(ReadTensors(std::getenv("ONNX_CASES")))) {
      const size_t slash = file.name.find('/');
      cases[file.name.substr(0, slash)][file.name.substr(slash + 1)] = AsText(file.data.bytes);
    }
    return cases;
  }();
  return kCases;
}

StoredTensor ParseTensor(const std::string& bytes) {
  const Arena arena(upb_Arena_New(), upb_Arena_Free);
  return TensorReader("", arena).Read(
      onnx_TensorProto_parse(bytes.data(), bytes.size(), arena.get()));
}

Result<Weights> InputsOf(const Case& files) {
  const Arena arena(upb_Arena_New(), upb_Arena_Free);
  const std::string& bytes = files.at("model");
  const onnx_GraphProto* graph =
      onnx_ModelProto_graph(onnx_ModelProto_parse(bytes.data(), bytes.size(), arena.get()));
  Weights inputs;
  for (const onnx_ValueInfoProto* input : Repeated(onnx_GraphProto_input, graph)) {
    INGOT_ASSIGN_OR_RETURN(const HostTensor tensor,
                           ParseTensor(files.at(std::format("input_{}", inputs.size()))));
    inputs.emplace(View(onnx_ValueInfoProto_name(input)), tensor);
  }
  return inputs;
}

// Gives every size of the first `count` inputs a symbol of its own, except for 1, on which
// broadcasting depends.
std::string WithDynamicSizes(const std::string& bytes, size_t count) {
  const Arena owner(upb_Arena_New(), upb_Arena_Free);
  upb_Arena* arena = owner.get();
  onnx_ModelProto* model = onnx_ModelProto_parse(bytes.data(), bytes.size(), arena);
  for (const auto* input : Repeated(onnx_GraphProto_input, onnx_ModelProto_graph(model))) {
    if (count-- == 0) break;
    const auto* tensor = onnx_TypeProto_tensor_type(onnx_ValueInfoProto_type(input));
    for (const auto* dim :
         Repeated(onnx_TensorShapeProto_dim, onnx_TypeProto_Tensor_shape(tensor))) {
      if (onnx_TensorShapeProto_Dimension_dim_value(dim) == 1) continue;
      onnx_TensorShapeProto_Dimension_set_dim_value(
          const_cast<onnx_TensorShapeProto_Dimension*>(dim), -1);
    }
  }
  size_t size = 0;
  const char* changed = onnx_ModelProto_serialize(model, arena, &size);
  return {changed, size};
}

Status Compare(const HostTensor& actual, const HostTensor& expected) {
  if (actual.type() != expected.type() || actual.sizes() != expected.sizes()) {
    return Failed("gives {}[{}], not {}[{}]", Name(actual.type()), Join(actual.sizes(), ", "),
                  Name(expected.type()), Join(expected.sizes(), ", "));
  }
  // The expected values in half types were rounded after every step.
  const double for_halves = expected.type() == ElementType::kBF16 ? 0x1p-6 : 4e-3;
  const double tolerance = ByteSize(expected.type()) == 2 ? for_halves : 1e-3;
  for (int64_t i = 0; i < expected.count(); ++i) {
    const auto a = actual.Get<double>(i);
    const auto b = expected.Get<double>(i);
    const bool equal =
        IsFloat(expected.type())
            ? a == b || (std::isnan(a) && std::isnan(b)) ||
                  (std::isfinite(b) && std::abs(a - b) <= 1e-7 + tolerance * std::abs(b))
            : actual.Get<int64_t>(i) == expected.Get<int64_t>(i);
    if (!equal) return Failed("element {} is {}, not {}", i, a, b);
  }
  return {};
}

// Some sizes must be fixed, such as the length of a list of axes. So this leaves inputs as they
// are, from the last, as far as needed.
Result<EvaluatedModel> ImportDynamic(const std::string& bytes, size_t inputs) {
  for (size_t count = inputs;; --count) {
    Result<EvaluatedModel> model = EvaluatedModel::FromBytes(WithDynamicSizes(bytes, count));
    if (!Mentions(model.status(), "fixed") || count == 0) return model;
  }
}

Status RunCase(const Case& files, bool dynamic) {
  const std::string& model = files.at("model");
  INGOT_ASSIGN_OR_RETURN(const Weights inputs, InputsOf(files));
  INGOT_ASSIGN_OR_RETURN(const EvaluatedModel imported,
                         ImportDynamic(model, dynamic ? inputs.size() : 0));
  INGOT_ASSIGN_OR_RETURN(const std::vector<HostTensor> outputs, imported.Run(inputs));
  for (size_t i = 0; files.contains(std::format("output_{}", i)); ++i) {
    const std::string name = std::format("output_{}", i);
    INGOT_ASSIGN_OR_RETURN(const HostTensor expected, ParseTensor(files.at(name)));
    INGOT_RETURN_IF_ERROR(Compare(outputs.at(i), expected).At(name));
  }
  return {};
}

void RunAllCases(bool dynamic, const std::vector<KnownFailure>& known_failures) {
  int passed = 0;
  std::set<const KnownFailure*> seen;
  for (const auto& [name, files] : Cases()) {
    const Status status = RunCase(files, dynamic);
    if (std::ranges::any_of(kOutOfScope, [&](auto error) { return Mentions(status, error); })) {
      continue;
    }
    const auto known = std::ranges::find_if(known_failures, [&](const KnownFailure& failure) {
      return std::regex_match(name, std::regex(failure.cases));
    });
    if (known == known_failures.end()) {
      EXPECT_TRUE(status.ok()) << name << ": " << status.message();
    } else {
      EXPECT_TRUE(Mentions(status, known->error)) << name << " is listed: " << status.message();
      seen.insert(&*known);
    }
    passed += status.ok() ? 1 : 0;
  }
  std::cout << passed << " of " << Cases().size() << " cases pass\n";
  EXPECT_GT(passed, 0);
  EXPECT_EQ(seen.size(), known_failures.size());
}

TEST(OperatorCasesTest, PassAsTheyAre) {
  RunAllCases(/*dynamic=*/false, {std::begin(kKnownFailures), std::end(kKnownFailures)});
}

// Exporters write attributes that have no effect, and an attribute that is not read is an error.
TEST(OperatorCasesTest, ImportWithEveryDefaultSpeltOut) {
  int imported = 0;
  for (const auto& [name, files] : Cases()) {
    if (!files.contains("defaults") || !EvaluatedModel::FromBytes(files.at("model")).ok()) continue;
    const Status status = EvaluatedModel::FromBytes(files.at("defaults")).status();
    EXPECT_TRUE(status.ok()) << name << ": " << status.message();
    ++imported;
  }
  EXPECT_GT(imported, 500);
}

TEST(OperatorCasesTest, PassWithDynamicSizes) {
  std::vector<KnownFailure> known(std::begin(kKnownFailures), std::end(kKnownFailures));
  // A mask of dynamic length is taken to cover all keys.
  known.push_back(
      {"attention_4d_(diff_heads_mask4d_padded_kv|(causal_)?padded_kv_bf16)", "is not 4"});
  // A dynamic size does not broadcast.
  known.push_back({"reduce_log_sum_exp_empty_set_expanded_ver29", "needs"});
  known.push_back(
      {"linear_attention_(compact_value_heads_factor_.|gated_per_head_decay|"
       "state_trajectory_gated(_delta)?_length_[03])_expanded",
       "needs"});
  RunAllCases(/*dynamic=*/true, known);
}

}  // namespace
}  // namespace ingot::frontend::onnx
