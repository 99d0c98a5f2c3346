#include "runtime/context.h"

#include <algorithm>
#include <array>
#include <cassert>
#include <set>
#include <utility>

namespace ingot {
namespace {

using Clock = std::chrono::steady_clock;
using enum manifest::Step::Kind;

Status Misfit(std::string_view kind, std::string_view name, ElementType type,
              std::span<const int64_t> shape) {
  return BadInput("the inputs' shapes do not fit the model: {} '{}' would be {}", kind, name,
                  TypeText(type, shape));
}

bool WritesParameters(const manifest::EntryPoint& entry) {
  return std::ranges::any_of(entry.steps, [&](const manifest::Step& step) {
    return (step.kind == kKernel || step.kind == kCopy) && !step.buffers.empty() &&
           entry.buffers[step.buffers.back()].kind == manifest::Buffer::Kind::kParameter;
  });
}

}  // namespace

Result<std::unique_ptr<Context>> Context::Create(std::shared_ptr<const Model> model, int threads) {
  INGOT_ASSIGN_OR_RETURN(const auto workspace, Workspace::Create(std::move(model), threads));
  return Create(workspace, workspace->model().entry_point());
}

Result<std::unique_ptr<Context>> Context::Create(std::shared_ptr<Workspace> workspace,
                                                 std::string_view entry_point) {
  INGOT_ASSIGN_OR_RETURN(const auto* entry,
                         FindEntryPoint(workspace->model().program(), entry_point));
  return Create(std::move(workspace), *entry);
}

Result<std::unique_ptr<Context>> Context::Create(std::shared_ptr<Workspace> workspace,
                                                 const manifest::EntryPoint& entry) {
  std::unique_ptr<Context> context(new Context(std::move(workspace), entry));
  INGOT_RETURN_IF_ERROR(context->placement_.PlaceParameters(context->workspace_->parameters()));
  INGOT_RETURN_IF_ERROR(context->collectives_.Open(entry, context->workspace_->engine()));
  return context;
}

Context::Context(std::shared_ptr<Workspace> workspace, const manifest::EntryPoint& entry)
    : workspace_(std::move(workspace)),
      entry_(entry),
      device_(workspace_->device()),
      binding_(entry_, group().rank()),
      shares_(entry_, group()),
      placement_(entry_, binding_, *workspace_),
      collectives_(group()),
      stretches_(entry_.steps.size()),
      random_(entry_),
      writes_parameters_(WritesParameters(entry_)),
      state_bytes_(entry_.variables),
      output_data_(entry_.outputs.size()),
      outputs_(entry_.outputs.size()) {
  FindStretches();
  for (const manifest::Step& step : entry_.steps) assigned_.reserve(step.symbols.size());
  for (const manifest::State& state : entry_.states) state_shapes_.emplace_back(state.shape.size());
  for (const manifest::Port& port : entry_.outputs) {
    output_buffers_.push_back(port.buffer);
    output_shapes_.emplace_back(port.shape.size());
  }
}

void Context::FindStretches(const std::set<size_t>& left_out) {
  const std::vector<manifest::Step>& steps = entry_.steps;
  std::set<size_t> bounds = {steps.size()};
  for (size_t position = 0; position < steps.size(); ++position) {
    if (steps[position].kind != kKernel || left_out.contains(position)) {
      bounds.insert({position, position + 1});
    }
    if (steps[position].kind == kJump) bounds.insert(steps[position].target);
  }
  for (size_t begin = 0; begin < steps.size(); begin = stretches_[begin].end) {
    const size_t end = *bounds.upper_bound(begin);
    std::set<manifest::BufferId> buffers;
    for (const manifest::Step& step : std::span(steps).subspan(begin, end - begin)) {
      // The destination of a copy has no place until the copy makes one.
      buffers.insert(step.buffers.begin(), step.buffers.end() - (step.kind == kCopy ? 1 : 0));
      if (!step.library_call) continue;
      for (const manifest::Operand& operand : step.library_call->operands) {
        buffers.insert(operand.buffer);
      }
    }
    stretches_[begin] = {end, {buffers.begin(), buffers.end()}, left_out.contains(begin)};
  }
}

Result<std::span<const TensorView>> Context::Run(std::span<const TensorView> inputs,
                                                 std::span<std::chrono::nanoseconds> step_times) {
  assert(step_times.empty() || step_times.size() == entry_.steps.size());
  INGOT_RETURN_IF_ERROR(AgreeOnBinding(Bind(inputs)));
  if (Status status = RunBound(step_times); !status.ok()) {
    group().Abandon(status);
    return status;
  }
  random_.CountCall();
  return std::span<const TensorView>(outputs_);
}

Status Context::Bind(std::span<const TensorView> inputs) {
  for (const TensorView& input : inputs) {
    if (!placement_.Overlaps(input.data) && !shares_.Overlaps(input.data)) continue;
    return BadInput("input '{}' is an output of this context, which a call overwrites; copy it",
                    input.name);
  }
  const auto state_shapes =
      std::span(state_shapes_).first(states_fresh_ ? 0 : state_shapes_.size());
  INGOT_ASSIGN_OR_RETURN(const auto all_inputs, random_.Complete(inputs));
  INGOT_RETURN_IF_ERROR(binding_.Bind(all_inputs, state_shapes));
  // Shapes that are known now are checked before any kernel runs.
  return binding_.has_inner_symbols() ? Status() : ShapeOutputs();
}

Status Context::AgreeOnBinding(const Status& bound) {
  if (group().size() == 1) return bound;
  const uint64_t hash = binding_.HashOfDimensions();
  std::array<uint64_t, 2> sums = {hash, group().is_leader() ? random_.seed_of_call() : 0};
  INGOT_RETURN_IF_ERROR(group().Agree(bound, "the start of a call", sums));
  random_.seed_of_call() = sums[1];
  if (sums[0] == hash * group().size()) return {};
  return group().CheckSame("the inputs' dimensions", binding_.DimensionsByName());
}

Status Context::RunBound(std::span<std::chrono::nanoseconds> step_times) {
  INGOT_ASSIGN_OR_RETURN(const std::span<const Bytes> inputs, shares_.TakeInputs(binding_));
  INGOT_RETURN_IF_ERROR(placement_.BeginCall(inputs));
  if (states_fresh_) INGOT_RETURN_IF_ERROR(ZeroStates());
  replacing_states_ = false;

  if (Status status = RunSteps(step_times); !status.ok()) {
    // An index out of range in an earlier step may be the cause.
    if (status.code() == StatusCode::kBadInput) INGOT_RETURN_IF_ERROR(device_.AwaitChecks());
    return status;
  }
  if (binding_.has_inner_symbols()) INGOT_RETURN_IF_ERROR(ShapeOutputs());
  INGOT_RETURN_IF_ERROR(FetchOutputs());

  for (size_t i = 0; i < state_shapes_.size(); ++i) {
    const manifest::State& state = entry_.states[i];
    LookUp(state.next_shape, state_shapes_[i]);
    const Result<int64_t> bytes = shares_.BytesOf(state.type, state_shapes_[i], state.cuts);
    state_bytes_[state.variable] = bytes.ok() ? *bytes : 0;
  }
  states_fresh_ = false;
  return {};
}

Status Context::ZeroStates() {
  std::ranges::fill(state_bytes_, 0);
  for (size_t i = 0; i < state_shapes_.size(); ++i) {
    const manifest::State& state = entry_.states[i];
    LookUp(state.shape, state_shapes_[i]);
    const Result<int64_t> bytes = shares_.BytesOf(state.type, state_shapes_[i], state.cuts);
    if (!bytes.ok()) return Misfit("state", state.name, state.type, state_shapes_[i]);
    if (*bytes == 0) continue;
    INGOT_ASSIGN_OR_RETURN(const auto room, placement_.MakeRoom(state.variable, 0, *bytes));
    INGOT_RETURN_IF_ERROR(device_.Zero(room));
  }
  return {};
}

Status Context::RunSteps(std::span<std::chrono::nanoseconds> step_times) {
  std::ranges::fill(step_times, std::chrono::nanoseconds(0));
  const bool timed = !step_times.empty() || observer_ != nullptr;
  for (size_t position = 0, next = 0; position < stretches_.size(); position = next) {
    const Stretch& stretch = stretches_[position];
    next = stretch.end;
    if (stretch.is_left_out) continue;
    // Only copies replace states, and no other kind of step follows those.
    if (poller() != nullptr && entry_.steps[position].kind != kCopy) {
      INGOT_RETURN_IF_ERROR(poller()->Poll());
    }
    if (!stretch.buffers.empty()) INGOT_RETURN_IF_ERROR(placement_.Place(stretch.buffers));
    if (entry_.steps[position].kind == kKernel) {
      INGOT_RETURN_IF_ERROR(RunKernels(position, stretch.end, step_times));
      continue;
    }
    const Clock::time_point start = timed ? Clock::now() : Clock::time_point();
    INGOT_RETURN_IF_ERROR(RunHostStep(position, next));
    if (!timed) continue;
    const Observer::Interval time{start, Clock::now()};
    if (!step_times.empty()) step_times[position] += time.end - time.begin;
    if (observer_ != nullptr) observer_->OnStep(position, binding_.values(), time);
  }
  return {};
}

Status Context::RunKernels(size_t begin, size_t end,
                           std::span<std::chrono::nanoseconds> step_times) {
  KernelRun run{entry_.steps,         begin,      end,       binding_.values(),
                placement_.buffers(), step_times, observer_, poller()};
  if (observer_ == nullptr && !collectives_.need_progress()) return device_.RunKernels(run);
  for (; run.begin < end; ++run.begin) {
    run.end = run.begin + 1;
    const Clock::time_point start = observer_ != nullptr ? Clock::now() : Clock::time_point();
    INGOT_RETURN_IF_ERROR(device_.RunKernels(run));
    if (observer_ != nullptr) observer_->OnStep(run.begin, run.values, {start, Clock::now()});
    if (collectives_.need_progress()) collectives_.Progress();
  }
  return {};
}

Status Context::StartCollective(size_t position) {
  const manifest::Step& step = entry_.steps[position];
  const auto buffer = [&](size_t i) -> comm::Collectives::Buffer {
    return {placement_.buffers()[step.buffers[i]], binding_.value(step.dimensions[i])};
  };
  INGOT_RETURN_IF_ERROR(collectives_.Start(position, buffer(0), buffer(1)));
  // Memory that a later step may grow, and so move, cannot be left to a running collective.
  const bool may_move = binding_.has_inner_symbols() ||
                        entry_.buffers[step.buffers[0]].kind == manifest::Buffer::Kind::kVariable;
  return may_move ? collectives_.Await(position) : Status();
}

Status Context::RunHostStep(size_t position, size_t& next) {
  const manifest::Step& step = entry_.steps[position];
  switch (step.kind) {
    case kCopy:
      return Copy(position);
    case kRead:
      return Read(position);
    case kAssign:
      LookUp(step.dimensions, assigned_);
      return binding_.BindInner(position, assigned_);
    case kJump:
      if (binding_.value(step.condition) == 0) next = step.target;
      return {};
    case kCollective:
      return StartCollective(position);
    case kAwait:
      return collectives_.Await(step.target);
    default:
      return binding_.value(step.condition) == 0 ? Status() : BadInput("{}", step.checks.front());
  }
}

Status Context::Copy(size_t position) {
  const manifest::Step& step = entry_.steps[position];
  const Bytes& from = placement_.buffers()[step.buffers[0]];
  if (from.empty()) return {};
  const manifest::Buffer& to = entry_.buffers[step.buffers[1]];
  if (to.kind == manifest::Buffer::Kind::kParameter) return CopyToParameter(step);
  const int64_t offset = binding_.value(to.offset);
  if (offset < state_bytes_[to.source] && !std::exchange(replacing_states_, true)) {
    INGOT_RETURN_IF_ERROR(PrepareToReplaceStates(position));
  }
  INGOT_ASSIGN_OR_RETURN(const auto room, placement_.MakeRoom(to.source, offset, std::ssize(from)));
  // Growing moves a source that lies in the same variable.
  INGOT_RETURN_IF_ERROR(placement_.Place(std::span(step.buffers).first(1)));
  return device_.Copy(from, room.data());
}

// Does all that can still fail, so that a call replaces either every state or none.
Status Context::PrepareToReplaceStates(size_t position) {
  INGOT_RETURN_IF_ERROR(device_.AwaitChecks());
  INGOT_RETURN_IF_ERROR(ShapeOutputs());
  for (const manifest::Step& step : std::span(entry_.steps).subspan(position)) {
    if (step.kind != kCopy) break;
    const manifest::Buffer& to = entry_.buffers[step.buffers[1]];
    if (to.kind != manifest::Buffer::Kind::kVariable) continue;
    const int64_t bytes = std::max<int64_t>(binding_.value(to.bytes), 0);
    INGOT_RETURN_IF_ERROR(
        placement_.MakeRoom(to.source, binding_.value(to.offset), bytes).status());
  }
  return {};
}

Status Context::CopyToParameter(const manifest::Step& step) {
  INGOT_RETURN_IF_ERROR(placement_.Place(std::span(step.buffers).last(1)));
  const Bytes from = placement_.buffers()[step.buffers[0]];
  const Bytes to = placement_.buffers()[step.buffers[1]];
  if (from.size() != to.size()) {
    return BadInput("the bundle copies {} bytes to a parameter of {}", from.size(), to.size());
  }
  return device_.Copy(from, const_cast<std::byte*>(to.data()));
}

Status Context::Read(size_t position) {
  const Bytes scalar = placement_.buffers()[entry_.steps[position].buffers[0]];
  if (scalar.size() < sizeof(int64_t)) {
    return BadInput("the bundle reads an i64 from a buffer of {} bytes", scalar.size());
  }
  INGOT_ASSIGN_OR_RETURN(const int64_t value, device_.ReadInteger(scalar.data()));
  return binding_.BindInner(position, std::span(&value, 1));
}

Status Context::ShapeOutputs() {
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const manifest::Port& port = entry_.outputs[i];
    LookUp(port.shape, output_shapes_[i]);
    if (!TensorBytes(port.type, output_shapes_[i])) {
      return Misfit("output", port.name, port.type, output_shapes_[i]);
    }
  }
  return {};
}

Status Context::FetchOutputs() {
  INGOT_RETURN_IF_ERROR(placement_.Place(output_buffers_));
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const manifest::Port& port = entry_.outputs[i];
    const Result<int64_t> bytes = shares_.BytesOf(port.type, output_shapes_[i], port.cuts);
    const Bytes buffer = placement_.buffers()[port.buffer];
    if (!bytes.ok() || *bytes > std::ssize(buffer)) {
      return Misfit("output", port.name, port.type, output_shapes_[i]);
    }
    output_data_[i] = buffer.first(*bytes);
  }
  INGOT_RETURN_IF_ERROR(device_.EndCall(output_data_));
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const manifest::Port& port = entry_.outputs[i];
    outputs_[i] = {port.name, port.type, output_shapes_[i], output_data_[i]};
  }
  return shares_.AssembleOutputs(outputs_);
}

void Context::LookUp(std::span<const manifest::ExpressionId> ids,
                     std::vector<int64_t>& values) const {
  values.resize(ids.size());
  std::ranges::transform(ids, values.begin(), [&](auto id) { return binding_.value(id); });
}

}  // namespace ingot
