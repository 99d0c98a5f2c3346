// A message is a header and a body. Both ends are on one machine, so byte order is no concern.

#include "compiler/pool/channel.h"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>

namespace ingot {
namespace {

struct Header {
  uint64_t kind;
  uint64_t body_size;
};

}  // namespace

void Channel::Send(Message::Kind kind, std::string_view body) {
  const Header header{.kind = static_cast<uint64_t>(kind), .body_size = body.size()};
  outgoing_.append(reinterpret_cast<const char*>(&header), sizeof(header)).append(body);
  Flush();
}

void Channel::Flush() {
  while (sent_ < outgoing_.size()) {
    const ssize_t size = send(socket_.get(), &outgoing_[sent_], outgoing_.size() - sent_,
                              MSG_DONTWAIT | MSG_NOSIGNAL);
    if (size < 0) return;  // The socket is full, or closed, which Receive finds out.
    sent_ += size;
  }
  outgoing_.clear();
  sent_ = 0;
}

std::optional<Message> Channel::Receive() {
  Flush();
  std::array<char, 65536> buffer;
  ssize_t size = 0;
  while ((size = recv(socket_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT)) > 0) {
    incoming_.append(buffer.data(), size);
  }
  closed_ = size == 0 || errno != EAGAIN;

  Header header{};
  if (incoming_.size() < sizeof(header)) return std::nullopt;
  std::memcpy(&header, incoming_.data(), sizeof(header));
  if (incoming_.size() - sizeof(header) < header.body_size) return std::nullopt;
  Message message{.kind = static_cast<Message::Kind>(header.kind),
                  .body = incoming_.substr(sizeof(header), header.body_size)};
  incoming_.erase(0, sizeof(header) + header.body_size);
  return message;
}

pollfd Channel::Interest() const {
  return {.fd = closed_ ? -1 : socket_.get(),
          .events = static_cast<int16_t>(outgoing_.empty() ? POLLIN : POLLIN | POLLOUT),
          .revents = 0};
}

void Channel::Wait() const {
  pollfd interest = Interest();
  if (!closed_) poll(&interest, 1, -1);
}

}  // namespace ingot
