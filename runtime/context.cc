#include "runtime/context.h"

#include <algorithm>
#include <array>
#include <cassert>
#include <iterator>
#include <ranges>
#include <set>
#include <utility>

#include "base/option.h"
#include "runtime/execution/output_buffers.h"
#include "runtime/execution/truncation.h"
#include "runtime/execution/undo.h"

namespace ingot {
namespace {

using Clock = std::chrono::steady_clock;
using manifest::CopyStep;
using manifest::KernelStep;

bool WritesParameters(const manifest::EntryPoint& entry) {
  return std::ranges::any_of(entry.steps, [&](const manifest::Step& step) {
    return std::ranges::any_of(ResultsOf(step), [&](manifest::BufferId id) {
      return entry.buffers[id].kind == manifest::Buffer::Kind::kParameter;
    });
  });
}

// The buffers that must be in place before the step runs.
std::vector<manifest::BufferId> BuffersToPlace(const manifest::Step& step) {
  // The destination of a copy has no place until the copy makes one.
  if (const auto* copy = step.As<CopyStep>()) return {copy->from};
  std::vector<manifest::BufferId> buffers = BuffersOf(step);
  if (const auto* kernel = step.As<KernelStep>(); kernel && kernel->cuda.library_call) {
    for (const manifest::Operand& operand : kernel->cuda.library_call->operands) {
      if (!operand.in_scratch) buffers.push_back(operand.buffer);
    }
  }
  return buffers;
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
      shards_(entry_, group()),
      placement_(entry_, binding_, *workspace_),
      collectives_(group()),
      segments_(entry_.steps.size()),
      random_(entry_),
      writes_parameters_(WritesParameters(entry_)),
      state_bytes_(entry_.variables),
      outputs_(entry_, binding_, placement_, shards_, *workspace_),
      on_device_(entry_.inputs.size()) {
  FindSegments();
  updates_.reserve(entry_.states.size());
  for (const manifest::Step& step : entry_.steps) assigned_.reserve(SymbolsBoundBy(step).size());
  for (const manifest::State& state : entry_.states) state_shapes_.emplace_back(state.shape.size());
}

void Context::FindSegments(const std::set<size_t>& left_out) {
  const std::vector<manifest::Step>& steps = entry_.steps;
  std::set<size_t> bounds = {steps.size()};
  for (size_t position = 0; position < steps.size(); ++position) {
    if (!steps[position].Is<KernelStep>() || left_out.contains(position)) {
      bounds.insert({position, position + 1});
    }
    if (const auto* jump = steps[position].As<manifest::JumpStep>()) bounds.insert(jump->target);
  }
  for (size_t begin = 0; begin < steps.size(); begin = segments_[begin].end) {
    const size_t end = *bounds.upper_bound(begin);
    std::set<manifest::BufferId> buffers;
    for (const manifest::Step& step : std::span(steps).subspan(begin, end - begin)) {
      std::ranges::copy(BuffersToPlace(step), std::inserter(buffers, buffers.end()));
    }
    segments_[begin] = {end, {buffers.begin(), buffers.end()}, left_out.contains(begin)};
  }
}

LibraryUse Context::UseOfLibrary(size_t position) const {
  const auto* kernel = entry_.steps[position].As<KernelStep>();
  return kernel != nullptr ? device_.UseOfLibrary(*kernel) : LibraryUse();
}

Result<std::span<const TensorView>> Context::Run(std::span<const TensorView> inputs,
                                                 std::span<std::chrono::nanoseconds> step_times,
                                                 const RunOptions& options) {
  assert(step_times.empty() || step_times.size() == entry_.steps.size());
  serving_ = this;
  Status status = RunOwn(inputs, step_times, options);
  if (!status.ok() && &entry_ == &model().entry_point() && step_times.empty() &&
      observer_ == nullptr) {
    status = RunAlternatives(status, inputs, options);
  }
  INGOT_RETURN_IF_ERROR(status);
  random_.CountCall();
  return serving_->outputs_.views();
}

// The general entry point assumes the least, so its refusal is the one that tells the real cause.
Status Context::RunAlternatives(Status refusal, std::span<const TensorView> inputs,
                                const RunOptions& options) {
  if (refusal.code() != StatusCode::kBadInput || is_refusal_final_) return refusal;
  size_t number = 0;
  for (const manifest::EntryPoint& entry : model().program().entry_points) {
    if (!entry.name.starts_with(manifest::kAlternativePrefix)) continue;
    if (number == alternatives_.size()) {
      INGOT_ASSIGN_OR_RETURN(std::unique_ptr<Context> made, Create(workspace_, entry));
      alternatives_.push_back(std::move(made));
    }
    serving_ = alternatives_[number++].get();
    serving_->random_.Follow(random_);
    const Status status = serving_->RunOwn(inputs, {}, options);
    if (status.code() != StatusCode::kBadInput) return status;
    if (entry.name == manifest::kGeneralEntryPoint) refusal = status;
  }
  return refusal;
}

Status Context::RunOwn(std::span<const TensorView> inputs,
                       std::span<std::chrono::nanoseconds> step_times, const RunOptions& options) {
  replacing_states_ = is_refusal_final_ = false;
  updates_.clear();
  options_ = options;
  INGOT_RETURN_IF_ERROR(AgreeOnBinding(Bind(inputs)));
  if (Status status = RunBound(step_times); !status.ok()) {
    UndoUpdates();
    if (group().size() == 1) device_.Abort();
    group().Abandon(status);
    return status;
  }
  return {};
}

Status Context::CheckPlaces(std::span<const TensorView> inputs) {
  for (const auto& [kind, tensors] :
       {std::pair("input", inputs), std::pair("the buffer for output", options_.buffers)}) {
    for (const TensorView& tensor : tensors) {
      if (tensor.gpu && tensor.gpu != device_.gpu()) {
        return BadInput(
            "{} '{}' is on GPU {}, and the model runs on {}{}; move it, or choose the device with "
            "{}",
            kind, tensor.name, *tensor.gpu, device_.gpu() ? "" : "the ",
            model().loaded().device_name(), Option("device"));
      }
      const auto holds = [&](const auto& other) { return other->placement_.Overlaps(tensor.data); };
      if (holds(this) || std::ranges::any_of(alternatives_, holds) ||
          shards_.Overlaps(tensor.data)) {
        return BadInput("{} '{}' is an output of this context, which a call overwrites; copy it",
                        kind, tensor.name);
      }
    }
  }
  INGOT_RETURN_IF_ERROR(device_.CheckStream(options_.stream));
  return CheckOutputBuffers(options_.buffers, entry_.outputs, inputs);
}

Status Context::Bind(std::span<const TensorView> inputs) {
  INGOT_RETURN_IF_ERROR(CheckPlaces(inputs));
  const auto state_shapes =
      std::span(state_shapes_).first(states_fresh_ ? 0 : state_shapes_.size());
  INGOT_ASSIGN_OR_RETURN(const auto all_inputs, random_.Complete(inputs));
  INGOT_RETURN_IF_ERROR(binding_.Bind(all_inputs, state_shapes));
  // Shapes that are known now are checked before any kernel runs.
  const Status outputs = outputs_.Shape(options_, /*skips_inner=*/true);
  is_refusal_final_ = !outputs.ok() && !binding_.has_inner_symbols();
  return outputs;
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

std::optional<uint64_t> Context::HashOfSizes() const {
  if (group().size() == 1 || binding_.has_inner_symbols()) return std::nullopt;
  return binding_.HashOfDimensions() + (&entry_ - model().program().entry_points.data());
}

Status Context::BeginCall() {
  INGOT_ASSIGN_OR_RETURN(const std::span<const Bytes> inputs, shards_.TakeInputs(binding_));
  for (size_t i = 0; i < on_device_.size(); ++i) on_device_[i] = binding_.input(i).gpu.has_value();
  const auto is_on_device = [](const TensorView& buffer) { return buffer.gpu.has_value(); };
  INGOT_RETURN_IF_ERROR(placement_.BeginCall(
      inputs, {.on_device = on_device_,
               .shares_memory = std::ranges::count(on_device_, 1) > 0 ||
                                std::ranges::any_of(options_.buffers, is_on_device),
               .stream = options_.stream,
               // A call that fails must put the states back.
               .may_return_early = entry_.states.empty(),
               .sizes = HashOfSizes()}));
  outputs_.Redirect(options_);
  return {};
}

Status Context::RunBound(std::span<std::chrono::nanoseconds> step_times) {
  INGOT_RETURN_IF_ERROR(BeginCall());
  if (states_fresh_) INGOT_RETURN_IF_ERROR(ZeroStates());

  if (Status status = RunSteps(step_times); !status.ok()) {
    // An index out of range in an earlier step may be the cause.
    if (status.code() == StatusCode::kBadInput) INGOT_RETURN_IF_ERROR(device_.AwaitChecks());
    return status;
  }
  // States that only grow need no copy, but they too must change on every rank or on none.
  if (group().size() > 1 && !entry_.states.empty() && !replacing_states_) {
    INGOT_RETURN_IF_ERROR(PrepareToReplaceStates(entry_.steps.size()));
  }
  if (binding_.has_inner_symbols()) INGOT_RETURN_IF_ERROR(outputs_.Shape(options_));
  INGOT_RETURN_IF_ERROR(outputs_.Fetch(options_, std::ranges::count(on_device_, 1) > 0));

  for (size_t i = 0; i < state_shapes_.size(); ++i) {
    const manifest::State& state = entry_.states[i];
    binding_.LookUp(state.next_shape, state_shapes_[i]);
    const Result<int64_t> bytes = shards_.BytesOf(state.type, state_shapes_[i], state.splits);
    state_bytes_[state.variable] = bytes.ok() ? *bytes : 0;
  }
  states_fresh_ = false;
  return {};
}

Status Context::CopyStates(const Context& source) {
  if (source.states_fresh_) {
    ResetState();
    return {};
  }
  Status room;
  for (uint32_t variable = 0; variable < entry_.variables && room.ok(); ++variable) {
    room = placement_.MakeRoom(variable, 0, source.state_bytes_[variable]).status();
  }
  INGOT_RETURN_IF_ERROR(group().Agree(room, "the copy of the states"));
  for (uint32_t variable = 0; variable < entry_.variables; ++variable) {
    const Bytes from = source.placement_.variable(variable).first(source.state_bytes_[variable]);
    INGOT_RETURN_IF_ERROR(
        device_.Copy(from, const_cast<std::byte*>(placement_.variable(variable).data())));
  }
  state_shapes_ = source.state_shapes_;
  state_bytes_ = source.state_bytes_;
  states_fresh_ = false;
  return device_.AwaitCalls();
}

Status Context::TruncateStates(int64_t length) {
  INGOT_ASSIGN_OR_RETURN(const std::vector<size_t> growing, FindTruncatableStates(entry_));
  const auto length_of = [&](size_t i) { return states_fresh_ ? 0 : state_shapes_[i].front(); };
  const int64_t present = length_of(growing.front());
  for (const size_t i : growing) {
    if (length_of(i) == present) continue;
    return BadInput("states '{}' and '{}' have {} and {} positions, so no one length suits both",
                    entry_.states[growing.front()].name, entry_.states[i].name, present,
                    length_of(i));
  }
  if (length < 0 || length > present) {
    return BadInput("the states have {} positions, and cannot be truncated to {}", present, length);
  }
  if (length == present) return {};
  for (const size_t i : growing) {
    int64_t& bytes = state_bytes_[entry_.states[i].variable];
    bytes = bytes / present * length;
    state_shapes_[i].front() = length;
  }
  return {};
}

Status Context::TakeStates(Context& failed) {
  if (failed.replacing_states_) return Failed("a call has failed while it replaced the states");
  placement_.SwapVariables(failed.placement_);
  state_shapes_.swap(failed.state_shapes_);
  state_bytes_.swap(failed.state_bytes_);
  states_fresh_ = std::exchange(failed.states_fresh_, true);
  return {};
}

Status Context::ZeroStates() {
  std::ranges::fill(state_bytes_, 0);
  for (size_t i = 0; i < state_shapes_.size(); ++i) {
    const manifest::State& state = entry_.states[i];
    binding_.LookUp(state.shape, state_shapes_[i]);
    const Result<int64_t> bytes = shards_.BytesOf(state.type, state_shapes_[i], state.splits);
    if (!bytes.ok()) return ImpossibleShape("state", state.name, state.type, state_shapes_[i]);
    if (*bytes == 0) continue;
    INGOT_ASSIGN_OR_RETURN(const auto room, placement_.MakeRoom(state.variable, 0, *bytes));
    INGOT_RETURN_IF_ERROR(device_.ZeroLazily(room));
  }
  return {};
}

Status Context::RunSteps(std::span<std::chrono::nanoseconds> step_times) {
  std::ranges::fill(step_times, std::chrono::nanoseconds(0));
  for (Cursor at{.step_times = step_times}; at.position < segments_.size(); at.position = at.next) {
    const Segment& segment = segments_[at.position];
    const manifest::Step& step = entry_.steps[at.position];
    at.next = segment.end;
    if (segment.is_left_out) continue;
    // Only copies replace states, and nothing that can fail follows those.
    if (poller() != nullptr && !replacing_states_) INGOT_RETURN_IF_ERROR(poller()->Poll());
    if (!segment.buffers.empty()) INGOT_RETURN_IF_ERROR(placement_.Place(segment.buffers));
    // Kernels are timed one by one, as the segment runs.
    const bool timed = !step.Is<KernelStep>() && (!step_times.empty() || observer_ != nullptr);
    const Clock::time_point start = timed ? Clock::now() : Clock::time_point();
    INGOT_RETURN_IF_ERROR(
        std::visit([&](const auto& action) { return Execute(action, at); }, step.action));
    if (!timed) continue;
    const Observer::Interval time{start, Clock::now()};
    if (!step_times.empty()) step_times[at.position] += time.end - time.begin;
    if (observer_ != nullptr) observer_->OnStep(at.position, binding_.values(), time);
  }
  return {};
}

// Runs the whole segment that starts with the step.
Status Context::Execute(const KernelStep& step, Cursor& at) {
  KernelRun run{entry_.steps,         at.position,   at.next,   binding_.values(),
                placement_.buffers(), at.step_times, observer_, poller()};
  if (observer_ == nullptr && !collectives_.need_progress()) return RunKernels(run);
  for (; run.begin < at.next; ++run.begin) {
    run.end = run.begin + 1;
    const Clock::time_point start = observer_ != nullptr ? Clock::now() : Clock::time_point();
    INGOT_RETURN_IF_ERROR(RunKernels(run));
    if (observer_ != nullptr) observer_->OnStep(run.begin, run.values, {start, Clock::now()});
    if (collectives_.need_progress()) collectives_.Progress();
  }
  return {};
}

Status Context::RunKernels(KernelRun run) {
  if (entry_.states.empty()) return device_.RunKernels(run);
  size_t started = run.begin;
  run.started = &started;
  const Status status = device_.RunKernels(run);
  for (size_t position = run.begin; position < (status.ok() ? run.end : started); ++position) {
    if (run.step(position).journal) updates_.push_back(&run.step(position));
  }
  return status;
}

// A device that cannot even copy has lost the states, which then count as half replaced.
void Context::UndoUpdates() {
  for (const KernelStep* step : std::views::reverse(updates_)) {
    const std::array buffers = {step->results().front(), step->journal->places,
                                step->journal->rows};
    if (!placement_.Place(buffers).ok() ||
        !Undo(*step, binding_.values(), placement_.buffers(), device_).ok()) {
      replacing_states_ = true;
    }
  }
}

Status Context::Execute(const manifest::ReadStep& step, Cursor& at) {
  const Bytes scalar = placement_.buffers()[step.buffer];
  if (scalar.size() < sizeof(int64_t)) {
    return BadInput("the bundle reads an i64 from a buffer of {} bytes", scalar.size());
  }
  INGOT_ASSIGN_OR_RETURN(const int64_t value, device_.ReadInteger(scalar.data()));
  return binding_.BindInner(at.position, std::span(&value, 1));
}

Status Context::Execute(const manifest::AssignStep& step, Cursor& at) {
  binding_.LookUp(step.values, assigned_);
  return binding_.BindInner(at.position, assigned_);
}

Status Context::Execute(const manifest::JumpStep& step, Cursor& at) {
  if (binding_.value(step.condition) == 0) at.next = step.target;
  return {};
}

Status Context::Execute(const manifest::CheckStep& step, Cursor& at) {
  if (binding_.value(step.condition) == 0) return {};
  const std::string sizes = binding_.SymbolsText();
  return BadInput("{}{}{}", step.message, sizes.empty() ? "" : "; the call is", sizes);
}

Status Context::Execute(const manifest::CollectiveStep& step, Cursor& at) {
  const std::span<const Bytes> buffers = placement_.buffers();
  INGOT_RETURN_IF_ERROR(
      collectives_.Start(at.position, {buffers[step.source], binding_.value(step.source_rows)},
                         {buffers[step.result], binding_.value(step.result_rows)}));
  // Memory that a later step may grow, and so move, cannot be left to a running collective.
  const bool may_move = binding_.has_inner_symbols() ||
                        entry_.buffers[step.source].kind == manifest::Buffer::Kind::kVariable;
  return may_move ? collectives_.Await(at.position) : Status();
}

Status Context::Execute(const manifest::AwaitStep& step, Cursor& at) {
  return collectives_.Await(step.start);
}

Status Context::Execute(const CopyStep& step, Cursor& at) {
  const Bytes& from = placement_.buffers()[step.from];
  if (from.empty()) return {};
  const manifest::Buffer& to = entry_.buffers[step.to];
  if (to.kind == manifest::Buffer::Kind::kParameter) return CopyToParameter(step);
  const int64_t offset = binding_.value(to.offset);
  if (offset < state_bytes_[to.source] && !replacing_states_) {
    INGOT_RETURN_IF_ERROR(PrepareToReplaceStates(at.position));
  }
  INGOT_ASSIGN_OR_RETURN(const auto room, placement_.MakeRoom(to.source, offset, std::ssize(from)));
  // Growing moves a source that lies in the same variable.
  INGOT_RETURN_IF_ERROR(placement_.Place(std::span(&step.from, 1)));
  return device_.Copy(from, room.data());
}

// Does all that can still fail, and waits until the other ranks have too, so that a call replaces
// either every state or none.
Status Context::PrepareToReplaceStates(size_t position) {
  INGOT_RETURN_IF_ERROR(device_.AwaitChecks());
  INGOT_RETURN_IF_ERROR(outputs_.Shape(options_));
  for (const manifest::Step& step : std::span(entry_.steps).subspan(position)) {
    const auto* copy = step.As<CopyStep>();
    if (copy == nullptr) break;
    const manifest::Buffer& to = entry_.buffers[copy->to];
    if (to.kind != manifest::Buffer::Kind::kVariable) continue;
    const int64_t bytes = std::max<int64_t>(binding_.value(to.bytes), 0);
    INGOT_RETURN_IF_ERROR(
        placement_.MakeRoom(to.source, binding_.value(to.offset), bytes).status());
  }
  INGOT_RETURN_IF_ERROR(outputs_.Reserve());
  INGOT_RETURN_IF_ERROR(group().Agree({}, "the update of the states"));
  replacing_states_ = true;
  return {};
}

Status Context::CopyToParameter(const CopyStep& step) {
  INGOT_RETURN_IF_ERROR(placement_.Place(std::span(&step.to, 1)));
  const Bytes from = placement_.buffers()[step.from];
  const Bytes to = placement_.buffers()[step.to];
  if (from.size() != to.size()) {
    return BadInput("the bundle copies {} bytes to a parameter of {}", from.size(), to.size());
  }
  return device_.Copy(from, const_cast<std::byte*>(to.data()));
}

}  // namespace ingot
