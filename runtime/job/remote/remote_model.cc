#include "runtime/job/remote/remote_model.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <ranges>

#include "base/option.h"
#include "base/system/installation.h"
#include "runtime/settings.h"

namespace ingot::job {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kPoll = 20ms;

// A launcher gives one port, and a program may have several models at once. Each takes the first
// port from there on that no other has, so programs that make the same calls choose alike.
std::atomic<uint64_t> taken_ports = 0;

Result<int> TakePortOffset() {
  for (uint64_t taken = taken_ports; taken != UINT64_MAX;) {
    const int offset = std::countr_one(taken);
    if (taken_ports.compare_exchange_weak(taken, taken | uint64_t{1} << offset)) return offset;
  }
  return BadInput("a program under a launcher can have 64 models for several devices; free one");
}

}  // namespace

class RemoteModel::RemoteSession final : public Session {
 public:
  RemoteSession(std::shared_ptr<RemoteModel> model, uint64_t id)
      : model_(std::move(model)), id_(id) {}

  ~RemoteSession() override {
    if (model_->is_forked()) return;
    model_->supervisor_->Send(Pack(Request{.kind = Request::Kind::kClose, .session = id_}));
  }

  Result<Answer> Do(const Call& call) override {
    Request request = {
        .session = id_, .call = call.kind, .number = call.number, .value = call.value};
    if (call.source != nullptr)
      request.source = static_cast<const RemoteSession*>(call.source)->id_;
    INGOT_ASSIGN_OR_RETURN(const Response response, model_->Serve(request, call, poller_, block_));
    const Reply& reply = response.reply;
    steps_ = reply.steps;
    // An interruption that reached the ranks too late is no error, since the states have changed.
    if (reply.code != StatusCode::kOk) {
      INGOT_RETURN_IF_ERROR(response.interruption);
      return Status(reply.code, response.text);
    }
    if (call.kind != Call::Kind::kRun) return Answer{.metrics = reply.metrics};
    outputs_ = ViewTensorBlock(block_);
    return Answer{outputs_};
  }

  int64_t steps() const override { return steps_; }
  void set_poller(Poller* poller) override { poller_ = poller; }

 private:
  const std::shared_ptr<RemoteModel> model_;
  const uint64_t id_;
  int64_t steps_ = 0;
  Poller* poller_ = nullptr;
  std::vector<std::byte> block_;
  std::vector<TensorView> outputs_;
};

RemoteModel::RemoteModel(Bundle bundle, Launch launch)
    : bundle_(std::move(bundle)), launch_(std::move(launch)), owner_(getpid()) {}

Result<std::shared_ptr<RemoteModel>> RemoteModel::Load(OpenedBundle opened,
                                                       const LoadOptions& options) {
  INGOT_ASSIGN_OR_RETURN(Launch launch, FindLaunch(opened.bundle));
  std::shared_ptr<RemoteModel> model(new RemoteModel(std::move(opened.bundle), std::move(launch)));
  INGOT_RETURN_IF_ERROR(model->StartRanks(opened.source, options));
  INGOT_ASSIGN_OR_RETURN(const Response loaded,
                         model->AwaitReplies(/*has_started=*/false, /*is_interruptible=*/false,
                                             options.poller, options.note));
  INGOT_RETURN_IF_ERROR(model->ReadDescription(loaded.text));
  return model;
}

RemoteModel::~RemoteModel() {
  if (supervisor_ && is_launched() && end_.ok() && !is_forked()) {
    supervisor_->HangUp();
    const auto deadline = Clock::now() + 2 * kLeaveTimeout;
    while (!supervisor_->Outcome() && Clock::now() < deadline) supervisor_->Wait(1ms);
  }
  supervisor_.reset();
  ReleasePort();
}

bool RemoteModel::is_forked() const { return getpid() != owner_; }

Status RemoteModel::StartRanks(const BundleSource& source, const LoadOptions& options) {
  // The ranks get these as variables, and would name those in an error.
  INGOT_ASSIGN_OR_RETURN(const Options job, Options::From(options.job));
  INGOT_RETURN_IF_ERROR(NamedDevice(options.device, INGOT_OPTION("device")).status());

  const Result<std::string> path = FindProgram("libexec/ingot-rank");
  if (!path.ok()) return BadInput("several ranks need a program, and {}", path.status().message());
  inputs_ = FileDescriptor(memfd_create("ingot-inputs", MFD_CLOEXEC));
  outputs_ = FileDescriptor(memfd_create("ingot-outputs", MFD_CLOEXEC));
  if (!inputs_.valid() || !outputs_.valid()) {
    return Failed("cannot create a file in memory: {}", std::strerror(errno));
  }
  // A rank prints nothing, unless a variable asks UCX, NCCL or gRPC for a log.
  RankProgram program = {{*path, source.path, source.name, bundle_.digest().Hex(),
                          is_launched() ? "launched" : "local"},
                         OwnVariables(),
                         {-1, -1, STDERR_FILENO, inputs_.get(), outputs_.get()}};
  Export(options.job, program.variables);
  if (options.device) program.variables["INGOT_DEVICE"] = *options.device;
  if (source.access == BundleFile::Access::kMap) program.variables["INGOT_MAP_BUNDLES"] = "1";

  if (is_launched() && !options.job.coordinator) {
    INGOT_ASSIGN_OR_RETURN(comm::Place place, PlaceOf(launch_, job.coordinator));
    INGOT_ASSIGN_OR_RETURN(port_offset_, TakePortOffset());
    place.coordinator.port += *port_offset_;
    program.variables["INGOT_COORDINATOR"] = place.coordinator.ToString();
  }
  INGOT_ASSIGN_OR_RETURN(
      Supervisor started,
      is_launched() ? Supervisor::StartOne(program, rank(), job)
                    : Supervisor::StartAll(program, static_cast<int>(bundle_.mesh().ranks()), job));
  supervisor_.emplace(std::move(started));
  return {};
}

Status RemoteModel::ReadDescription(std::string_view text) {
  const std::string_view target = text.substr(0, text.find('\0'));
  for (const auto note : std::views::split(text.substr(target.size()), '\0')) {
    if (!note.empty()) notes_.emplace_back(note.begin(), note.end());
  }
  for (const manifest::Program& program : bundle_.manifest().programs) {
    if (program.target == target) program_ = &program;
  }
  return program_ != nullptr ? Status() : Failed("the ranks run the unknown target '{}'", target);
}

Result<std::unique_ptr<Session>> RemoteModel::OpenSession(Session::Kind kind, int threads) {
  std::vector<std::byte> none;
  const Request request = {.kind = Request::Kind::kOpen, .session_kind = kind, .threads = threads};
  INGOT_ASSIGN_OR_RETURN(const Response response, Serve(request, {}, nullptr, none));
  if (response.reply.code != StatusCode::kOk) return Status(response.reply.code, response.text);
  return std::make_unique<RemoteSession>(shared_from_this(), response.reply.session);
}

Result<RemoteModel::Response> RemoteModel::Serve(Request request, const Call& call, Poller* poller,
                                                 std::vector<std::byte>& outputs) {
  INGOT_ASSIGN_OR_RETURN(const auto turn, AwaitTurn(poller));
  INGOT_RETURN_IF_ERROR(end_);
  INGOT_ASSIGN_OR_RETURN(request.tensor_bytes, WriteTensorBlock(inputs_.get(), call.tensors));
  // The ranks stay in the folder in which they were started.
  const bool is_path = call.takes_path() && !call.text.empty();
  const std::string packet =
      Pack(request, is_path ? std::filesystem::absolute(call.text).string() : call.text);

  // If an exception leaves this, nobody knows how far the ranks have come.
  end_ = Failed("an earlier call on this model ran out of memory; load the model again");
  caller_ = std::this_thread::get_id();
  supervisor_->Send(packet);
  Result<Response> response = AwaitReplies(!is_launched(), call.is_interruptible(), poller);
  caller_ = std::thread::id();
  if (!response.ok()) return response;
  end_ = {};

  if (response->reply.tensor_bytes == 0 && call.kind != Call::Kind::kRun) return response;
  outputs.resize(response->reply.tensor_bytes);
  INGOT_RETURN_IF_ERROR(ReadBlock(outputs_.get(), outputs));
  return response;
}

Result<std::unique_lock<std::timed_mutex>> RemoteModel::AwaitTurn(Poller* poller) {
  if (is_forked()) {
    return BadInput(
        "the ranks of a model for several devices serve only the process that loaded it; load the "
        "model again after the fork");
  }
  if (caller_.load() == std::this_thread::get_id()) {
    return BadInput(
        "a signal handler or a callback cannot use a model for several devices whose call it has "
        "interrupted; set a flag there, and act on it once the call returns");
  }
  std::unique_lock turn(turn_, std::defer_lock);
  // The system's clock, since older sanitizers do not know the function that the steady one takes.
  while (!turn.try_lock_until(std::chrono::system_clock::now() + kPoll)) {
    if (poller != nullptr) INGOT_RETURN_IF_ERROR(poller->Poll());
  }
  return turn;
}

Result<RemoteModel::Response> RemoteModel::AwaitReplies(
    bool has_started, bool is_interruptible, Poller* poller,
    const std::function<void(std::string_view)>& note) {
  Response response;
  for (int missing = supervisor_->size();;) {
    supervisor_->Wait(kPoll);
    for (const Supervisor::Report& report : supervisor_->TakeReports()) {
      if (report.kind == ReportKind::kStarted) has_started = true;
      if (report.kind == ReportKind::kReply) --missing;
      if (report.rank != rank()) continue;
      if (report.kind == ReportKind::kNote && note) note(report.body);
      if (report.kind == ReportKind::kReply) {
        std::tie(response.reply, response.text) = Unpack<Reply>(report.body);
      }
    }
    if (missing == 0) return response;
    if (const std::optional<comm::Verdict> verdict = supervisor_->Outcome()) {
      return End(verdict->status.ok() ? Failed("the ranks have exited") : verdict->status);
    }

    if (poller == nullptr || !response.interruption.ok()) continue;
    if (is_interruptible || !has_started) response.interruption = poller->Poll();
    if (response.interruption.ok()) continue;
    if (!has_started) return End(response.interruption);
    supervisor_->Send(Pack(Request{.kind = Request::Kind::kInterrupt}));
  }
}

Status RemoteModel::End(const Status& cause) {
  supervisor_->Kill();
  ReleasePort();
  const bool has_loaded = program_ != nullptr;
  end_ = has_loaded ? Status(cause.code(),
                             cause.message() + "; the model's ranks have ended, so load it again")
                    : cause;
  return end_;
}

void RemoteModel::ReleasePort() {
  if (const std::optional<int> offset = std::exchange(port_offset_, std::nullopt)) {
    taken_ports &= ~(uint64_t{1} << *offset);
  }
}

}  // namespace ingot::job
