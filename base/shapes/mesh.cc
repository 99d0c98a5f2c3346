#include "base/shapes/mesh.h"

#include <algorithm>
#include <cctype>
#include <ranges>
#include <utility>

#include "base/text/join.h"
#include "base/text/units.h"

namespace ingot {
namespace {

bool IsIdentifier(std::string_view name) {
  const auto is_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  return !name.empty() && std::isdigit(static_cast<unsigned char>(name[0])) == 0 &&
         std::ranges::all_of(name, is_word);
}

std::string_view Trimmed(std::string_view text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  return text;
}

}  // namespace

Mesh::Mesh(std::vector<MeshAxis> axes) : axes_(std::move(axes)) {
  for (const MeshAxis& axis : axes_) ranks_ *= axis.size;
  int64_t stride = ranks_;
  for (size_t axis = 0; axis < axes_.size(); ++axis) {
    for (int64_t rest = axes_[axis].size, prime = 2; rest > 1; rest /= prime) {
      while (rest % prime != 0) ++prime;
      stride /= prime;
      sub_axes_.push_back({prime, stride, axis});
    }
  }
}

Status Mesh::Check(std::span<const MeshAxis> axes) {
  int64_t ranks = 1;
  for (const auto& [name, size] : axes) {
    if (!IsIdentifier(name)) {
      return BadInput("'{}' cannot name an axis; use letters, sub-axes and underscores", name);
    }
    if (std::ranges::count(axes, name, &MeshAxis::name) > 1) {
      return BadInput("two axes are named '{}'", name);
    }
    if (size < 1 || size > kMaxRanks / ranks) {
      return BadInput("a mesh has from 1 to {} devices", kMaxRanks);
    }
    ranks *= size;
  }
  return {};
}

Result<Mesh> Mesh::Parse(std::string_view text) {
  std::vector<MeshAxis> axes;
  for (const auto part : std::views::split(text, ',')) {
    const std::string_view axis(part.begin(), part.end());
    const size_t equals = axis.find('=');
    if (equals == std::string_view::npos) return BadInput("'{}' is not NAME=SIZE,...", text);
    const std::string name(Trimmed(axis.substr(0, equals)));
    INGOT_ASSIGN_OR_RETURN(const int size, ParseCount(Trimmed(axis.substr(equals + 1)), name));
    axes.push_back({name, size});
  }
  if (axes.empty()) return BadInput("'' is not NAME=SIZE,...");
  INGOT_RETURN_IF_ERROR(Check(axes));
  return Mesh(std::move(axes));
}

int64_t Mesh::GroupSize(std::span<const SubAxisId> sub_axes) const {
  int64_t size = 1;
  for (const SubAxisId sub_axis : sub_axes) size *= sub_axes_[sub_axis].radix;
  return size;
}

std::vector<int64_t> Mesh::Group(int64_t rank, std::span<const SubAxisId> sub_axes) const {
  std::vector<int64_t> group = {rank};
  for (const SubAxisId sub_axis : sub_axes) {
    std::vector<int64_t> wider;
    for (const int64_t member : group) {
      for (int64_t value = 0; value < sub_axes_[sub_axis].radix; ++value) {
        wider.push_back(member + (value - Coordinate(rank, sub_axis)) * sub_axes_[sub_axis].stride);
      }
    }
    group = std::move(wider);
  }
  return group;
}

std::vector<SubAxisId> Mesh::SubAxesOf(size_t axis) const {
  std::vector<SubAxisId> sub_axes;
  for (SubAxisId sub_axis = 0; sub_axis < sub_axes_.size(); ++sub_axis) {
    if (sub_axes_[sub_axis].axis == axis) sub_axes.push_back(sub_axis);
  }
  return sub_axes;
}

std::string Mesh::NameOf(std::span<const SubAxisId> sub_axes) const {
  std::vector<std::string> names;
  while (!sub_axes.empty()) {
    const size_t axis = sub_axes_[sub_axes.front()].axis;
    const std::vector<SubAxisId> all = SubAxesOf(axis);
    const bool is_whole = std::ranges::equal(sub_axes | std::views::take(all.size()), all);
    names.push_back(is_whole ? axes_[axis].name
                             : std::format("{}.{}", axes_[axis].name, sub_axes[0] - all[0]));
    sub_axes = sub_axes.subspan(is_whole ? all.size() : 1);
  }
  return Join(names, "+");
}

Result<std::vector<SubAxisId>> Mesh::SubAxesNamed(std::string_view name) const {
  std::vector<SubAxisId> sub_axes;
  for (const auto part : std::views::split(name, '+')) {
    const std::string_view word(part.begin(), part.end());
    const auto axis = std::ranges::find(axes_, word.substr(0, word.find('.')), &MeshAxis::name);
    const size_t before = sub_axes.size();
    for (const SubAxisId sub_axis : SubAxesOf(axis - axes_.begin())) {
      const size_t place = sub_axis - SubAxesOf(axis - axes_.begin()).front();
      if (word == axis->name || word == std::format("{}.{}", axis->name, place)) {
        sub_axes.push_back(sub_axis);
      }
    }
    if (sub_axes.size() == before && (axis == axes_.end() || word != axis->name)) {
      return BadInput("the mesh {} has no axis '{}'", ToString(), word);
    }
  }
  return sub_axes;
}

std::string Mesh::ToString() const {
  return Join(axes_, ",",
              [](const MeshAxis& axis) { return std::format("{}={}", axis.name, axis.size); });
}

Block BlockOf(int64_t rows, const Mesh& mesh, std::span<const SubAxisId> sub_axes, int64_t rank) {
  Block block{0, rows};
  for (const SubAxisId sub_axis : sub_axes) {
    const int64_t radix = mesh.sub_axes()[sub_axis].radix;
    const int64_t part = mesh.Coordinate(rank, sub_axis);
    block.begin += part * (block.size / radix) + std::min(part, block.size % radix);
    block.size = block.size / radix + (part < block.size % radix ? 1 : 0);
  }
  return block;
}

}  // namespace ingot
