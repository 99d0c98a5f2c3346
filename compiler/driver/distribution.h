// Settles one strategy for all of a bundle's entry points and targets.

#ifndef INGOT_COMPILER_DRIVER_DISTRIBUTION_H_
#define INGOT_COMPILER_DRIVER_DISTRIBUTION_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "compiler/driver/backend.h"
#include "compiler/driver/compile.h"
#include "compiler/driver/device_memory.h"
#include "compiler/strategy/resolution.h"

namespace ingot {

class Distribution {
 public:
  // Reads what the flags, a strategy file and the annotations of `file`, if there is one, ask for.
  static Result<std::unique_ptr<Distribution>> Create(const CompileOptions& options,
                                                      const ModelFile* file, bool generates);

  const Mesh& mesh() const { return strategy_.mesh; }
  // Null on one device.
  const sharding::Strategy* strategy() const { return mesh().ranks() > 1 ? &strategy_ : nullptr; }

  // The model must be imported with these, so that its nodes have marks.
  ImportOptions ImportOptionsWithMarks() const;

  // Plans by `main`, as `backend` will compile it, and gives `training`'s parameters their cuts. It
  // is an error if that does not fit the memory of a device.
  Status Settle(const Graph& main, const std::set<std::string>& nodes, const Backend& backend,
                std::optional<manifest::Training>& training, std::vector<std::string>& warnings);

 private:
  explicit Distribution(const CompileOptions& options)
      : options_(options), parallel_(options.parallel) {}

  bool is_searched() const {
    return parallel_.mode == ParallelOptions::Mode::kAuto && !strategy_.splits_layers;
  }

  Status ReadRequest(const ModelFile* file);
  Status ChooseMesh();
  void Prepare(const Graph& main, const Backend& backend,
               const std::optional<manifest::Training>& training);
  Status SearchWithinMemory(mlir::func::FuncOp function,
                            std::optional<manifest::Training>& training);
  void Complete(mlir::func::FuncOp function, std::optional<manifest::Training>& training);
  Result<DeviceMemory> Measure(const std::optional<manifest::Training>& training) const;
  Status CheckMemory(const std::optional<manifest::Training>& training) const;

  const CompileOptions& options_;
  const ParallelOptions& parallel_;
  sharding::Request request_;
  sharding::Subject subject_;
  sharding::Strategy strategy_;
  const Backend* backend_ = nullptr;
  sharding::Workload workload_{};
};

}  // namespace ingot

#endif  // INGOT_COMPILER_DRIVER_DISTRIBUTION_H_
