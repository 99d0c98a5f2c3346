// A head is MessagePack: the index of its kind, and then its fields in order.

#include "runtime/train/servers/messages.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <tuple>
#include <type_traits>
#include <utility>

namespace ingot::train::servers {
namespace {

using Json = nlohmann::json;
using Head = decltype(Message::head);

// clang-format off
auto Fields(Hello& m)           { return std::tie(m.from, m.to, m.process, m.settings, m.attempt); }
auto Fields(Welcome& m)         { return std::tie(m.attempt, m.seed); }
auto Fields(WorkItem& m)          { return std::tie(m.serial, m.step, m.start, m.begin, m.end); }
auto Fields(Push& m)            { return std::tie(m.step, m.serial); }
auto Fields(Measure& m)         { return std::tie(m.serials); }
auto Fields(Apply& m)           { return std::tie(m.step, m.serials, m.hyperparameters, m.norm); }
auto Fields(Reply& m)           { return std::tie(m.norm); }
auto Fields(Report& m)          { return std::tie(m.totals, m.drift, m.reading_seconds); }
auto Fields(Verdict& m)         { return std::tie(m.status, m.is_loss); }
auto Fields(data::Position& m)  { return std::tie(m.epoch, m.sample); }
auto Fields(Drift& m)           { return std::tie(m.kept, m.added); }
auto Fields(Totals& m)          { return std::tie(m.samples, m.loss_sum, m.count, m.predictions,
                                                  m.correct); }
auto Fields(Hyperparameters& m) { return std::tie(m.learning_rate, m.momentum, m.weight_decay,
                                                  m.beta1, m.beta2, m.epsilon, m.clip_norm); }
// clang-format on

template <typename T>
void Append(T& value, Json& list) {
  if constexpr (requires { Fields(value); }) {
    std::apply([&](auto&... fields) { (Append(fields, list), ...); }, Fields(value));
  } else if constexpr (std::is_same_v<T, Status>) {
    list.push_back({value.code(), value.message()});
  } else if constexpr (std::is_same_v<T, std::optional<double>>) {
    list.push_back(value ? Json(*value) : Json());
  } else if constexpr (!std::is_empty_v<T>) {
    list.push_back(Json(value));
  }
}

template <typename T>
void Take(const Json& list, size_t& next, T& value) {
  if constexpr (requires { Fields(value); }) {
    std::apply([&](auto&... fields) { (Take(list, next, fields), ...); }, Fields(value));
  } else if constexpr (std::is_same_v<T, Status>) {
    const Json& pair = list.at(next++);
    value = {std::min(pair.at(0).get<StatusCode>(), StatusCode::kDeadline), pair.at(1)};
  } else if constexpr (std::is_same_v<T, std::optional<double>>) {
    if (const Json& number = list.at(next++); !number.is_null()) value = number.get<double>();
  } else if constexpr (!std::is_empty_v<T>) {
    list.at(next++).get_to(value);
  }
}

template <size_t... kIndices>
std::vector<Head> AllKinds(std::index_sequence<kIndices...>) {
  return {Head(std::in_place_index<kIndices>)...};
}

}  // namespace

comm::WireMessage Encode(const Message& message) {
  Head head = message.head;
  Json list = Json::array({head.index()});
  std::visit([&](auto& kind) { Append(kind, list); }, head);
  comm::WireMessage wire = {.body = message.bucket};
  Json::to_msgpack(list, wire.head);
  return wire;
}

Result<Message> Decode(const comm::WireMessage& wire) try {
  static const std::vector<Head> kKinds =
      AllKinds(std::make_index_sequence<std::variant_size_v<Head>>());
  const Json list = Json::from_msgpack(wire.head);
  size_t next = 0;
  Message message = {kKinds.at(list.at(next++).get<size_t>()), wire.body};
  std::visit([&](auto& kind) { Take(list, next, kind); }, message.head);
  return message;
} catch (const std::exception&) {
  return BadInput("it sent a message that this version of Ingot does not know");
}

}  // namespace ingot::train::servers
