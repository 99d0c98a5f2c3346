#include "runtime/comm/control/coordinator/server.h"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "runtime/comm/control/coordinator/control.grpc.pb.h"
#include "runtime/comm/control/coordinator/coordinator.h"

namespace ingot::comm {
namespace {

using Reactor = grpc::ServerBidiReactor<wire::Report, wire::Notice>;

// One lock guards the coordinator and all its connections.
struct Shared {
  Coordinator coordinator;
  std::mutex mutex;
  std::condition_variable_any changed;
};

// One rank's call. gRPC allows one write at a time, so the others queue.
class Attendance final : public Reactor, public Coordinator::Connection {
 public:
  Attendance(Shared& shared, const grpc::Status& admission) : shared_(shared) {
    admission.ok() ? StartRead(&report_) : Finish(admission);
  }

  void Send(const wire::Notice& notice) override {
    outbox_.push_back(notice);
    if (outbox_.size() == 1) StartWrite(&outbox_.front());
  }

  void OnReadDone(bool ok) override {
    const std::scoped_lock lock(shared_.mutex);
    if (ok) {
      shared_.coordinator.Receive(*this, report_, Now());
      StartRead(&report_);
      return;
    }
    is_closed_ = true;
    shared_.coordinator.Closed(*this, Now());
    shared_.changed.notify_all();
    if (outbox_.empty()) Finish(grpc::Status::OK);
  }

  void OnWriteDone(bool ok) override {
    const std::scoped_lock lock(shared_.mutex);
    outbox_.pop_front();
    if (!ok) outbox_.clear();
    if (!outbox_.empty()) {
      StartWrite(&outbox_.front());
    } else if (is_closed_) {
      Finish(grpc::Status::OK);
    }
  }

  void OnDone() override { delete this; }

 private:
  Shared& shared_;
  wire::Report report_;
  std::deque<wire::Notice> outbox_;
  bool is_closed_ = false;
};

class Server final : public CoordinatorServer, public wire::Control::CallbackService {
 public:
  Server(const wire::Hello& own, const MemberOptions& options, const Transport& transport)
      : transport_(transport), shared_{Coordinator(own, options, Now())} {}

  ~Server() override {
    if (server_) server_->Shutdown(std::chrono::system_clock::now());
  }

  Status Listen(const Place& place, Seconds interval) {
    INGOT_ASSIGN_OR_RETURN(server_,
                           transport_.StartServer(*this, place.coordinator, place.is_on_one_host));
    clock_ = std::jthread([this, interval](const std::stop_token& stop) {
      std::unique_lock lock(shared_.mutex);
      while (!stop.stop_requested()) {
        shared_.coordinator.Tick(Now());
        shared_.changed.notify_all();
        shared_.changed.wait_for(lock, stop, interval, [] { return false; });
      }
    });
    return {};
  }

  Reactor* Attend(grpc::CallbackServerContext* call) override {
    return new Attendance(shared_, transport_.Admit(*call));
  }

  void Linger(Seconds at_most) override {
    std::unique_lock lock(shared_.mutex);
    shared_.changed.wait_for(lock, at_most, [&] { return shared_.coordinator.IsDeserted(); });
  }

 private:
  const Transport& transport_;
  Shared shared_;
  std::unique_ptr<grpc::Server> server_;
  std::jthread clock_;
};

}  // namespace

Result<std::unique_ptr<CoordinatorServer>> CoordinatorServer::Start(const wire::Hello& own,
                                                                    const MemberOptions& options,
                                                                    const Transport& transport) {
  auto server = std::make_unique<Server>(own, options, transport);
  INGOT_RETURN_IF_ERROR(
      server->Listen(options.place, BeatInterval(options.deadlines, options.place.size)));
  return server;
}

}  // namespace ingot::comm
