#include "runtime/job/remote/call_server.h"

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <memory>
#include <new>
#include <utility>

#include "base/hash.h"
#include "formats/abi/cuda_abi.h"
#include "runtime/job/loader.h"
#include "runtime/job/packet.h"
#include "runtime/job/remote/protocol.h"

namespace ingot::job {
namespace {

// Of all that the ranks' requests must have in common. Paths and threads may differ between hosts.
uint64_t HashOf(const Request& request, const Call& call, Bytes inputs) {
  const std::array<uint64_t, 9> words = {static_cast<uint64_t>(request.kind),
                                         static_cast<uint64_t>(request.session_kind),
                                         request.session,
                                         request.source,
                                         static_cast<uint64_t>(call.kind),
                                         static_cast<uint64_t>(call.number),
                                         std::bit_cast<uint64_t>(call.value),
                                         Hash(call.takes_path() ? "" : call.text).low,
                                         Hash(inputs).low};
  return Hash(std::as_bytes(std::span(words))).low;
}

class CallServer final : private Poller {
 public:
  CallServer(const Rank& rank, bool is_launched, Inbox& inbox)
      : rank_(rank), member_(*rank.member), is_launched_(is_launched), inbox_(inbox) {}

  Status Run(Bundle bundle) {
    INGOT_ASSIGN_OR_RETURN(control_, JoinGroup(rank_, bundle.mesh()));
    Result<std::shared_ptr<const Model>> model = LoadModel(std::move(bundle), std::nullopt, rank_);
    INGOT_RETURN_IF_ERROR(control_->Agree(model.status(), "the loading of the bundle"));
    model_ = *std::move(model);
    std::string description = model_->program().target + '\0';
    for (const std::string& note : model_->loaded().notes()) description += note + '\0';
    TellSupervisor(ReportKind::kReply, Pack(Reply(), description));

    while (const std::optional<std::string> packet = inbox_.Next()) {
      const auto [request, text] = Unpack<Request>(*packet);
      if (request.kind == Request::Kind::kClose) {
        Close(request.session);
      } else {
        INGOT_RETURN_IF_ERROR(Serve(request, text));
      }
    }
    return {};
  }

 private:
  // UCC cannot be taken down, so a session's group is kept for the next. All ranks know a group by
  // the same number.
  struct NumberedGroup {
    uint64_t number = 0;
    std::shared_ptr<comm::Group> group;
  };

  struct OpenSession {
    NumberedGroup group;
    std::unique_ptr<LocalSession> session;
  };

  // How a request went, as opposed to the job.
  struct Outcome {
    Status status;
    Reply reply;
  };

  bool is_on_gpu() const { return CudaArchitecture(model_->program().target).has_value(); }

  Status Serve(const Request& request, std::string_view text) {
    SharedBytes inputs;
    if (request.tensor_bytes > 0) {
      INGOT_ASSIGN_OR_RETURN(inputs,
                             SharedBytes::Map(std::format("/proc/self/fd/{}", kInputsFile)));
    }
    const Bytes block = inputs.bytes.first(request.tensor_bytes);
    const std::vector<TensorView> tensors = ViewTensorBlock(block);
    Call call = {request.call, tensors, text, request.number, request.value};
    if (request.source != 0) call.source = sessions_.at(request.source).session.get();

    Outcome outcome;
    if (is_launched_) {
      outcome.status = CheckSameRequest(HashOf(request, call, block));
      TellSupervisor(ReportKind::kStarted);
    }
    if (outcome.status.ok()) {
      INGOT_ASSIGN_OR_RETURN(outcome, request.kind == Request::Kind::kOpen
                                          ? Open(request)
                                          : Perform(sessions_.at(request.session), call));
    }
    if (control_->is_abandoned()) return outcome.status;
    if (sessions_.contains(request.session)) {
      outcome.reply.steps = sessions_.at(request.session).session->steps();
    }
    outcome.reply.code = outcome.status.code();
    TellSupervisor(ReportKind::kReply, Pack(outcome.reply, outcome.status.message()));
    return {};
  }

  // Each rank reads only its shard of a batch, so batches that differ would be mixed unnoticed.
  Status CheckSameRequest(uint64_t hash) {
    uint64_t sum = hash;
    INGOT_RETURN_IF_ERROR(control_->Agree({}, "the wait for the others' calls", {&sum, 1}));
    if (sum == hash * control_->size()) return {};
    return BadInput(
        "the ranks' calls differ; under a launcher, every rank makes the same calls in the same "
        "order, and gives the same inputs: the whole batch, not its own part");
  }

  Result<Outcome> Open(const Request& request) {
    INGOT_ASSIGN_OR_RETURN(NumberedGroup group, TakeGroup());
    const auto open = [&]() -> Result<std::unique_ptr<LocalSession>> {
      const Result<int> threads = ChooseThreads(request.threads, rank_);
      INGOT_RETURN_IF_ERROR(group.group->Agree(threads.status(), "the opening of a session"));
      INGOT_ASSIGN_OR_RETURN(auto workspace, Workspace::Create(model_, *threads, group.group));
      return LocalSession::Open(request.session_kind, std::move(workspace));
    };
    Result<std::unique_ptr<LocalSession>> session = open();
    if (const Status status = control_->Agree(session.status(), "the opening of a session");
        !status.ok()) {
      spare_groups_[group.number] = group.group;
      return Outcome{status};
    }
    // A job on GPUs would not survive the abort.
    if (!is_on_gpu()) (*session)->set_poller(this);
    sessions_[++opened_] = {std::move(group), *std::move(session)};
    return Outcome{.reply = {.session = opened_}};
  }

  // Under a launcher, the callers may not all have closed the same sessions yet.
  Result<NumberedGroup> TakeGroup() {
    const uint64_t spare = spare_groups_.empty() ? 0 : spare_groups_.begin()->first;
    INGOT_ASSIGN_OR_RETURN(const auto all, member_.Exchange("groups", std::to_string(spare)));
    if (spare != 0 && std::ranges::count(all, all.front()) == std::ssize(all)) {
      return NumberedGroup{spare, spare_groups_.extract(spare).mapped()};
    }
    INGOT_ASSIGN_OR_RETURN(auto group, JoinGroup(rank_, control_->mesh()));
    return NumberedGroup{++groups_, std::move(group)};
  }

  void Close(uint64_t session) {
    const NumberedGroup group = sessions_.extract(session).mapped().group;
    spare_groups_[group.number] = group.group;
  }

  Result<Outcome> Perform(const OpenSession& open, const Call& call) {
    comm::Group& group = *open.group.group;
    member_.BeginCall(++calls_);
    const Result<Answer> answer = Attempt(*open.session, group, call);
    // A rank that has only followed another's abort has no error of its own.
    const bool has_followed = group.is_abandoned() && member_.is_call_aborted();
    if (group.is_abandoned() && !has_followed) member_.AbortCall();
    member_.EndCall();

    uint64_t aborts = group.is_abandoned() ? 1 : 0;
    Outcome outcome = {control_->Agree(has_followed ? Status() : answer.status(),
                                       "the end of a call", {&aborts, 1})};
    if (aborts > 0) return Recover(open, call, outcome.status);
    if (!outcome.status.ok()) return outcome;
    outcome.reply.metrics = answer->metrics;
    if (call.kind == Call::Kind::kRun) {
      INGOT_ASSIGN_OR_RETURN(outcome.reply.tensor_bytes, Deliver(answer->outputs));
    }
    return outcome;
  }

  static Result<Answer> Attempt(Session& session, comm::Group& group, const Call& call) try {
    return session.Do(call);
  } catch (const std::bad_alloc&) {
    const Status status = Failed("out of memory");
    group.Abandon(status);
    return status;
  }

  Result<Outcome> Recover(const OpenSession& open, const Call& call, const Status& cause) {
    // NCCL's communicators are the workspace's, and cannot be replaced without it.
    if (is_on_gpu() || control_->is_abandoned()) return cause;
    comm::Group& group = *open.group.group;
    INGOT_RETURN_IF_ERROR(group.Reconnect());
    const Status reported = open.session->Recover(call.kind, cause);
    INGOT_RETURN_IF_ERROR(group.Agree({}, "the recovery from a failed call"));
    return Outcome{reported};
  }

  // Only the leader has the whole of an output that is sharded. Returns the size of their block.
  Result<uint64_t> Deliver(std::span<const TensorView> outputs) {
    uint64_t bytes = 0;
    if (control_->is_leader()) {
      INGOT_ASSIGN_OR_RETURN(bytes, WriteTensorBlock(kOutputsFile, outputs));
    }
    if (!is_launched_) return bytes;
    INGOT_RETURN_IF_ERROR(control_->Agree({}, "the delivery of the outputs", {&bytes, 1}));
    std::vector<std::byte> block(bytes);
    if (control_->is_leader()) INGOT_RETURN_IF_ERROR(ReadBlock(kOutputsFile, block));
    INGOT_RETURN_IF_ERROR(control_->Broadcast(block, "the delivery of the outputs"));
    const Status written = control_->is_leader() ? Status() : WriteBlock(kOutputsFile, block);
    INGOT_RETURN_IF_ERROR(control_->Agree(written, "the delivery of the outputs"));
    return bytes;
  }

  Status Poll() override {
    if (!inbox_.is_interrupted() && !member_.is_call_aborted()) return {};
    return {StatusCode::kDeadline, "the call was interrupted"};
  }

  const Rank& rank_;
  comm::Member& member_;
  const bool is_launched_;
  Inbox& inbox_;
  std::shared_ptr<comm::Group> control_;
  std::shared_ptr<const Model> model_;
  std::map<uint64_t, OpenSession> sessions_;
  std::map<uint64_t, std::shared_ptr<comm::Group>> spare_groups_;
  uint64_t opened_ = 0;  // These three count from 1, alike on all ranks.
  uint64_t groups_ = 0;
  uint64_t calls_ = 0;
};

}  // namespace

Status ServeCalls(Bundle bundle, const Rank& rank, bool is_launched, Inbox& inbox) {
  return CallServer(rank, is_launched, inbox).Run(std::move(bundle));
}

}  // namespace ingot::job
