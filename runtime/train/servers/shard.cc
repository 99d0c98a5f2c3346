#include "runtime/train/servers/shard.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <type_traits>
#include <utility>

#include "base/shapes/element_values.h"
#include "formats/manifest/training_abi.h"

namespace ingot::train::servers {
namespace {

using manifest::Parameter;

// The steps of `apply` that only update what other servers hold. Those that work towards the
// gradient's norm stay, and find zeros in the place of the others' gradients.
std::set<size_t> ForeignSteps(const manifest::EntryPoint& apply,
                              std::span<const Parameter> parameters,
                              const std::vector<bool>& held) {
  std::set<size_t> foreign;
  for (size_t position = 0; position < apply.steps.size(); ++position) {
    const manifest::Step& step = apply.steps[position];
    bool uses_own = false;
    bool updates_other = false;
    for (const manifest::BufferId id : BuffersOf(step)) {
      const manifest::Buffer& buffer = apply.buffers[id];
      if (buffer.kind != manifest::Buffer::Kind::kParameter) continue;
      const Parameter& parameter = parameters[buffer.source];
      // The kernel of a single number may also work out factors that all updates share.
      const bool is_single =
          std::ranges::all_of(parameter.shape, [](int64_t size) { return size == 1; });
      uses_own |= held[buffer.source];
      updates_other |= step.Is<manifest::CopyStep>() ||
                       (parameter.role != Parameter::Role::kGradient && !is_single);
    }
    if (updates_other && !uses_own) foreign.insert(position);
  }
  return foreign;
}

template <typename Element, typename Byte>
auto ElementsOf(std::span<Byte> bytes) {
  using Qualified = std::conditional_t<std::is_const_v<Byte>, const Element, Element>;
  return std::span(reinterpret_cast<Qualified*>(bytes.data()), bytes.size() / sizeof(Element));
}

void Add(ElementType type, Bytes term, std::span<std::byte> sum) {
  VisitElementType(type, [&]<typename Element>(Element) {
    // The compiler refuses to train weights of the half types.
    if constexpr (sizeof(Element) >= sizeof(float)) {
      const auto sums = ElementsOf<Element>(sum);
      std::ranges::transform(sums, ElementsOf<Element>(term), sums.begin(), std::plus());
    }
  });
}

double SumOfSquares(ElementType type, Bytes values) {
  return VisitElementType(type, [&]<typename Element>(Element) {
    double sum = 0;
    for (const Element each : ElementsOf<Element>(values)) {
      sum += static_cast<double>(each) * static_cast<double>(each);
    }
    return sum;
  });
}

}  // namespace

Result<Shard> Shard::Create(std::shared_ptr<Workspace> workspace, Partition partition) {
  Shard shard;
  workspace->parameters().HoldOnly(partition.held);
  INGOT_ASSIGN_OR_RETURN(shard.apply_, Context::Create(workspace, training::kApply));
  shard.workspace_ = std::move(workspace);
  shard.apply_->LeaveOut(ForeignSteps(shard.apply_->entry_point(),
                                      shard.manifest().training->parameters, partition.held));
  shard.partition_ = std::move(partition);
  return shard;
}

bool Shard::IsForWorkers(const Message& message) const {
  return message.As<FetchWeights>() != nullptr ||
         (message.As<Push>() != nullptr && partition_.gradients.Check(message.bucket.bytes).ok());
}

Result<Message> Shard::Answer(const Message& request) {
  ParameterStore& store = workspace_->parameters();
  Message answer = {Reply()};
  if (request.As<FetchWeights>() != nullptr) {
    INGOT_ASSIGN_OR_RETURN(answer.bucket, CurrentWeights());
  } else if (request.As<FetchState>() != nullptr) {
    INGOT_ASSIGN_OR_RETURN(answer.bucket, partition_.state.Read(store));
  } else if (request.As<Restore>() != nullptr) {
    weights_.reset();
    INGOT_RETURN_IF_ERROR(partition_.state.Write(request.bucket.bytes, store));
  } else if (const auto* push = request.As<Push>()) {
    INGOT_RETURN_IF_ERROR(partition_.gradients.Check(request.bucket.bytes));
    pushed_[push->serial] = {push->step, request.bucket};
  } else if (const auto* measure = request.As<Measure>()) {
    INGOT_ASSIGN_OR_RETURN(const SharedBytes sum, Sum(measure->serials));
    answer.head = Reply{NormOfMean(sum.bytes)};
  } else if (const auto* order = request.As<Apply>()) {
    INGOT_RETURN_IF_ERROR(Update(*order));
  } else {
    return Failed("a message came out of turn");
  }
  return answer;
}

Status Shard::MoveStatistics(std::span<const Drift> drifts) {
  weights_.reset();
  INGOT_ASSIGN_OR_RETURN(Statistics statistics, ReadStatistics(*workspace_));
  for (const Drift& drift : drifts) INGOT_RETURN_IF_ERROR(drift.Move(statistics));
  return WriteStatistics(statistics, *workspace_);
}

Result<SharedBytes> Shard::CurrentWeights() {
  if (!weights_) {
    INGOT_ASSIGN_OR_RETURN(weights_, partition_.weights.Read(workspace_->parameters()));
  }
  return *weights_;
}

Result<SharedBytes> Shard::Sum(std::span<const int64_t> serials) const {
  const auto is_here = [&](int64_t serial) { return pushed_.contains(serial); };
  if (serials.empty() || !std::ranges::all_of(serials, is_here)) {
    return Failed("a step is due whose gradients have not come");
  }
  const SharedBytes& first = pushed_.at(serials.front()).gradients;
  if (serials.size() == 1) return first;
  return SharedBytes::Make(first.bytes.size(), [&](std::span<std::byte> sum) {
    std::ranges::copy(first.bytes, sum.begin());
    for (const int64_t serial : serials.subspan(1)) {
      for (const Bucket::Slot& slot : partition_.gradients.slots()) {
        Add(manifest().training->parameters[slot.position].type,
            slot.In(pushed_.at(serial).gradients.bytes), slot.In(sum));
      }
    }
  });
}

double Shard::NormOfMean(Bytes sum) const {
  double squares = 0;
  double count = 0;
  for (const Bucket::Slot& slot : partition_.gradients.slots()) {
    const Parameter& parameter = manifest().training->parameters[slot.position];
    const double own = SumOfSquares(parameter.type, slot.In(sum));
    if (parameter.name == training::kSumOfCounts) {
      count = std::sqrt(own);
    } else {
      squares += own;
    }
  }
  return std::sqrt(squares) / (count > 0 ? count : 1);
}

Status Shard::Update(const Apply& order) {
  INGOT_ASSIGN_OR_RETURN(const SharedBytes sum, Sum(order.serials));
  INGOT_RETURN_IF_ERROR(partition_.gradients.Write(sum.bytes, workspace_->parameters()));
  // With them go those of work items that were requeued.
  std::erase_if(pushed_, [&](const auto& entry) { return entry.second.step <= order.step; });
  weights_.reset();

  AddedInputs added;
  added.step = order.step;
  added.hyperparameters = order.hyperparameters;
  // `apply` sees only this server's part of the norm, so it is given that part of the bound.
  if (double& bound = added.hyperparameters.clip_norm; std::isfinite(bound)) {
    bound *= (NormOfMean(sum.bytes) + training::kLeastNorm) / (order.norm + training::kLeastNorm);
  }
  std::vector<TensorView> inputs;
  added.AppendTo(inputs, apply_->entry_point(), manifest());
  return apply_->Run(inputs).status();
}

}  // namespace ingot::train::servers
