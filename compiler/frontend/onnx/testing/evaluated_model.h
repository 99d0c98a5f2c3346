// Imports a model and runs it on the reference evaluator, with the checks that the runtime makes.

#ifndef INGOT_COMPILER_FRONTEND_ONNX_TESTING_EVALUATED_MODEL_H_
#define INGOT_COMPILER_FRONTEND_ONNX_TESTING_EVALUATED_MODEL_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "compiler/frontend/import_options.h"

namespace ingot {
class ModelFile;
struct Graph;
}  // namespace ingot

namespace ingot::frontend::onnx {

class EvaluatedModel {
 public:
  // These verify the module too.
  static Result<EvaluatedModel> FromFile(const std::string& path,
                                         const ImportOptions& options = {});
  static Result<EvaluatedModel> FromBytes(std::string_view bytes,
                                          const ImportOptions& options = {});

  // "(f32[n<1:8>], f32[2]) -> (f32[n<1:8> + 2])"
  std::string Signature() const;
  // The module as text, with locations.
  std::string Text() const;
  const Weights& weights() const;

  // Takes the inputs by name, and ignores those that the model does not ask for.
  Result<std::vector<HostTensor>> Run(const Weights& inputs) const;

 private:
  std::shared_ptr<ModelFile> file_;
  std::shared_ptr<Graph> graph_;
};

}  // namespace ingot::frontend::onnx

#endif  // INGOT_COMPILER_FRONTEND_ONNX_TESTING_EVALUATED_MODEL_H_
