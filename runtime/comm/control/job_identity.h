// The key pair that a job's token stands for.
//
// Every process derives the same key and the same self-signed certificate from the token. Both
// ends of a TLS connection present that certificate and trust no other, so each proves that it has
// the token, and the token itself is never sent.

#ifndef INGOT_RUNTIME_COMM_CONTROL_JOB_IDENTITY_H_
#define INGOT_RUNTIME_COMM_CONTROL_JOB_IDENTITY_H_

#include <string>
#include <string_view>

#include "base/status.h"

namespace ingot::comm {

struct JobIdentity {
  // The host name in the certificate. No public authority may sign for `.invalid`.
  static constexpr char kName[] = "job.ingot.invalid";

  static Result<JobIdentity> Derive(std::string_view token);

  // As PEM text.
  std::string key;
  std::string certificate;
};

}  // namespace ingot::comm

#endif  // INGOT_RUNTIME_COMM_CONTROL_JOB_IDENTITY_H_
