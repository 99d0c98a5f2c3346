#include "runtime/comm/control/messaging/grpc_messenger.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <thread>
#include <tuple>
#include <utility>
#include <vector>

#include "base/files/file.h"
#include "runtime/comm/control/messaging/messenger.grpc.pb.h"
#include "runtime/comm/control/transport.h"

namespace ingot::comm {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using ServerReactor = grpc::ServerBidiReactor<wire::Chunk, wire::Chunk>;
using ClientReactor = grpc::ClientBidiReactor<wire::Chunk, wire::Chunk>;

// Each chunk is a sign of life, so even a slow link must carry one well within the timeout.
constexpr size_t kChunkBytes = 256 << 10;
constexpr Seconds kLongestBeat = 250ms;
constexpr int kResponsiveBeats = 4;
constexpr Seconds kClosing = 1s;

Status Closed() { return {StatusCode::kDeadline, "its connection closed"}; }

// One lock guards the inbox and all connections.
struct Inbox {
  std::mutex mutex;
  std::condition_variable_any changed;
  std::deque<Received> received;
};

// What the two ends of a call have in common. The caller of a public function holds the lock.
class Connection {
 public:
  Connection(ConnectionId id, Inbox& inbox) : inbox_(inbox), id_(id) {}
  virtual ~Connection() = default;

  Seconds silence() const { return Clock::now() - heard_; }
  bool is_done() const { return is_done_; }

  void Send(WireMessage message) {
    if (is_closed_) return;
    outbox_.push_back(std::move(message));
    if (!is_writing_) WriteChunk();
  }

  void Beat() {
    if (!is_closed_ && !is_writing_) WriteChunk();
  }

  void Disconnect() {
    if (!std::exchange(has_ended_, true) && !is_closed_) Cancel();
  }

  void End(const Status& why) {
    if (!has_ended_) Deliver(why);
    Disconnect();
  }

 protected:
  virtual void Read(wire::Chunk& chunk) = 0;
  virtual void Write(const wire::Chunk& chunk) = 0;
  virtual void Cancel() = 0;
  // Tells gRPC that no more reads and writes will start.
  virtual void Release() = 0;

  void StartReading() { Read(read_); }

  void HasRead(bool ok) {
    const std::scoped_lock lock(inbox_.mutex);
    if (!ok) {
      is_closed_ = true;
      if (!is_writing_) Release();
      return;
    }
    heard_ = Clock::now();
    if (const Status taken = TakeChunk(); !taken.ok()) End(taken);
    StartReading();
  }

  void HasWritten(bool ok) {
    const std::scoped_lock lock(inbox_.mutex);
    is_writing_ = false;
    if (is_closed_) {
      Release();
    } else if (ok && !outbox_.empty()) {
      WriteChunk();
    }
  }

  void HasFinished(const Status& why) {
    const std::scoped_lock lock(inbox_.mutex);
    End(heard_ == opened_ ? why : Closed());
    is_done_ = true;
    inbox_.changed.notify_all();
  }

 private:
  // gRPC allows one write at a time.
  void WriteChunk() {
    written_.Clear();
    if (!outbox_.empty()) {
      auto& [head, body] = outbox_.front();
      written_.set_head(std::exchange(head, {}));
      written_.set_body_bytes(body.bytes.size());
      const size_t bytes = std::min(body.bytes.size(), kChunkBytes);
      written_.set_data(AsText(body.bytes.first(bytes)));
      body.bytes = body.bytes.subspan(bytes);
      if (body.bytes.empty()) outbox_.pop_front();
    }
    is_writing_ = true;
    Write(written_);
  }

  Status TakeChunk() {
    if (has_ended_) return {};
    if (!read_.head().empty()) {
      incoming_.head = read_.head();
      INGOT_ASSIGN_OR_RETURN(
          incoming_.body,
          SharedBytes::Make(read_.body_bytes(), [&](std::span<std::byte> all) { room_ = all; }));
    }
    const auto data = AsBytes(read_.data());
    if (data.size() > room_.size()) return Failed("it sent more than it had announced");
    std::ranges::copy(data, room_.begin());
    room_ = room_.subspan(data.size());
    if (room_.empty() && !incoming_.head.empty()) Deliver(std::exchange(incoming_, {}));
    return {};
  }

  void Deliver(Result<WireMessage> message) {
    inbox_.received.push_back({id_, std::move(message)});
    inbox_.changed.notify_all();
  }

  Inbox& inbox_;
  const ConnectionId id_;
  const Clock::time_point opened_ = Clock::now();
  Clock::time_point heard_ = opened_;

  wire::Chunk read_;
  WireMessage incoming_;
  std::span<std::byte> room_;  // What is still to come of that message's body.
  wire::Chunk written_;
  std::deque<WireMessage> outbox_;  // The first lacks what has been written.

  bool is_writing_ = false;
  bool has_ended_ = false;  // As the owner sees it: nothing more is delivered.
  bool is_closed_ = false;  // The last read has failed.
  bool is_done_ = false;    // gRPC has let go.
};

template <typename Reactor>
class ReactorConnection : public Connection, public Reactor {
 public:
  using Connection::Connection;

  void OnReadDone(bool ok) final { HasRead(ok); }
  void OnWriteDone(bool ok) final { HasWritten(ok); }

 private:
  void Read(wire::Chunk& chunk) final { this->StartRead(&chunk); }
  void Write(const wire::Chunk& chunk) final { this->StartWrite(&chunk); }
};

class IncomingConnection final : public ReactorConnection<ServerReactor> {
 public:
  IncomingConnection(ConnectionId id, Inbox& inbox, grpc::CallbackServerContext& call)
      : ReactorConnection(id, inbox), call_(call) {}

  using Connection::StartReading;
  void OnDone() override { HasFinished(Closed()); }

 private:
  void Cancel() override { call_.TryCancel(); }
  void Release() override { Finish(grpc::Status::OK); }

  grpc::CallbackServerContext& call_;
};

class OutgoingConnection final : public ReactorConnection<ClientReactor> {
 public:
  OutgoingConnection(ConnectionId id, Inbox& inbox, const Address& address,
                     const Transport& transport)
      : ReactorConnection(id, inbox),
        address_(address),
        transport_(transport),
        stub_(transport.OpenChannel(address, /*is_on_one_host=*/false)) {}

  void Start() {
    stub_.async()->Open(&call_, this);
    AddHold();  // Writes begin outside gRPC's callbacks.
    StartReading();
    StartCall();
  }

  void OnDone(const grpc::Status& status) override {
    HasFinished(transport_.ExplainFailure(status, address_));
  }

 private:
  void Cancel() override { call_.TryCancel(); }
  void Release() override { RemoveHold(); }

  const Address address_;
  const Transport& transport_;
  wire::Messaging::Stub stub_;
  grpc::ClientContext call_;
};

class RefusedCall final : public ServerReactor {
 public:
  explicit RefusedCall(const grpc::Status& why) { Finish(why); }
  void OnDone() override { delete this; }
};

// All that gRPC's threads can reach.
struct Exchange final : wire::Messaging::CallbackService {
  explicit Exchange(Transport transport) : transport(std::move(transport)) {}

  ServerReactor* Open(grpc::CallbackServerContext* call) override {
    if (const grpc::Status admitted = transport.Admit(*call); !admitted.ok()) {
      return new RefusedCall(admitted);
    }
    const std::scoped_lock lock(inbox.mutex);
    IncomingConnection& connection = Add<IncomingConnection>(*call);
    connection.StartReading();
    return &connection;
  }

  template <typename Kind>
  Kind& Add(auto&... arguments) {
    auto connection = std::make_unique<Kind>(++last_id, inbox, arguments...);
    return static_cast<Kind&>(*(connections[last_id] = std::move(connection)));
  }

  Connection* Find(ConnectionId id) const {
    return connections.contains(id) ? connections.at(id).get() : nullptr;
  }

  const Transport transport;
  Inbox inbox;
  std::map<ConnectionId, std::unique_ptr<Connection>> connections;
  ConnectionId last_id = 0;
  std::unique_ptr<grpc::Server> server;
};

class GrpcMessenger final : public Messenger {
 public:
  GrpcMessenger(Transport transport, Seconds silence)
      : exchange_(std::make_unique<Exchange>(std::move(transport))),
        silence_(silence),
        beat_(std::min(kLongestBeat, silence / 8)),
        heartbeat_([this](const std::stop_token& stop) { SendHeartbeats(stop); }) {}

  ~GrpcMessenger() override {
    heartbeat_ = {};
    std::unique_lock lock(inbox_.mutex);
    const bool are_done = inbox_.changed.wait_for(lock, kClosing, [&] {
      for (const auto& [id, connection] : exchange_->connections) connection->Disconnect();
      return std::ranges::all_of(exchange_->connections,
                                 [](const auto& entry) { return entry.second->is_done(); });
    });
    lock.unlock();
    // gRPC never lets go of a write to a peer that has stopped reading.
    if (!are_done) {
      std::ignore = exchange_.release();
    } else if (exchange_->server) {
      exchange_->server->Shutdown(std::chrono::system_clock::now());
    }
  }

  Status Listen(const Address& address) override {
    INGOT_ASSIGN_OR_RETURN(exchange_->server, exchange_->transport.StartServer(
                                                  *exchange_, address, /*is_on_one_host=*/false));
    return {};
  }

  ConnectionId Connect(const Address& address) override {
    const std::scoped_lock lock(inbox_.mutex);
    exchange_->Add<OutgoingConnection>(address, exchange_->transport).Start();
    return exchange_->last_id;
  }

  void Send(ConnectionId id, WireMessage message) override {
    const std::scoped_lock lock(inbox_.mutex);
    if (Connection* connection = exchange_->Find(id)) connection->Send(std::move(message));
  }

  void Disconnect(ConnectionId id) override {
    const std::scoped_lock lock(inbox_.mutex);
    if (Connection* connection = exchange_->Find(id)) connection->Disconnect();
    std::erase_if(inbox_.received,
                  [&](const Received& received) { return received.connection == id; });
  }

  std::optional<Received> Next(Seconds at_most) override {
    std::unique_lock lock(inbox_.mutex);
    if (!inbox_.changed.wait_for(lock, at_most, [&] { return !inbox_.received.empty(); })) {
      return std::nullopt;
    }
    Received received = std::move(inbox_.received.front());
    inbox_.received.pop_front();
    return received;
  }

  bool IsResponsive(ConnectionId id) override {
    const std::scoped_lock lock(inbox_.mutex);
    const Connection* connection = exchange_->Find(id);
    return connection != nullptr && !connection->is_done() &&
           connection->silence() < kResponsiveBeats * beat_;
  }

 private:
  void SendHeartbeats(const std::stop_token& stop) {
    std::condition_variable_any never;
    while (!stop.stop_requested()) {
      std::vector<std::unique_ptr<Connection>> done;  // Destroyed without the lock.
      std::unique_lock lock(inbox_.mutex);
      never.wait_for(lock, stop, beat_, [] { return false; });
      for (auto& [id, connection] : exchange_->connections) {
        if (connection->is_done()) {
          done.push_back(std::move(connection));
        } else if (connection->silence() > silence_) {
          connection->End({StatusCode::kDeadline, "it was silent for " + FormatDuration(silence_)});
        } else {
          connection->Beat();
        }
      }
      std::erase_if(exchange_->connections,
                    [](const auto& entry) { return entry.second == nullptr; });
    }
  }

  std::unique_ptr<Exchange> exchange_;
  Inbox& inbox_ = exchange_->inbox;
  const Seconds silence_;
  const Seconds beat_;
  std::jthread heartbeat_;
};

}  // namespace

Result<std::unique_ptr<Messenger>> CreateGrpcMessenger(const Security& security, Seconds silence) {
  INGOT_ASSIGN_OR_RETURN(Transport transport, Transport::Create(security));
  return std::make_unique<GrpcMessenger>(std::move(transport), silence);
}

}  // namespace ingot::comm
