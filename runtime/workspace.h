// What contexts that take turns have in common: threads or a stream, an arena, and the parameters.

#ifndef INGOT_RUNTIME_WORKSPACE_H_
#define INGOT_RUNTIME_WORKSPACE_H_

#include <memory>
#include <utility>

#include "base/status.h"
#include "runtime/device.h"
#include "runtime/model.h"
#include "runtime/parameter_store.h"

namespace ingot {

// One thread may use a workspace, and all its contexts, at a time.
class Workspace {
 public:
  // `threads` counts the caller's. 0 means as many as affinity and the cgroup quota allow.
  static Result<std::shared_ptr<Workspace>> Create(std::shared_ptr<const Model> model,
                                                   int threads = 0) {
    INGOT_ASSIGN_OR_RETURN(std::unique_ptr<Device> device, model->loaded().OpenDevice(threads));
    return std::shared_ptr<Workspace>(new Workspace(std::move(model), std::move(device)));
  }

  const Model& model() const { return *model_; }
  Device& device() const { return *device_; }
  Memory& arena() const { return *arena_; }
  ParameterStore& parameters() { return parameters_; }

 private:
  Workspace(std::shared_ptr<const Model> model, std::unique_ptr<Device> device)
      : model_(std::move(model)),
        device_(std::move(device)),
        arena_(device_->NewMemory()),
        parameters_(model_->bundle(), *device_) {}

  std::shared_ptr<const Model> model_;
  std::unique_ptr<Device> device_;
  std::unique_ptr<Memory> arena_;
  ParameterStore parameters_;
};

}  // namespace ingot

#endif  // INGOT_RUNTIME_WORKSPACE_H_
