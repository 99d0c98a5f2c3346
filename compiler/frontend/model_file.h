// What a front end implements: a model's file, which is read once and may be imported many times.

#ifndef INGOT_COMPILER_FRONTEND_MODEL_FILE_H_
#define INGOT_COMPILER_FRONTEND_MODEL_FILE_H_

#include "base/files/file_watch.h"
#include "compiler/frontend/declaration.h"
#include "compiler/frontend/import_options.h"
#include "compiler/frontend/imported_model.h"

namespace ingot {

// What a model's own annotations say of one of a node's tensors.
struct ShardingAnnotation {
  std::string node;
  bool is_output;
  int64_t position;
  std::map<int64_t, int64_t> counts;  // Of shards, by axis. An axis may count from the end.
};

// Must outlive the graphs that it gives. Their weights keep the files mapped by themselves.
class ModelFile {
 public:
  virtual ~ModelFile() = default;

  // The same file and options give the same graph and the same names of weights.
  virtual Result<ImportedModel> Import(const ImportOptions& options) = 0;
  virtual Result<ImportedModel> ImportForTraining(const ImportOptions& options,
                                                  const Freezing& freezing) = 0;

  // Those for this many devices. It is an error if the model has only others.
  virtual Result<std::vector<ShardingAnnotation>> Annotations(int64_t devices) const = 0;

  // Nothing for a format that declares no more than its graph shows.
  virtual std::optional<Declaration> Declared() const { return std::nullopt; }

  const std::string& path() const { return path_; }
  // The other files in which the weights may lie.
  const std::vector<std::string>& weight_files() const { return weight_files_; }

  // Weights stay in their files until the bundle is written, so nothing may write to those.
  Status CheckUnchanged() const { return watch_.CheckUnchanged(); }

 protected:
  explicit ModelFile(std::string path) : path_(std::move(path)) {
    watch_.Add(path_);
    LoadGraphDialects(context_);
  }

  mlir::MLIRContext& context() { return context_; }

  void AddWeightFile(const std::string& path) {
    weight_files_.push_back(path);
    watch_.Add(path);
  }

 private:
  std::string path_;
  mlir::MLIRContext context_{mlir::MLIRContext::Threading::DISABLED};
  std::vector<std::string> weight_files_;
  FileWatch watch_;
};

}  // namespace ingot

#endif  // INGOT_COMPILER_FRONTEND_MODEL_FILE_H_
