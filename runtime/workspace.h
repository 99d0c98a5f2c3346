// What contexts that take turns have in common: threads or a stream, an arena, and the parameters.

#ifndef INGOT_RUNTIME_WORKSPACE_H_
#define INGOT_RUNTIME_WORKSPACE_H_

#include <memory>
#include <utility>

#include "base/status.h"
#include "runtime/comm/group.h"
#include "runtime/device.h"
#include "runtime/model.h"
#include "runtime/parameter_store.h"
#include "runtime/poller.h"

namespace ingot {

// One thread may use a workspace, and all its contexts, at a time.
class Workspace {
 public:
  // `threads` counts the caller's. 0 means as many as affinity and the cgroup quota allow.
  // A model for several devices needs their `group`, and all its ranks make the same calls.
  static Result<std::shared_ptr<Workspace>> Create(
      std::shared_ptr<const Model> model, int threads = 0,
      std::shared_ptr<comm::Group> group = std::make_shared<comm::Group>());

  // A fresh one for the same model, in the same group and with as many threads.
  Result<std::shared_ptr<Workspace>> MakeAnother() const {
    return Create(model_, device_->threads(), group_);
  }

  const Model& model() const { return *model_; }
  Device& device() const { return *device_; }
  comm::Group& group() const { return *group_; }
  // For the device's memory. Null on one device.
  comm::Engine* engine() const { return engine_ ? engine_.get() : group_->host_engine(); }
  Memory& arena() const { return *arena_; }
  ParameterStore& parameters() { return parameters_; }

  // For the calls that write no parameter. It may be null.
  Poller* poller() const { return poller_; }
  void set_poller(Poller* poller) { poller_ = poller; }

 private:
  Workspace(std::shared_ptr<const Model> model, std::shared_ptr<comm::Group> group,
            std::unique_ptr<Device> device)
      : model_(std::move(model)),
        group_(std::move(group)),
        device_(std::move(device)),
        arena_(device_->NewMemory()),
        parameters_(model_->bundle(), *device_) {}

  std::shared_ptr<const Model> model_;
  std::shared_ptr<comm::Group> group_;
  std::unique_ptr<Device> device_;
  std::unique_ptr<Memory> arena_;
  ParameterStore parameters_;
  Poller* poller_ = nullptr;
  std::unique_ptr<comm::Engine> engine_;  // Last, so that its transfers end before memory is freed.
};

}  // namespace ingot

#endif  // INGOT_RUNTIME_WORKSPACE_H_
