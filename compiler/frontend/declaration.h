// What a model's file says about itself, whether or not the model compiles.

#ifndef INGOT_COMPILER_FRONTEND_DECLARATION_H_
#define INGOT_COMPILER_FRONTEND_DECLARATION_H_

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace ingot {

struct DeclaredAxis {
  int64_t size = -1;  // Negative if dynamic.
  std::string label;
  std::string denotation;  // "DATA_BATCH"
};

// An input or an output.
struct DeclaredValue {
  std::string name;
  // In ONNX's notation, such as "tensor(float)" or "seq(map(int64,tensor(float)))", or else empty.
  std::string type;
  std::optional<std::vector<DeclaredAxis>> shape;
  bool has_initializer = false;
};

struct Declaration {
  std::vector<DeclaredValue> inputs;
  std::vector<DeclaredValue> outputs;
  std::string producer;
  std::string domain;
  std::optional<int64_t> version;
  std::string description;
  std::string graph_name;
  std::string graph_description;
  std::map<std::string, std::string> metadata;
  std::set<std::string> external_data;  // The files, as the model names them.
};

}  // namespace ingot

#endif  // INGOT_COMPILER_FRONTEND_DECLARATION_H_
