// What a supervisor and each of its ranks tell each other, over a socket that keeps packets whole.
// Both ends come from one build, so a packet is a plain struct and then some text.

#ifndef INGOT_RUNTIME_JOB_PACKET_H_
#define INGOT_RUNTIME_JOB_PACKET_H_

#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "runtime/comm/control/member.h"

namespace ingot::job {

// A rank's end of the socket, and the variable that holds the id of its supervisor's process.
inline constexpr int kSupervisorSocket = 3;
inline constexpr char kSupervisorVariable[] = "INGOT_SUPERVISOR";

template <typename Header>
std::string Pack(const Header& header, std::string_view text = {}) {
  static_assert(std::is_trivially_copyable_v<Header>);
  return std::string(reinterpret_cast<const char*>(&header), sizeof(header)).append(text);
}

template <typename Header>
std::pair<Header, std::string_view> Unpack(std::string_view packet) {
  Header header{};
  packet.remove_prefix(packet.copy(reinterpret_cast<char*>(&header), sizeof(header)));
  return {header, packet};
}

// Cuts off a packet of over 64 KiB. Any thread may call it, and it raises no SIGPIPE.
bool SendPacket(int socket, std::string_view packet);
// Never waits. Gives nothing if no packet has come, and an empty one if the peer has hung up.
std::optional<std::string> ReceivePacket(int socket);

// The header of a rank's packets.
enum class ReportKind : uint8_t {
  kFailure,   // The job's verdict, just before the rank exits.
  kWillSave,  // It asks for the time to make a last save, should the job fail.
  kNote,
  kStarted,  // These two are for a RemoteModel.
  kReply,
};

void TellSupervisor(ReportKind kind, std::string_view body = {});

std::string PackVerdict(const comm::Verdict& verdict);
comm::Verdict UnpackVerdict(std::string_view body);

// The rank that makes the last save: the lowest that is not lost.
inline int SavingRank(const comm::Verdict& verdict) {
  return verdict.is_loss && verdict.rank == 0 ? 1 : 0;
}

}  // namespace ingot::job

#endif  // INGOT_RUNTIME_JOB_PACKET_H_
