#include "runtime/comm/assembler.h"

#include <numeric>

namespace ingot::comm {

Status Assembler::Assemble(const TensorView& tensor, std::span<const manifest::Split> splits,
                           int owner, std::byte* whole, std::string_view what) {
  for (auto* list : {&sent_, &received_, &offsets_, &zeros_}) list->assign(group_.size(), 0);
  if (IsFirstHolder(splits, group_.mesh(), group_.rank())) sent_[owner] = std::ssize(tensor.data);

  bool in_place = true;
  if (group_.rank() == owner) {
    INGOT_ASSIGN_OR_RETURN(in_place, PlanArrivals(tensor, splits));
  }
  const int64_t total = std::reduce(received_.begin(), received_.end());
  std::byte* const arrivals = in_place ? whole : staging_.bytes().data();

  INGOT_RETURN_IF_ERROR(group_.Run(
      {.kind = Transfer::Kind::kAllToAll,
       .source = {const_cast<std::byte*>(tensor.data.data()), sent_[owner], sent_, zeros_},
       .result = {arrivals, total, received_, offsets_},
       .what = what}));
  for (int rank = 0; !in_place && rank < group_.size(); ++rank) {
    if (received_[rank] > 0) shards_[rank].Put(arrivals + offsets_[rank], whole);
  }
  return {};
}

Result<bool> Assembler::PlanArrivals(const TensorView& tensor,
                                     std::span<const manifest::Split> splits) {
  shards_.resize(group_.size());
  for (auto* list : {&received_, &offsets_}) list->assign(group_.size(), 0);
  bool in_place = true;
  for (int rank = 0; rank < group_.size(); ++rank) {
    if (!IsFirstHolder(splits, group_.mesh(), rank)) continue;
    Shard& shard = shards_[rank];
    INGOT_RETURN_IF_ERROR(shard.Assign(tensor.type, tensor.shape, splits, group_.mesh(), rank));
    received_[rank] = shard.bytes();
    offsets_[rank] = shard.offset();
    in_place = in_place && shard.is_contiguous();
  }
  if (!in_place) {
    std::exclusive_scan(received_.begin(), received_.end(), offsets_.begin(), int64_t{0});
    INGOT_RETURN_IF_ERROR(
        staging_.Reserve(offsets_.back() + received_.back(), "shards of a tensor"));
  }
  return in_place;
}

}  // namespace ingot::comm
