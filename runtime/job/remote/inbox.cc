#include "runtime/job/remote/inbox.h"

#include <poll.h>
#include <unistd.h>

#include <utility>

#include "runtime/job/packet.h"
#include "runtime/job/remote/protocol.h"

namespace ingot::job {

void Inbox::Listen(pid_t caller) {
  // A child that the caller has forked keeps the socket open, so its end alone is no sure sign.
  constexpr int kCheckMilliseconds = 200;
  while (getppid() == caller) {
    pollfd socket = {kSupervisorSocket, POLLIN};
    poll(&socket, 1, kCheckMilliseconds);
    std::optional<std::string> packet = ReceivePacket(kSupervisorSocket);
    if (!packet) continue;
    if (packet->empty()) break;
    const Request::Kind kind = Unpack<Request>(*packet).first.kind;
    if (kind != Request::Kind::kClose) is_interrupted_ = kind == Request::Kind::kInterrupt;
    if (kind == Request::Kind::kInterrupt) continue;
    const std::scoped_lock lock(mutex_);
    packets_.push_back(*std::move(packet));
    changed_.notify_one();
  }
  const std::scoped_lock lock(mutex_);
  is_closed_ = true;
  changed_.notify_one();
}

std::optional<std::string> Inbox::Next() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return is_closed_ || !packets_.empty(); });
  if (is_closed_) return std::nullopt;
  std::string packet = std::move(packets_.front());
  packets_.pop_front();
  return packet;
}

}  // namespace ingot::job
