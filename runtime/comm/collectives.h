// The collective steps of one entry point, as transfers on an engine.

#ifndef INGOT_RUNTIME_COMM_COLLECTIVES_H_
#define INGOT_RUNTIME_COMM_COLLECTIVES_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/status.h"
#include "formats/manifest/manifest.h"
#include "runtime/comm/engine.h"
#include "runtime/comm/group.h"

namespace ingot::comm {

// It allocates nothing after Open.
class Collectives {
 public:
  // A step's source or result.
  struct Buffer {
    std::span<const std::byte> bytes;
    int64_t rows = 0;
  };

  explicit Collectives(Group& group) : group_(group) {}

  // All ranks call it. `engine` may be null if there is no collective.
  Status Open(const manifest::EntryPoint& entry, Engine* engine);

  // Both take the position of a CollectiveStep. Await does nothing if that is over.
  Status Start(size_t position, Buffer source, Buffer result);
  Status Await(size_t position);

  // Whether the caller should call Progress now and then.
  bool need_progress() const { return running_ > 0 && engine_->needs_progress(); }
  void Progress() { engine_->Progress(); }

 private:
  struct Blocks {
    std::vector<int64_t> counts;
    std::vector<int64_t> offsets;
  };

  struct Route {
    const manifest::Collective* collective = nullptr;
    std::string what;
    std::vector<int64_t> members;
    size_t self = 0;  // Positions in `members`.
    size_t to = 0;    // These two are for a permutation.
    size_t from = 0;
    Blocks source;
    Blocks result;
    std::unique_ptr<Channel> channel;
    bool running = false;
  };

  Route MakeRoute(const manifest::Step& step) const;
  Result<Transfer> Plan(Route& route, Buffer source, Buffer result) const;
  bool Divide(const Route& route, int64_t rows, Blocks& blocks, Side& side) const;

  Group& group_;
  Engine* engine_ = nullptr;
  std::map<size_t, Route> routes_;  // By position.
  int running_ = 0;
};

}  // namespace ingot::comm

#endif  // INGOT_RUNTIME_COMM_COLLECTIVES_H_
