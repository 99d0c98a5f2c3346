#include "runtime/workspace.h"

namespace ingot {

Result<std::shared_ptr<Workspace>> Workspace::Create(std::shared_ptr<const Model> model,
                                                     int threads,
                                                     std::shared_ptr<comm::Group> group) {
  const Bundle& bundle = model->bundle();
  if (bundle.mesh().ranks() != group->size() || bundle.rank() != group->rank()) {
    return BadInput("'{}' is compiled for {} devices, and runs only as a job of that many ranks",
                    bundle.path(), bundle.mesh().ranks());
  }
  // The programs for two targets need not have their collectives in one order.
  INGOT_RETURN_IF_ERROR(
      group->CheckSame("the code that they run", {{"target", model->program().target}}));
  INGOT_ASSIGN_OR_RETURN(std::unique_ptr<Device> device, model->loaded().OpenDevice(threads));
  std::shared_ptr<Workspace> workspace(
      new Workspace(std::move(model), std::move(group), std::move(device)));
  if (comm::Membership* membership = workspace->group().membership()) {
    INGOT_ASSIGN_OR_RETURN(workspace->engine_, workspace->device().OpenEngine(*membership));
  }
  return workspace;
}

}  // namespace ingot
