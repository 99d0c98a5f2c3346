#include "compiler/strategy/request.h"

#include <ranges>

#include "base/files/file.h"
#include "base/files/glob.h"
#include "base/option.h"
#include "base/text/join.h"
#include "base/text/json.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

namespace ingot::sharding {
namespace {

using Json = nlohmann::ordered_json;
using llvm::StringRef;

bool IsCount(StringRef word) { return !word.empty() && llvm::all_of(word, llvm::isDigit); }

// Python's tuples, or JSON's lists. A comma may follow the last item.
std::optional<std::map<int64_t, Slicing>> ParseTuples(StringRef given) {
  std::string plain;
  for (const char c : given) {
    if (!llvm::isSpace(c)) plain += c == '[' ? '(' : c == ']' ? ')' : c;
  }
  StringRef text = plain;
  if (!text.consume_front("(") || !text.consume_back(")")) return std::nullopt;
  std::map<int64_t, Slicing> tensors;
  while (text.consume_front("(") && text.contains(')')) {
    auto [words, rest] = text.split(')');
    Slicing& slicing = tensors[std::ssize(tensors)];
    for (StringRef word; !words.empty();) {
      std::tie(word, words) = words.split(',');
      if (word.empty() || word.contains('(')) return std::nullopt;
      slicing.words.emplace(slicing.words.size(), word);
    }
    if (rest.empty() || rest == ",") return tensors;
    if (!rest.consume_front(",")) break;
    text = rest;
  }
  return std::nullopt;
}

Result<Slicing> ToSlicing(const Json& list) {
  const auto is_word = [](const Json& word) {
    return word.is_string() || word.is_number_integer();
  };
  if (!list.is_array() || !std::ranges::all_of(list, is_word)) {
    return BadInput("{} is not a list of counts and axes of the mesh", list.dump());
  }
  Slicing slicing;
  for (const Json& word : list) {
    slicing.words.emplace(slicing.words.size(),
                          word.is_string() ? word.get<std::string>() : word.dump());
  }
  return slicing;
}

Status ToTensors(const Json& given, std::map<int64_t, Slicing>& tensors) {
  if (const auto tuples =
          given.is_string() ? ParseTuples(given.get<std::string>()) : std::nullopt) {
    tensors = *tuples;
    return {};
  }
  if (!given.is_array())
    return BadInput("{} is not a list with a list for each input", given.dump());
  for (size_t position = 0; position < given.size(); ++position) {
    if (given[position].is_null()) continue;
    INGOT_ASSIGN_OR_RETURN(tensors[static_cast<int64_t>(position)], ToSlicing(given[position]));
  }
  return {};
}

Status ToNode(const Json& given, NodeRequest& node) {
  const Json sides = given.is_object() ? given : Json{{"inputs", given}};
  node.lists_all_inputs =
      sides.contains("inputs") && std::ranges::none_of(sides["inputs"], &Json::is_null);
  for (const auto& [key, tensors] : sides.items()) {
    if (key != "inputs" && key != "outputs")
      return BadInput(R"("{}" is not "inputs" or "outputs")", key);
    INGOT_RETURN_IF_ERROR(ToTensors(tensors, key == "inputs" ? node.inputs : node.outputs));
  }
  return {};
}

Result<Request> ToRequest(const Json& root, const std::string& path) {
  if (!root.is_object()) return BadInput("it is not a JSON object");
  Request request;
  for (const auto& [key, value] : root.items()) {
    if (key == "mesh" && value.is_string()) {
      INGOT_ASSIGN_OR_RETURN(request.mesh, Mesh::Parse(value.get<std::string>()));
    } else if (key == "nodes" && value.is_object()) {
      for (const auto& [name, tensors] : value.items()) {
        INGOT_RETURN_IF_ERROR(ToNode(tensors, request.nodes.emplace_back(path, name))
                                  .At(std::format("node '{}'", name)));
      }
    } else if (key == "tensors" && value.is_object()) {
      for (const auto& [name, words] : value.items()) {
        INGOT_ASSIGN_OR_RETURN(request.tensors[name], ToSlicing(words));
      }
    } else {
      return BadInput(R"("{}" is not the text "mesh", or the object "nodes" or "tensors")", key);
    }
  }
  return request;
}

Json ToJson(const Slicing& slicing) {
  Json list = Json::array();
  for (const auto& [axis, word] : slicing.words) {
    list.push_back(IsCount(word) ? Json::parse(word) : Json(word));
  }
  return list;
}

Json ToJson(const std::map<int64_t, Slicing>& tensors) {
  Json list = Json::array();
  for (const auto& [position, slicing] : tensors) list[position] = ToJson(slicing);
  return list;
}

std::string Line(const std::string& name, const Json& value) {
  const auto text = [](const Json& json) {
    return json.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
  };
  return std::format("\n    {}: {}", text(name), text(value));
}

}  // namespace

bool NodeRequest::Matches(const std::string& node) const { return MatchesGlob(pattern, node); }

const NodeRequest* Request::For(const std::string& node) const {
  for (const NodeRequest& request : std::views::reverse(nodes)) {
    if (request.Matches(node)) return &request;
  }
  return nullptr;
}

Result<NodeRequest> ParseShardFlag(std::string_view text) {
  const auto [name, tuples] = StringRef(text).rsplit('=');
  const auto tensors = ParseTuples(tuples);
  if (name.empty() || !tensors) {
    return BadInput("{}: '{}' is not NODE=((2,4),(4,1)), with a tuple for each input",
                    Option("shard"), text);
  }
  return NodeRequest{INGOT_OPTION("shard"), name.str(), *tensors};
}

Result<Request> ReadStrategyFile(const std::string& path) {
  INGOT_ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  const Result<Json> json = ParseJson(text);
  Result<Request> request = json.ok() ? ToRequest(*json, path) : json.status();
  return request.ok() ? request
                      : request.status().At(std::format("{} '{}'", Option("strategy"), path));
}

// With a line for each node and tensor, which suits an editor better than JSON's usual layouts do.
Status WriteStrategyFile(const std::string& path, const Request& request) {
  const std::string nodes = Join(request.nodes, ",", [](const NodeRequest& node) {
    if (node.outputs.empty()) return Line(node.pattern, ToJson(node.inputs));
    return Line(node.pattern, {{"inputs", ToJson(node.inputs)}, {"outputs", ToJson(node.outputs)}});
  });
  const std::string tensors = Join(request.tensors, ",", [](const auto& tensor) {
    return Line(tensor.first, ToJson(tensor.second));
  });
  return WriteFile(
      path,
      AsBytes(std::format(
          "{{\n  \"mesh\": \"{}\",\n  \"nodes\": {{{}\n  }},\n  \"tensors\": {{{}\n  }}\n}}\n",
          request.mesh->ToString(), nodes, tensors)));
}

}  // namespace ingot::sharding
