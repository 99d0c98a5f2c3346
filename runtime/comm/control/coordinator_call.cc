#include "runtime/comm/control/coordinator_call.h"

#include <condition_variable>
#include <deque>
#include <mutex>

#include "runtime/comm/control/control.grpc.pb.h"
#include "runtime/comm/control/transport.h"

namespace ingot::comm {
namespace {

class Call final : public CoordinatorCall,
                   public grpc::ClientBidiReactor<wire::Report, wire::Notice> {
 public:
  Call(const MemberOptions& options, Listener& listener)
      : address_(options.place.coordinator),
        listener_(listener),
        stub_(OpenChannel(address_, options.place.is_on_one_host, options.security)) {
    PresentToken(context_, options.security);
    stub_.async()->Attend(&context_, this);
    AddHold();  // For Send, whose writes begin outside gRPC's callbacks.
    StartRead(&notice_);
    StartCall();
  }

  ~Call() override {
    context_.TryCancel();
    std::unique_lock lock(mutex_);
    finished_.wait(lock, [&] { return is_done_; });
  }

  void Send(wire::Report report) override {
    const std::scoped_lock lock(mutex_);
    if (is_closed_) return;
    outbox_.push_back(std::move(report));
    if (outbox_.size() == 1) StartWrite(&outbox_.front());
  }

  void OnWriteDone(bool ok) override {
    const std::scoped_lock lock(mutex_);
    outbox_.pop_front();
    if (!ok) is_closed_ = true;
    if (!is_closed_ && !outbox_.empty()) StartWrite(&outbox_.front());
  }

  void OnReadDone(bool ok) override {
    if (ok) {
      listener_.Heard(notice_);
      StartRead(&notice_);
      return;
    }
    {
      const std::scoped_lock lock(mutex_);
      is_closed_ = true;
    }
    RemoveHold();
  }

  void OnDone(const grpc::Status& status) override {
    listener_.Ended(ExplainFailure(status, address_));
    const std::scoped_lock lock(mutex_);
    is_done_ = true;
    finished_.notify_all();
  }

 private:
  const Address address_;
  Listener& listener_;
  wire::Control::Stub stub_;
  grpc::ClientContext context_;
  wire::Notice notice_;

  std::mutex mutex_;
  std::condition_variable finished_;
  std::deque<wire::Report> outbox_;
  bool is_closed_ = false;
  bool is_done_ = false;
};

}  // namespace

std::unique_ptr<CoordinatorCall> CoordinatorCall::Start(const MemberOptions& options,
                                                        Listener& listener) {
  return std::make_unique<Call>(options, listener);
}

}  // namespace ingot::comm
