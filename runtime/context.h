// One caller's means of running one entry point of a model, on any device.

#ifndef INGOT_RUNTIME_CONTEXT_H_
#define INGOT_RUNTIME_CONTEXT_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <set>
#include <span>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "formats/tensors/tensor.h"
#include "runtime/comm/collectives.h"
#include "runtime/device.h"
#include "runtime/execution/binding.h"
#include "runtime/execution/call_outputs.h"
#include "runtime/execution/placement.h"
#include "runtime/execution/port_shards.h"
#include "runtime/execution/random_inputs.h"
#include "runtime/execution/run_options.h"
#include "runtime/model.h"
#include "runtime/observer.h"
#include "runtime/poller.h"
#include "runtime/workspace.h"

namespace ingot {

// One thread may use a context at a time.
class Context {
 public:
  // For `predict`, in a workspace of its own with that many threads.
  static Result<std::unique_ptr<Context>> Create(std::shared_ptr<const Model> model,
                                                 int threads = 0);
  static Result<std::unique_ptr<Context>> Create(std::shared_ptr<Workspace> workspace,
                                                 std::string_view entry_point);

  const Model& model() const { return workspace_->model(); }
  const manifest::EntryPoint& entry_point() const { return entry_; }
  comm::Group& group() const { return workspace_->group(); }
  int threads() const { return device_.threads(); }
  LibraryUse UseOfLibrary(size_t position) const;

  // Checks the inputs, runs the model and returns its outputs, which hold until the next call in
  // the workspace. An output that is just an input may stay in that input's memory. `step_times`,
  // unless empty, has a place for each step's duration, summed over the times that it ran.
  //
  // On a CPU, a call allocates only if it needs more memory than every call before it. After an
  // error the context is as good as before, and its states are as they were. Any parameters may be
  // partly updated.
  //
  // Inputs that the entry point refuses go to its alternatives, unless steps are timed or observed.
  //
  // In a job, all ranks call it, each with whole inputs, of which it reads only its shards. Outputs
  // that are split have data on the leader alone. Inputs that any rank refuses are an error on all;
  // any later error is the end of the group. No rank replaces a state until all are ready to.
  Result<std::span<const TensorView>> Run(std::span<const TensorView> inputs,
                                          std::span<std::chrono::nanoseconds> step_times = {},
                                          const RunOptions& options = {});

  // The context that has served the last run: this one, or that of an alternative.
  Context& serving() { return *serving_; }

  // If an input is on the GPU, an output that has no buffer stays there. These own such outputs of
  // the last run, and those that the options keep. They are null for the others.
  std::span<std::shared_ptr<DeviceTensor>> device_outputs() { return serving_->outputs_.owners(); }

  // Has later calls pass over the steps at these positions, on which no result of interest depends.
  void LeaveOut(const std::set<size_t>& positions) { FindSegments(positions); }

  // Makes calls report to `observer`, until it is set to null.
  void set_observer(Observer* observer) { observer_ = observer; }

  // Makes the next call start from fresh states, as the first did.
  void ResetState() { states_fresh_ = true; }

  // Makes the states equal to those of another context of the entry point. In a job, all ranks call
  // these two. An error leaves the states as they were, unless the device fails.
  Status CopyStates(const Context& source);
  // Keeps the first `length` positions of each state. All must be such that calls only append.
  Status TruncateStates(int64_t length);

  // Takes over the states of a context for the same entry point and workspace, whose last call has
  // failed. That is an error if the call had begun to replace them.
  Status TakeStates(Context& failed);

  // What the model's random operators draw from. In a job, the leader's seed counts.
  RandomInputs& random() { return random_; }

  // What the last call needed.
  int64_t arena_bytes() const { return serving_->placement_.arena_bytes(); }

 private:
  // What runs with no decision in between: kernel steps, or one step of another kind.
  struct Segment {
    size_t end = 0;
    std::vector<manifest::BufferId> buffers;  // Those that it needs in place.
    bool is_left_out = false;
  };

  // Where a call is in the list of steps.
  struct Cursor {
    size_t position = 0;
    size_t next = 0;  // The end of the segment, unless a jump changes it.
    std::span<std::chrono::nanoseconds> step_times;
  };

  Context(std::shared_ptr<Workspace> workspace, const manifest::EntryPoint& entry);
  static Result<std::unique_ptr<Context>> Create(std::shared_ptr<Workspace> workspace,
                                                 const manifest::EntryPoint& entry);
  void FindSegments(const std::set<size_t>& left_out = {});

  Status RunOwn(std::span<const TensorView> inputs, std::span<std::chrono::nanoseconds> step_times,
                const RunOptions& options);
  Status RunAlternatives(Status refusal, std::span<const TensorView> inputs,
                         const RunOptions& options);
  Status Bind(std::span<const TensorView> inputs);
  Status CheckPlaces(std::span<const TensorView> inputs);
  std::optional<uint64_t> HashOfSizes() const;
  Status BeginCall();
  Status AgreeOnBinding(const Status& bound);
  Status RunBound(std::span<std::chrono::nanoseconds> step_times);
  Status ZeroStates();
  Status RunSteps(std::span<std::chrono::nanoseconds> step_times);
  Status Execute(const manifest::KernelStep& step, Cursor& at);
  Status RunKernels(KernelRun run);
  Status Execute(const manifest::ReadStep& step, Cursor& at);
  Status Execute(const manifest::AssignStep& step, Cursor& at);
  Status Execute(const manifest::JumpStep& step, Cursor& at);
  Status Execute(const manifest::CheckStep& step, Cursor& at);
  Status Execute(const manifest::CollectiveStep& step, Cursor& at);
  Status Execute(const manifest::AwaitStep& step, Cursor& at);
  Status Execute(const manifest::CopyStep& step, Cursor& at);
  Status PrepareToReplaceStates(size_t position);
  void UndoUpdates();
  Status CopyToParameter(const manifest::CopyStep& step);
  Poller* poller() const { return writes_parameters_ ? nullptr : workspace_->poller(); }

  std::shared_ptr<Workspace> workspace_;
  const manifest::EntryPoint& entry_;
  Device& device_;
  Binding binding_;
  PortShards shards_;
  Placement placement_;
  comm::Collectives collectives_;
  std::vector<Segment> segments_;  // By the position of the first step.
  std::vector<int64_t> assigned_;
  Observer* observer_ = nullptr;
  RandomInputs random_;
  bool writes_parameters_;
  std::vector<std::unique_ptr<Context>> alternatives_;  // Each is made when it is first needed.
  Context* serving_ = this;

  bool states_fresh_ = true;
  bool replacing_states_ = false;  // Whether the latest call has begun to.
  // Whether the inputs suited this entry point, so that another would mend nothing.
  bool is_refusal_final_ = false;
  // The steps of the latest call that have updated a state in place, in order.
  std::vector<const manifest::KernelStep*> updates_;
  std::vector<std::vector<int64_t>> state_shapes_;
  // By variable: how much of it is a state from an earlier call.
  std::vector<int64_t> state_bytes_;

  CallOutputs outputs_;
  RunOptions options_;              // Of the present call, as the next is.
  std::vector<uint8_t> on_device_;  // For each input.
};

}  // namespace ingot

#endif  // INGOT_RUNTIME_CONTEXT_H_
