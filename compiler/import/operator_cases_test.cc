// Imports and evaluates the operator cases that come with the onnx package, both as they are and
// with their inputs' sizes made dynamic.

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <regex>
#include <set>

#include "base/file.h"
#include "base/join.h"
#include "compiler/import/onnx_model.h"
#include "compiler/import/tensor_reader.h"
#include "compiler/import/testing/imported_model.h"
#include "compiler/import/upb_views.h"
#include "gtest/gtest.h"

namespace ingot::onnx {
namespace {

namespace fs = std::filesystem;

// A case that fails in one of these ways needs more of ONNX than the importer claims.
constexpr std::string_view kOutOfScope[] = {"unsupported operators", "unsupported element type"};

// The other cases that fail, with their errors. An entry that matches no failure is an error too.
// tests/test_conformance.py gives the reasons.
struct KnownFailure {
  const char* cases;
  std::string_view error;
};
constexpr KnownFailure kKnownFailures[] = {
    {"training_dropout(_default)?(_mask)?|bernoulli.*", "element"},
    {"adam_multiple|dft_inverse(_opset19)?|maxunpool_export_with_output_shape", "element"},
    {"qlinearmatmul_.D_int8_.*", "is -128"},
    {"affine_grid_3d_align_corners_expanded", "differ in number, type or rank"},
};

using Arena = std::shared_ptr<upb_Arena>;

bool Mentions(const Status& status, std::string_view text) {
  return status.message().find(text) != std::string::npos;
}

StoredTensor ReadTensor(const fs::path& path) {
  INGOT_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
  const Arena arena(upb_Arena_New(), upb_Arena_Free);
  const onnx_TensorProto* proto = onnx_TensorProto_parse(bytes.data(), bytes.size(), arena.get());
  if (proto == nullptr) return BadInput("{} is not a tensor", path.string());
  return TensorReader(path, arena).Read(proto);
}

bool HasOnlyTensors(const fs::path& folder) {
  const std::string bytes = *ReadFile(folder / "model.onnx");
  const Arena arena(upb_Arena_New(), upb_Arena_Free);
  const onnx_GraphProto* graph =
      onnx_ModelProto_graph(onnx_ModelProto_parse(bytes.data(), bytes.size(), arena.get()));
  const auto is_tensor = [](const onnx_ValueInfoProto* value) {
    return onnx_TypeProto_has_tensor_type(onnx_ValueInfoProto_type(value));
  };
  return std::ranges::all_of(Repeated(onnx_GraphProto_input, graph), is_tensor) &&
         std::ranges::all_of(Repeated(onnx_GraphProto_output, graph), is_tensor);
}

// Gives every size of the first `count` inputs a symbol of its own, but for 1, on which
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
  const double tolerance = ByteSize(expected.type()) == 2 ? 4e-3 : 1e-3;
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
Result<ImportedModel> ImportDynamic(const std::string& bytes, size_t inputs) {
  for (size_t count = inputs;; --count) {
    Result<ImportedModel> model = ImportedModel::FromBytes(WithDynamicSizes(bytes, count));
    if (!Mentions(model.status(), "fixed") || count == 0) return model;
  }
}

Status RunCase(const fs::path& folder, bool dynamic) {
  const fs::path path = folder / "model.onnx";
  INGOT_ASSIGN_OR_RETURN(ImportedModel imported, ImportedModel::FromFile(path));
  const auto data = [&](std::string_view kind, size_t position) {
    return ReadTensor(folder / "test_data_set_0" / std::format("{}_{}.pb", kind, position));
  };
  const Model model = ReadModel(path);
  Weights inputs;
  for (const InputDef& input : model.graph.inputs) {
    INGOT_ASSIGN_OR_RETURN(const HostTensor tensor, data("input", inputs.size()));
    inputs.emplace(input.name, tensor);
  }
  if (dynamic) {
    INGOT_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
    INGOT_ASSIGN_OR_RETURN(imported, ImportDynamic(bytes, inputs.size()));
  }
  INGOT_ASSIGN_OR_RETURN(const std::vector<HostTensor> outputs, imported.Run(inputs));
  for (size_t i = 0; i < model.graph.outputs.size(); ++i) {
    INGOT_ASSIGN_OR_RETURN(const HostTensor expected, data("output", i));
    INGOT_RETURN_IF_ERROR(Compare(outputs.at(i), expected).At(model.graph.outputs[i]));
  }
  return {};
}

void RunAllCases(bool dynamic, const std::vector<KnownFailure>& known_failures) {
  const fs::path package = fs::canonical(std::getenv("ONNX_SCHEMA")).parent_path();
  int passed = 0;
  int total = 0;
  std::set<const KnownFailure*> seen;
  for (const fs::path& folder : fs::directory_iterator(package / "backend/test/data/node")) {
    ++total;
    if (!HasOnlyTensors(folder)) continue;
    const std::string name = folder.filename().string().substr(std::string_view("test_").size());
    const Status status = RunCase(folder, dynamic);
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
  std::cout << passed << " of " << total << " cases pass\n";
  EXPECT_GT(passed, 0);
  EXPECT_EQ(seen.size(), known_failures.size());
}

TEST(OperatorCasesTest, PassAsTheyAre) {
  RunAllCases(/*dynamic=*/false, {std::begin(kKnownFailures), std::end(kKnownFailures)});
}

TEST(OperatorCasesTest, PassWithDynamicSizes) {
  std::vector<KnownFailure> known(std::begin(kKnownFailures), std::end(kKnownFailures));
  // A mask of dynamic length is taken to cover all keys.
  known.push_back({"attention_4d_diff_heads_mask4d_padded_kv", "is not 4"});
  RunAllCases(/*dynamic=*/true, known);
}

}  // namespace
}  // namespace ingot::onnx
