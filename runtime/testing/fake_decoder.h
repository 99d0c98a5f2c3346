// Stands in for the context of a generation bundle.
//
// It has two layers, whose keys are hashes. The second layer's depend on all of the first's before
// them, so a block that is stale or wrongly shared changes the logits.

#ifndef INGOT_RUNTIME_TESTING_FAKE_DECODER_H_
#define INGOT_RUNTIME_TESTING_FAKE_DECODER_H_

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "formats/manifest/manifest.h"
#include "runtime/job/sessions/session.h"

namespace ingot {

class FakeDecoder final : public job::Session {
 public:
  static constexpr int64_t kEndToken = 10;
  static constexpr int64_t kNanToken = 11;  // It is never generated, and NaN logits follow it.

  static manifest::Generation Describe(int64_t block_tokens = 4, int64_t table_alignment = 2);
  // What follows `tokens`, computed without a cache. It mostly counts in a circle.
  static std::vector<float> LogitsAfter(std::span<const int64_t> tokens);

  explicit FakeDecoder(const manifest::Generation& model) : model_(model) {}

  Result<job::Answer> Do(const job::Call& call) override;
  void set_poller(Poller* poller) override { poller_ = poller; }

  // Precedes each call, which its error ends.
  std::function<Status(Poller*)> before_call;
  std::vector<int64_t> tokens_by_call;

 private:
  const manifest::Generation model_;
  Poller* poller_ = nullptr;
  std::array<std::vector<uint64_t>, 2> layers_;
  std::vector<float> logits_;
  std::array<int64_t, 2> shape_{};
  TensorView output_;
};

}  // namespace ingot

#endif  // INGOT_RUNTIME_TESTING_FAKE_DECODER_H_
