// What a user asks of the layouts, before it is checked against a graph.

#ifndef INGOT_COMPILER_STRATEGY_REQUEST_H_
#define INGOT_COMPILER_STRATEGY_REQUEST_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/shapes/mesh.h"

namespace ingot::sharding {

// A word for each axis of a tensor: a count of slices, or what layout_text.h describes.
struct Slicing {
  std::map<int64_t, std::string> words;  // By axis. A negative one counts from the end.
  bool lists_all_axes = true;            // Otherwise the others are whole.
};

struct NodeRequest {
  bool Matches(const std::string& node) const;

  std::string source;                 // "--shard", or a file's name.
  std::string pattern;                // A node's name, or a glob.
  std::map<int64_t, Slicing> inputs;  // By position.
  std::map<int64_t, Slicing> outputs;
  bool lists_all_inputs = true;  // Otherwise the others are open.
};

struct Request {
  // The one that counts for a node: the last that matches.
  const NodeRequest* For(const std::string& node) const;

  std::optional<Mesh> mesh;
  std::vector<NodeRequest> nodes;
  std::map<std::string, Slicing> tensors;  // Inputs and parameters, by name.
};

// "NODE=((2,4),(4,1))"
Result<NodeRequest> ParseShardFlag(std::string_view text);

// The file is JSON: see docs/parallelism.md.
Result<Request> ReadStrategyFile(const std::string& path);
Status WriteStrategyFile(const std::string& path, const Request& request);

}  // namespace ingot::sharding

#endif  // INGOT_COMPILER_STRATEGY_REQUEST_H_
