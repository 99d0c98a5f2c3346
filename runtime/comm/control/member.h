// A membership as its owner sees it: from joining the job to hearing how it ended.

#ifndef INGOT_RUNTIME_COMM_CONTROL_MEMBER_H_
#define INGOT_RUNTIME_COMM_CONTROL_MEMBER_H_

#include <chrono>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "base/status.h"
#include "base/text/units.h"
#include "runtime/comm/control/address.h"
#include "runtime/comm/membership.h"

namespace ingot::comm {

struct Deadlines {
  Seconds silence = std::chrono::seconds(60);     // A peer not heard for this long is lost.
  Seconds connect = std::chrono::minutes(5);      // For all ranks to join.
  Seconds collective = std::chrono::minutes(30);  // For a peer that is alive, but does not come.
};

// Who is admitted to a server, and who can read what they say.
struct Security {
  std::string token;
  std::string default_token_file;  // Where the token is from, if the user has named none.
  // PEM text, for servers that prove themselves by certificates of their own. Only they need the
  // last two.
  std::string authority;
  std::string certificate;
  std::string key;
};

// Where a process stands in its job.
struct Place {
  int rank = 0;
  int size = 1;
  Address coordinator;
  // Known in advance, from the launcher. The coordinator is then on loopback, whatever its name.
  bool is_on_one_host = false;
};

// What all ranks must agree on, by names that an error can show: "--lr", "bundle".
using Settings = std::map<std::string, std::string>;

// How a job ended. All ranks that the coordinator can reach get the same, except
// for where each says that it stood itself.
struct Verdict {
  Status status;
  int rank = -1;         // The one at fault, if that is known.
  bool is_loss = false;  // Of a rank or a link: another attempt may succeed.
};

struct MemberOptions {
  Place place;
  Settings settings;
  Deadlines deadlines;
  Security security;
  bool is_first_attempt = true;
  bool is_last_attempt = true;

  std::function<void(std::string_view)> note = [](std::string_view) {};
  // Polled while the job forms. An error gives up.
  std::function<Status()> check_stop = [] { return Status(); };
  // Called on a thread of the member's own, when the job has failed and its ranks have been told.
  // It need not return.
  std::function<void(const Verdict&)> on_failure = [](const Verdict&) {};
};

class Member : public Membership {
 public:
  // Waits until all ranks have joined. Whatever it returns, Leave comes next.
  virtual Status Join() = 0;

  // Success waits for the other ranks, and so does kDeadline, which stands for an orderly stop.
  // Any other `outcome` fails the job.
  virtual Verdict Leave(const Status& outcome) = 0;

  // For a job that outlives a failed call. All ranks give a call the same number, from 1. Once any
  // rank has aborted it, Check fails on each until that rank ends the call.
  virtual void BeginCall(uint64_t number) = 0;
  virtual void AbortCall() = 0;
  virtual bool is_call_aborted() const = 0;
  void EndCall() { BeginCall(0); }
};

}  // namespace ingot::comm

#endif  // INGOT_RUNTIME_COMM_CONTROL_MEMBER_H_
