#include "runtime/comm/collectives.h"

#include <algorithm>

#include "formats/manifest/collective.h"
#include "runtime/comm/waiting.h"

namespace ingot::comm {
namespace {

using enum manifest::Collective::Kind;

// The rank whose sub-axes `to` have the values that the sub-axes `from` have in `rank`.
int64_t Moved(const Mesh& mesh, int64_t rank, std::span<const SubAxisId> from,
              std::span<const SubAxisId> to) {
  int64_t moved = rank;
  for (size_t i = 0; i < to.size(); ++i) {
    moved += (mesh.Coordinate(rank, from[i]) - mesh.Coordinate(rank, to[i])) *
             mesh.sub_axes()[to[i]].stride;
  }
  return moved;
}

}  // namespace

Status Collectives::Open(const manifest::EntryPoint& entry, Engine* engine) {
  engine_ = engine;
  for (size_t position = 0; position < entry.steps.size(); ++position) {
    if (!entry.steps[position].Is<manifest::CollectiveStep>()) continue;
    Route& route = routes_[position] = MakeRoute(entry.steps[position]);
    INGOT_ASSIGN_OR_RETURN(route.channel, engine_->Open(route.members));
  }
  return {};
}

Collectives::Route Collectives::MakeRoute(const manifest::Step& step) const {
  const manifest::Collective& collective = step.As<manifest::CollectiveStep>()->collective;
  const Mesh& mesh = group_.mesh();
  Route route{&collective, std::string(Name(collective.kind)),
              mesh.Group(group_.rank(), collective.sub_axes)};
  if (!step.nodes.empty()) route.what += std::format(" for node '{}'", step.nodes.front());
  const auto position_of = [&](int64_t rank) -> size_t {
    return std::ranges::find(route.members, rank) - route.members.begin();
  };
  route.self = position_of(group_.rank());
  if (collective.kind == kPermute) {
    route.to = position_of(Moved(mesh, group_.rank(), collective.sources, collective.sub_axes));
    route.from = position_of(Moved(mesh, group_.rank(), collective.sub_axes, collective.sources));
  }
  const std::vector<int64_t> zeros(route.members.size());
  route.source = route.result = {zeros, zeros};
  return route;
}

Status Collectives::Start(size_t position, Buffer source, Buffer result) {
  Route& route = routes_.at(position);
  INGOT_ASSIGN_OR_RETURN(const Transfer transfer, Plan(route, source, result));
  // Of any other kind, what is empty here is empty for all members.
  if (transfer.kind != Transfer::Kind::kAllToAll && source.bytes.empty() && result.bytes.empty()) {
    return {};
  }
  INGOT_RETURN_IF_ERROR(Explain(*group_.membership(), route.what, route.channel->Start(transfer)));
  route.running = true;
  ++running_;
  return {};
}

Status Collectives::Await(size_t position) {
  Route& route = routes_.at(position);
  if (!std::exchange(route.running, false)) return {};
  --running_;
  return comm::Await(*group_.membership(), route.what, [&] { return route.channel->Test(); });
}

Result<Transfer> Collectives::Plan(Route& route, Buffer source, Buffer result) const {
  const manifest::Collective& collective = *route.collective;
  const ElementType type = IsSum(collective.kind) ? collective.type : ElementType::kU8;
  const auto side = [&](Buffer buffer) {
    return Side{const_cast<std::byte*>(buffer.bytes.data()),
                std::ssize(buffer.bytes) / ByteSize(type)};
  };
  Transfer transfer{Transfer::Kind::kAllToAll, type, side(source), side(result), route.what};
  Side& from = transfer.source;
  Side& to = transfer.result;
  bool fits = true;
  switch (collective.kind) {
    case kAllReduce:
      transfer.kind = Transfer::Kind::kAllReduce;
      fits = from.count == to.count;
      break;
    case kReduceScatter:
      transfer.kind = Transfer::Kind::kReduceScatter;
      fits = Divide(route, source.rows, route.source, from) && from.counts[route.self] == to.count;
      break;
    case kAllGather:
      transfer.kind = Transfer::Kind::kAllGather;
      fits = Divide(route, result.rows, route.result, to) && to.counts[route.self] == from.count;
      break;
    case kAllToAll:
      fits = Divide(route, source.rows, route.source, from) &&
             Divide(route, result.rows, route.result, to) &&
             from.counts[route.self] == to.counts[route.self];
      break;
    case kPermute:
      route.source.counts[route.to] = from.count;
      route.result.counts[route.from] = to.count;
      from = {from.data, from.count, route.source.counts, route.source.offsets};
      to = {to.data, to.count, route.result.counts, route.result.offsets};
      fits = from.counts[route.self] == to.counts[route.self];
      break;
  }
  if (fits) return transfer;
  return BadInput("the bundle's {} does not fit its buffers: {} bytes in {} rows, and {} in {}",
                  route.what, source.bytes.size(), source.rows, result.bytes.size(), result.rows);
}

// Returns false if `side` does not have that many rows.
bool Collectives::Divide(const Route& route, int64_t rows, Blocks& blocks, Side& side) const {
  if (rows < 0 || (rows == 0 ? side.count : side.count % rows) != 0) return false;
  const int64_t row = rows == 0 ? 0 : side.count / rows;
  for (size_t i = 0; i < route.members.size(); ++i) {
    const Block block = BlockOf(rows, group_.mesh(), route.collective->sub_axes, route.members[i]);
    blocks.counts[i] = block.size * row;
    blocks.offsets[i] = block.begin * row;
  }
  side.counts = blocks.counts;
  side.offsets = blocks.offsets;
  return true;
}

}  // namespace ingot::comm
