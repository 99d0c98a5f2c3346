#include "runtime/job/packet.h"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace ingot::job {
namespace {

constexpr size_t kMostBytes = 64 << 10;

struct VerdictHeader {
  StatusCode code;
  bool is_loss;
  int rank;
};

}  // namespace

bool SendPacket(int socket, std::string_view packet) {
  const size_t size = std::min(packet.size(), kMostBytes);
  return TEMP_FAILURE_RETRY(send(socket, packet.data(), size, MSG_NOSIGNAL)) >= 0;
}

std::optional<std::string> ReceivePacket(int socket) {
  ssize_t size = 0;
  // A peer that dies with packets unread leaves ECONNRESET, which comes before its last words.
  do {
    size = recv(socket, nullptr, 0, MSG_DONTWAIT | MSG_PEEK | MSG_TRUNC);
  } while (size < 0 && (errno == EINTR || errno == ECONNRESET));
  if (size < 0 && errno == EAGAIN) return std::nullopt;
  std::string packet(std::max<ssize_t>(size, 0), '\0');
  if (size > 0 && recv(socket, packet.data(), packet.size(), MSG_DONTWAIT) < 0) return std::nullopt;
  return packet;
}

void TellSupervisor(ReportKind kind, std::string_view body) {
  SendPacket(kSupervisorSocket, Pack(kind, body));
}

std::string PackVerdict(const comm::Verdict& verdict) {
  return Pack(VerdictHeader{verdict.status.code(), verdict.is_loss, verdict.rank},
              verdict.status.message());
}

comm::Verdict UnpackVerdict(std::string_view body) {
  const auto [header, message] = Unpack<VerdictHeader>(body);
  return {{header.code, std::string(message)}, header.rank, header.is_loss};
}

}  // namespace ingot::job
