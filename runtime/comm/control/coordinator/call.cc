#include "runtime/comm/control/coordinator/call.h"

#include <absl/strings/str_replace.h>

#include <condition_variable>
#include <deque>
#include <mutex>

#include "runtime/comm/control/coordinator/control.grpc.pb.h"

namespace ingot::comm {
namespace {

// gRPC gives a URI: "ipv4:10.0.0.1:80", or "ipv6:%5Bfd00::1%5D:80" with the brackets escaped.
std::string HostOfPeer(std::string_view uri) {
  const size_t start = uri.find(':') + 1;
  return absl::StrReplaceAll(uri.substr(start, uri.rfind(':') - start),
                             {{"%5B", ""}, {"%5D", ""}, {"%25", "%"}});
}

class Call final : public CoordinatorCall,
                   public grpc::ClientBidiReactor<wire::Report, wire::Notice> {
 public:
  Call(const Place& place, const Transport& transport, Listener& listener)
      : address_(place.coordinator),
        transport_(transport),
        listener_(listener),
        stub_(transport.OpenChannel(address_, place.is_on_one_host)) {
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

  std::string PeerAddress() const override { return HostOfPeer(context_.peer()); }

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
    listener_.Ended(transport_.ExplainFailure(status, address_));
    const std::scoped_lock lock(mutex_);
    is_done_ = true;
    finished_.notify_all();
  }

 private:
  const Address address_;
  const Transport& transport_;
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

std::unique_ptr<CoordinatorCall> CoordinatorCall::Start(const Place& place,
                                                        const Transport& transport,
                                                        Listener& listener) {
  return std::make_unique<Call>(place, transport, listener);
}

}  // namespace ingot::comm
