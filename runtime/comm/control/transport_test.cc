// A process that has used a transport must be able to exit safely.

#include "runtime/comm/control/transport.h"

#include <grpc/event_engine/event_engine.h>
#include <gtest/gtest.h>
#include <openssl/crypto.h>

#include <cstdlib>
#include <memory>

namespace ingot::comm {
namespace {

// Runs `check` in a new process, in which no other test has used gRPC or OpenSSL, and exits there.
void ExpectInNewProcess(bool (*check)()) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(std::exit(check() ? EXIT_SUCCESS : EXIT_FAILURE),
              ::testing::ExitedWithCode(EXIT_SUCCESS), "");
}

TEST(TransportDeathTest, TheThreadsOfGrpcOutliveTheLastTransport) {
  ExpectInNewProcess([] {
    std::weak_ptr<grpc_event_engine::experimental::EventEngine> engine;
    if (const Result<Transport> transport = Transport::Create({.token = "secret"});
        transport.ok()) {
      engine = grpc_event_engine::experimental::GetDefaultEventEngine();
    }
    return !engine.expired();
  });
}

TEST(TransportDeathTest, OpenSslDoesNotCleanUpAtExit) {
  ExpectInNewProcess([] {
    return Transport::Create({.token = "secret"}).ok() &&
           OPENSSL_atexit([] { std::_Exit(EXIT_FAILURE); }) == 1;
  });
}

}  // namespace
}  // namespace ingot::comm
