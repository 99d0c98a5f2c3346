#include "compiler/frontend/onnx/testing/evaluated_model.h"

#include <filesystem>
#include <utility>

#include "base/files/file.h"
#include "base/text/join.h"
#include "compiler/frontend/onnx/onnx_file.h"
#include "formats/manifest/random_abi.h"
#include "gtest/gtest.h"
#include "mlir/IR/Verifier.h"
#include "ops/evaluator/interpreter.h"

namespace ingot::frontend::onnx {
namespace {

mlir::func::FuncOp Predict(const Graph& graph) {
  return graph.module.get().lookupSymbol<mlir::func::FuncOp>(kPredictFunction);
}

std::string TypeList(mlir::TypeRange types) {
  return Join(types, ", ", [](mlir::Type type) {
    const auto tensor = mlir::cast<TensorType>(type);
    return std::string(Name(tensor.element())) + ToString(tensor.shape(), /*with_bounds=*/true);
  });
}

Status CheckShapes(mlir::func::FuncOp function, const std::vector<HostTensor>& fed) {
  SymbolValues symbols;
  std::vector<std::pair<Dim, Dim>> equalities;
  for (const auto [argument, tensor] : llvm::zip_equal(function.getArguments(), fed)) {
    for (const auto [dim, size] : llvm::zip_equal(ShapeOf(argument), tensor.sizes())) {
      equalities.emplace_back(dim, size);
      const Dim::Atom* symbol = dim.AsSymbol();
      if (symbol == nullptr) continue;
      if (size < symbol->range.min || size > symbol->range.max) {
        return BadInput("{} is out of bounds for {}", size, dim.ToString(true));
      }
      symbols.emplace(symbol->name, size);
    }
  }
  for (const auto& [a, b] : equalities) {
    if (a.Evaluate(symbols) != b.Evaluate(symbols)) {
      return BadInput("{} is not {}", a.ToString(), b.ToString());
    }
  }
  return {};
}

}  // namespace

Result<EvaluatedModel> EvaluatedModel::FromFile(const std::string& path,
                                                const ImportOptions& options) {
  EvaluatedModel model;
  INGOT_ASSIGN_OR_RETURN(model.file_, frontend::onnx::OpenOnnx(path));
  INGOT_ASSIGN_OR_RETURN(auto imported, model.file_->Import(options));
  model.graph_ = std::make_shared<Graph>(std::move(imported.inference));
  if (failed(mlir::verify(*model.graph_->module))) return Failed("the module does not verify");
  return model;
}

Result<EvaluatedModel> EvaluatedModel::FromBytes(std::string_view bytes,
                                                 const ImportOptions& options) {
  const std::string path = std::filesystem::path(testing::TempDir()) / "model.onnx";
  INGOT_RETURN_IF_ERROR(WriteFile(path, AsBytes(bytes)));
  return FromFile(path, options);
}

std::string EvaluatedModel::Signature() const {
  mlir::func::FuncOp function = Predict(*graph_);
  return std::format("({}) -> ({})", TypeList(function.getArgumentTypes()),
                     TypeList(function.getResultTypes()));
}

std::string EvaluatedModel::Text() const {
  std::string text;
  llvm::raw_string_ostream stream(text);
  graph_->module->print(stream, mlir::OpPrintingFlags().enableDebugInfo().useLocalScope());
  return text;
}

const Weights& EvaluatedModel::weights() const { return graph_->weights; }

Result<std::vector<HostTensor>> EvaluatedModel::Run(const Weights& inputs) const {
  mlir::func::FuncOp function = Predict(*graph_);
  std::vector<HostTensor> fed;
  for (unsigned i = 0; i < function.getNumArguments(); ++i) {
    const std::string name = kNameAttribute.OfArgument(function, i).str();
    fed.push_back(IsRandomInput(name) ? HostTensor(ElementType::kI64, {}) : inputs.at(name));
  }
  INGOT_RETURN_IF_ERROR(CheckShapes(function, fed));
  return Interpret(function, fed, graph_->weights);
}

}  // namespace ingot::frontend::onnx
