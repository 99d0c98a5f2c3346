// The messages between the pool and a worker, over a socket.

#ifndef INGOT_COMPILER_POOL_CHANNEL_H_
#define INGOT_COMPILER_POOL_CHANNEL_H_

#include <poll.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/files/file.h"

namespace ingot {

// Where a worker finds its end of the channel. Standard output stays free for anything to print on.
inline constexpr int kWorkerChannelDescriptor = 3;

struct Message {
  // A worker says once that it is ready, then answers each request with a result or an error.
  enum class Kind : uint8_t { kReady, kRequest, kResult, kError };

  Kind kind;
  std::string body;
};

// No call but Wait blocks, so a peer that stops half-way through a message holds nobody up.
class Channel {
 public:
  explicit Channel(FileDescriptor socket) : socket_(std::move(socket)) {}

  // Queues a message, and sends as much of it as the socket takes now.
  void Send(Message::Kind kind, std::string_view body);

  // Moves the bytes that can move, both ways, and returns the next message once it is whole.
  std::optional<Message> Receive();

  // What to poll for before calling Receive again. Once closed, nothing.
  pollfd Interest() const;

  // Blocks until Receive has something to do.
  void Wait() const;

  // Whether the peer has closed its end.
  bool closed() const { return closed_; }

 private:
  void Flush();

  FileDescriptor socket_;
  std::string outgoing_;
  size_t sent_ = 0;
  std::string incoming_;
  bool closed_ = false;
};

}  // namespace ingot

#endif  // INGOT_COMPILER_POOL_CHANNEL_H_
