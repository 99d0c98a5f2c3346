#include "runtime/cuda/nccl/nccl_engine.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>
#include <vector>

#include "base/option.h"
#include "runtime/comm/outcomes.h"
#include "runtime/comm/waiting.h"
#include "runtime/cuda/nccl/nccl_api.h"

namespace ingot::cuda {
namespace {

// What a channel is to the engine.
struct Line {
  ncclComm_t communicator = nullptr;
  Gpu::Owned<CUevent> ready;  // The kernels before the transfer are done.
  Gpu::Owned<CUevent> done;
  std::string_view what;
  int unfinished = 0;  // Transfers, as far as the host knows.
};

class NcclEngine final : public comm::Engine {
 public:
  NcclEngine(const Nccl& nccl, WorkQueue& queue, std::unique_ptr<Stream> transfers,
             comm::Membership& membership)
      : nccl_(nccl),
        queue_(queue),
        kernels_(queue.stream()),
        transfers_(std::move(transfers)),
        membership_(membership) {
    kernels_.BeforeEachWait([this] { return AwaitTransfers(); });
  }

  // Unlike destroying a communicator, aborting it waits for no other rank.
  ~NcclEngine() override {
    kernels_.BeforeEachWait(nullptr);
    const Result<Gpu::Scope> scope = gpu().Enter();
    AbortCommunicators();
  }

  Result<std::unique_ptr<comm::Channel>> Open(std::span<const int64_t> members) override;

  WorkQueue& queue() const { return queue_; }

  Status Start(Line& line, const comm::Transfer& transfer) {
    INGOT_RETURN_IF_ERROR(failure_);
    INGOT_RETURN_IF_ERROR(kernels_.Record(line.ready.get()));
    INGOT_RETURN_IF_ERROR(transfers_->Follow(line.ready.get()));
    const Status enqueued = nccl_.Enqueue(transfer, line.communicator, transfers_->handle());
    if (!enqueued.ok()) return GiveUpOn(comm::Explain(membership_, transfer.what, enqueued));
    INGOT_RETURN_IF_ERROR(AwaitCommunicators(line.what));
    return transfers_->Record(line.done.get());
  }

  Status MakeKernelsFollow(Line& line) {
    if (!kernels_.capturing()) followed_.push_back(&line);
    return kernels_.Follow(line.done.get());
  }

  // The host cannot see an event within a graph, so it waits for the end of the graph instead.
  Status NoteReplay(Line& line) {
    followed_.push_back(&line);
    return kernels_.Record(line.done.get());
  }

  // Other ranks may never do their part of an unfinished transfer.
  void Close(const Line& line) {
    queue_.DropGraphs();
    if (line.unfinished > 0) GiveUp();
  }

 private:
  static constexpr std::string_view kStarting = "the start of NCCL";

  const Gpu& gpu() const { return kernels_.gpu(); }
  const Driver& driver() const { return kernels_.driver(); }

  // The first member makes the identity that the others join.
  Result<ncclUniqueId> AgreeOnIdentity(std::span<const int64_t> members) {
    ncclUniqueId id{};
    const auto offer = [&]() -> Result<std::string> {
      if (members.front() == membership_.rank())
        INGOT_RETURN_IF_ERROR(nccl_.Check(nccl_.GetUniqueId(&id)));
      return std::string(id.internal, sizeof(id.internal));
    };
    const comm::Waiting waiting(&membership_, kStarting);
    INGOT_ASSIGN_OR_RETURN(const auto offers,
                           comm::ExchangeOutcomes(&membership_, "nccl", offer()));
    offers[members.front()].copy(id.internal, sizeof(id.internal));
    return id;
  }

  Status Connect(std::span<const int64_t> members, ncclComm_t& communicator) {
    INGOT_ASSIGN_OR_RETURN(const ncclUniqueId id, AgreeOnIdentity(members));
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    const auto self = std::ranges::find(members, membership_.rank()) - members.begin();
    INGOT_RETURN_IF_ERROR(GiveUpOn(nccl_.Check(nccl_.CommInitRankConfig(
        &communicator, static_cast<int>(members.size()), id, static_cast<int>(self), &config))));
    ncclResult_t state = ncclInProgress;
    INGOT_RETURN_IF_ERROR(GiveUpOn(comm::Await(membership_, kStarting, [&]() -> Result<bool> {
      INGOT_RETURN_IF_ERROR(nccl_.Check(nccl_.CommGetAsyncError(communicator, &state)));
      return state != ncclInProgress;
    })));
    if (state != ncclInvalidUsage)
      return GiveUpOn(comm::Explain(membership_, kStarting, nccl_.Check(state)));
    return GiveUpOn(
        BadInput("NCCL refuses to start on {}; each rank needs a GPU of its own, so check {} and "
                 "DEVICE_ID. NCCL_DEBUG=WARN shows more",
                 gpu().name(), Option("device")));
  }

  // Whether none is in progress. A failed transfer may never end, and shows only here.
  Result<bool> PollCommunicators() const {
    bool idle = true;
    for (const auto& [members, communicator] : communicators_) {
      ncclResult_t state = ncclSuccess;
      INGOT_RETURN_IF_ERROR(nccl_.Check(nccl_.CommGetAsyncError(communicator, &state)));
      INGOT_RETURN_IF_ERROR(nccl_.Check(state));
      idle = idle && state == ncclSuccess;
    }
    return idle;
  }

  Status AwaitCommunicators(std::string_view what) {
    return GiveUpOn(comm::Await(membership_, what, [&] { return PollCommunicators(); }));
  }

  // The waits for other ranks, one by one, so that each has its own name and deadline.
  Status AwaitTransfers() {
    INGOT_RETURN_IF_ERROR(failure_);
    INGOT_ASSIGN_OR_RETURN(const Gpu::Scope scope, gpu().Enter());
    for (Line* line : followed_) {
      const Status status = comm::Await(membership_, line->what, [&]() -> Result<bool> {
        const CUresult result = driver().EventQuery(line->done.get());
        if (result == CUDA_SUCCESS) return true;
        if (result != CUDA_ERROR_NOT_READY)
          return driver().Check(result, "finish the work on the GPU");
        INGOT_RETURN_IF_ERROR(PollCommunicators().status());
        return false;
      });
      if (!status.ok()) return GiveUpOn(status);
      --line->unfinished;
    }
    followed_.clear();
    return {};
  }

  Status GiveUpOn(Status status) {
    if (status.ok()) return status;
    failure_ = status;
    GiveUp();
    return status;
  }

  void GiveUp() {
    const Result<Gpu::Scope> scope = gpu().Enter();
    if (failure_.ok()) failure_ = Failed("a collective was left unfinished");
    queue_.Discard(failure_);
    AbortCommunicators();
    followed_.clear();
    gpu().Abandon(failure_);
  }

  // That waits for the graphs which have their collectives to be gone.
  void AbortCommunicators() {
    queue_.DropGraphs();
    for (const auto& [members, communicator] : std::exchange(communicators_, {})) {
      if (communicator != nullptr) nccl_.CommAbort(communicator);
    }
  }

  Nccl nccl_;
  WorkQueue& queue_;
  Stream& kernels_;
  std::unique_ptr<Stream> transfers_;
  comm::Membership& membership_;
  std::map<std::vector<int64_t>, ncclComm_t> communicators_;  // By their members.
  Status failure_;
  std::vector<Line*> followed_;  // Those that the kernels wait for, in order.
};

// The start of a transfer. It runs later than it is asked for, so it has its own copy of the
// blocks.
class StartOperation final : public Operation {
 public:
  StartOperation(NcclEngine& engine, Line& line, const comm::Transfer& transfer)
      : engine_(engine), line_(line), transfer_(transfer) {
    const std::array lists = {&transfer_.source.counts, &transfer_.source.offsets,
                              &transfer_.result.counts, &transfer_.result.offsets};
    for (const auto* list : lists) words_.insert(words_.end(), list->begin(), list->end());
    words_.insert(
        words_.end(),
        {transfer.source.count, transfer.result.count, std::bit_cast<int64_t>(transfer.source.data),
         std::bit_cast<int64_t>(transfer.result.data), std::bit_cast<int64_t>(&line)});
    for (size_t first = 0; auto* list : lists) {
      *list = std::span(words_).subspan(first, list->size());
      first += list->size();
    }
  }

  Digest key() const override { return Hash(std::as_bytes(std::span(words_))); }
  Status Enqueue() override { return engine_.Start(line_, transfer_); }

 private:
  NcclEngine& engine_;
  Line& line_;
  comm::Transfer transfer_;
  std::vector<int64_t> words_;
};

class FollowOperation final : public Operation {
 public:
  FollowOperation(NcclEngine& engine, Line& line) : engine_(engine), line_(line) {}

  Digest key() const override { return {reinterpret_cast<uintptr_t>(&line_), 0}; }
  Status Enqueue() override { return engine_.MakeKernelsFollow(line_); }
  Status AfterReplay() override { return engine_.NoteReplay(line_); }

 private:
  NcclEngine& engine_;
  Line& line_;
};

class NcclChannel final : public comm::Channel {
 public:
  NcclChannel(NcclEngine& engine, Line line) : engine_(engine), line_(std::move(line)) {}
  ~NcclChannel() override { engine_.Close(line_); }

  Status Start(const comm::Transfer& transfer) override {
    line_.what = transfer.what;
    ++line_.unfinished;
    engine_.queue().AddCollective(std::make_shared<StartOperation>(engine_, line_, transfer), 1);
    return {};
  }

  Result<bool> Test() override {
    engine_.queue().AddCollective(std::make_shared<FollowOperation>(engine_, line_), -1);
    return true;
  }

 private:
  NcclEngine& engine_;
  Line line_;
};

Result<std::unique_ptr<comm::Channel>> NcclEngine::Open(std::span<const int64_t> members) {
  INGOT_ASSIGN_OR_RETURN(const Gpu::Scope scope, gpu().Enter());
  const auto [entry, is_new] = communicators_.try_emplace({members.begin(), members.end()});
  if (is_new) INGOT_RETURN_IF_ERROR(Connect(members, entry->second));
  Line line{entry->second};
  INGOT_ASSIGN_OR_RETURN(line.ready, gpu().NewEvent());
  INGOT_ASSIGN_OR_RETURN(line.done, gpu().NewEvent());
  return std::make_unique<NcclChannel>(*this, std::move(line));
}

}  // namespace

Result<std::unique_ptr<comm::Engine>> OpenNcclEngine(WorkQueue& queue,
                                                     comm::Membership& membership) {
  INGOT_ASSIGN_OR_RETURN(const Nccl nccl, Nccl::Load());
  const Gpu& gpu = queue.stream().gpu();
  INGOT_ASSIGN_OR_RETURN(const Gpu::Scope scope, gpu.Enter());
  INGOT_ASSIGN_OR_RETURN(std::unique_ptr<Stream> transfers, Stream::Create(gpu));
  return std::make_unique<NcclEngine>(nccl, queue, std::move(transfers), membership);
}

}  // namespace ingot::cuda
