#include "runtime/comm/control/grpc_switchboard.h"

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
#include "runtime/comm/control/switchboard.grpc.pb.h"
#include "runtime/comm/control/transport.h"

namespace ingot::comm {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using ServerReactor = grpc::ServerBidiReactor<wire::Piece, wire::Piece>;
using ClientReactor = grpc::ClientBidiReactor<wire::Piece, wire::Piece>;

// Each piece is a sign of life, so even a slow link must carry one well within the timeout.
constexpr size_t kPieceBytes = 256 << 10;
constexpr Seconds kLongestBeat = 250ms;
constexpr int kLivelyBeats = 4;
constexpr Seconds kClosing = 1s;

Status Closed() { return {StatusCode::kDeadline, "its connection closed"}; }

// One lock guards the inbox and all lines.
struct Inbox {
  std::mutex mutex;
  std::condition_variable_any changed;
  std::deque<Arrival> arrivals;
};

// What the two ends of a call have in common. The caller of a public function holds the lock.
class Line {
 public:
  Line(LineId id, Inbox& inbox) : inbox_(inbox), id_(id) {}
  virtual ~Line() = default;

  Seconds silence() const { return Clock::now() - heard_; }
  bool is_done() const { return is_done_; }

  void Send(Letter letter) {
    if (is_closed_) return;
    outbox_.push_back(std::move(letter));
    if (!is_writing_) WritePiece();
  }

  void Beat() {
    if (!is_closed_ && !is_writing_) WritePiece();
  }

  void HangUp() {
    if (!std::exchange(has_ended_, true) && !is_closed_) Cancel();
  }

  void End(const Status& why) {
    if (!has_ended_) Deliver(why);
    HangUp();
  }

 protected:
  virtual void Read(wire::Piece& piece) = 0;
  virtual void Write(const wire::Piece& piece) = 0;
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
    if (const Status taken = TakePiece(); !taken.ok()) End(taken);
    StartReading();
  }

  void HasWritten(bool ok) {
    const std::scoped_lock lock(inbox_.mutex);
    is_writing_ = false;
    if (is_closed_) {
      Release();
    } else if (ok && !outbox_.empty()) {
      WritePiece();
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
  void WritePiece() {
    written_.Clear();
    if (!outbox_.empty()) {
      auto& [head, body] = outbox_.front();
      written_.set_head(std::exchange(head, {}));
      written_.set_body_bytes(body.bytes.size());
      const size_t bytes = std::min(body.bytes.size(), kPieceBytes);
      written_.set_data(AsText(body.bytes.first(bytes)));
      body.bytes = body.bytes.subspan(bytes);
      if (body.bytes.empty()) outbox_.pop_front();
    }
    is_writing_ = true;
    Write(written_);
  }

  Status TakePiece() {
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

  void Deliver(Result<Letter> letter) {
    inbox_.arrivals.push_back({id_, std::move(letter)});
    inbox_.changed.notify_all();
  }

  Inbox& inbox_;
  const LineId id_;
  const Clock::time_point opened_ = Clock::now();
  Clock::time_point heard_ = opened_;

  wire::Piece read_;
  Letter incoming_;
  std::span<std::byte> room_;  // What is still to come of that letter's body.
  wire::Piece written_;
  std::deque<Letter> outbox_;  // The first lacks what has been written.

  bool is_writing_ = false;
  bool has_ended_ = false;  // As the owner sees it: nothing more is delivered.
  bool is_closed_ = false;  // The last read has failed.
  bool is_done_ = false;    // gRPC has let go.
};

template <typename Reactor>
class ReactingLine : public Line, public Reactor {
 public:
  using Line::Line;

  void OnReadDone(bool ok) final { HasRead(ok); }
  void OnWriteDone(bool ok) final { HasWritten(ok); }

 private:
  void Read(wire::Piece& piece) final { this->StartRead(&piece); }
  void Write(const wire::Piece& piece) final { this->StartWrite(&piece); }
};

class AnsweredLine final : public ReactingLine<ServerReactor> {
 public:
  AnsweredLine(LineId id, Inbox& inbox, grpc::CallbackServerContext& call)
      : ReactingLine(id, inbox), call_(call) {}

  using Line::StartReading;
  void OnDone() override { HasFinished(Closed()); }

 private:
  void Cancel() override { call_.TryCancel(); }
  void Release() override { Finish(grpc::Status::OK); }

  grpc::CallbackServerContext& call_;
};

class DialledLine final : public ReactingLine<ClientReactor> {
 public:
  DialledLine(LineId id, Inbox& inbox, const Address& address, const Transport& transport)
      : ReactingLine(id, inbox),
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
  wire::Lines::Stub stub_;
  grpc::ClientContext call_;
};

class RefusedCall final : public ServerReactor {
 public:
  explicit RefusedCall(const grpc::Status& why) { Finish(why); }
  void OnDone() override { delete this; }
};

// All that gRPC's threads can reach.
struct Exchange final : wire::Lines::CallbackService {
  explicit Exchange(Transport transport) : transport(std::move(transport)) {}

  ServerReactor* Open(grpc::CallbackServerContext* call) override {
    if (const grpc::Status admitted = transport.Admit(*call); !admitted.ok()) {
      return new RefusedCall(admitted);
    }
    const std::scoped_lock lock(inbox.mutex);
    AnsweredLine& line = Add<AnsweredLine>(*call);
    line.StartReading();
    return &line;
  }

  template <typename Kind>
  Kind& Add(auto&... arguments) {
    auto line = std::make_unique<Kind>(++last_id, inbox, arguments...);
    return static_cast<Kind&>(*(lines[last_id] = std::move(line)));
  }

  Line* Find(LineId id) const { return lines.contains(id) ? lines.at(id).get() : nullptr; }

  const Transport transport;
  Inbox inbox;
  std::map<LineId, std::unique_ptr<Line>> lines;
  LineId last_id = 0;
  std::unique_ptr<grpc::Server> server;
};

class GrpcSwitchboard final : public Switchboard {
 public:
  GrpcSwitchboard(Transport transport, Seconds silence)
      : exchange_(std::make_unique<Exchange>(std::move(transport))),
        silence_(silence),
        beat_(std::min(kLongestBeat, silence / 8)),
        pacemaker_([this](const std::stop_token& stop) { KeepInTouch(stop); }) {}

  ~GrpcSwitchboard() override {
    pacemaker_ = {};
    std::unique_lock lock(inbox_.mutex);
    const bool are_done = inbox_.changed.wait_for(lock, kClosing, [&] {
      for (const auto& [id, line] : exchange_->lines) line->HangUp();
      return std::ranges::all_of(exchange_->lines,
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

  LineId Dial(const Address& address) override {
    const std::scoped_lock lock(inbox_.mutex);
    exchange_->Add<DialledLine>(address, exchange_->transport).Start();
    return exchange_->last_id;
  }

  void Send(LineId id, Letter letter) override {
    const std::scoped_lock lock(inbox_.mutex);
    if (Line* line = exchange_->Find(id)) line->Send(std::move(letter));
  }

  void HangUp(LineId id) override {
    const std::scoped_lock lock(inbox_.mutex);
    if (Line* line = exchange_->Find(id)) line->HangUp();
    std::erase_if(inbox_.arrivals, [&](const Arrival& arrival) { return arrival.line == id; });
  }

  std::optional<Arrival> Next(Seconds at_most) override {
    std::unique_lock lock(inbox_.mutex);
    if (!inbox_.changed.wait_for(lock, at_most, [&] { return !inbox_.arrivals.empty(); })) {
      return std::nullopt;
    }
    Arrival arrival = std::move(inbox_.arrivals.front());
    inbox_.arrivals.pop_front();
    return arrival;
  }

  bool IsLively(LineId id) override {
    const std::scoped_lock lock(inbox_.mutex);
    const Line* line = exchange_->Find(id);
    return line != nullptr && !line->is_done() && line->silence() < kLivelyBeats * beat_;
  }

 private:
  void KeepInTouch(const std::stop_token& stop) {
    std::condition_variable_any never;
    while (!stop.stop_requested()) {
      std::vector<std::unique_ptr<Line>> done;  // Destroyed without the lock.
      std::unique_lock lock(inbox_.mutex);
      never.wait_for(lock, stop, beat_, [] { return false; });
      for (auto& [id, line] : exchange_->lines) {
        if (line->is_done()) {
          done.push_back(std::move(line));
        } else if (line->silence() > silence_) {
          line->End({StatusCode::kDeadline, "it was silent for " + FormatDuration(silence_)});
        } else {
          line->Beat();
        }
      }
      std::erase_if(exchange_->lines, [](const auto& entry) { return entry.second == nullptr; });
    }
  }

  std::unique_ptr<Exchange> exchange_;
  Inbox& inbox_ = exchange_->inbox;
  const Seconds silence_;
  const Seconds beat_;
  std::jthread pacemaker_;
};

}  // namespace

Result<std::unique_ptr<Switchboard>> CreateGrpcSwitchboard(const Security& security,
                                                           Seconds silence) {
  INGOT_ASSIGN_OR_RETURN(Transport transport, Transport::Create(security));
  return std::make_unique<GrpcSwitchboard>(std::move(transport), silence);
}

}  // namespace ingot::comm
