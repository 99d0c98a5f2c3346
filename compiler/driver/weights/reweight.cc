#include "compiler/driver/weights/reweight.h"

#include <map>

#include "base/hash.h"
#include "base/option.h"
#include "base/text/join.h"
#include "compiler/driver/weights/kept_parts.h"
#include "compiler/driver/weights/recipe.h"
#include "compiler/driver/weights/weight_sections.h"
#include "formats/abi/cuda_abi.h"
#include "formats/bundle/bundle_writer.h"

namespace ingot {
namespace {

using manifest::SectionId;

// Refuses a new value for a tensor that cannot change. With its old one, it may still be needed.
Result<Weights> MatchInitializers(std::span<const Tensor> tensors,
                                  std::span<const manifest::Initializer> initializers) {
  if (tensors.empty()) return BadInput("there are none");
  if (initializers.empty()) return BadInput("the bundle knows of no ONNX initializers");
  std::map<std::string_view, const manifest::Initializer*> by_name;
  for (const manifest::Initializer& each : initializers) by_name[each.name] = &each;

  Weights weights;
  std::vector<std::string> unknown;
  std::vector<std::string> fixed;
  for (const Tensor& tensor : tensors) {
    const manifest::Initializer* own = by_name[tensor.name];
    if (own == nullptr) {
      unknown.push_back(tensor.name);
    } else if (tensor.type != own->type || tensor.shape != own->shape) {
      return BadInput("weight '{}': expected {}, given {}", tensor.name,
                      TypeText(own->type, own->shape), TypeText(tensor.type, tensor.shape));
    } else if (own->checksum.empty() || own->checksum == Hash(tensor.data.bytes).Hex()) {
      weights.emplace(tensor.name, HostTensor(tensor.type, tensor.shape, tensor.data.bytes.data(),
                                              tensor.data.owner));
    } else {
      fixed.push_back(tensor.name);
    }
  }
  if (!unknown.empty()) {
    return BadInput(
        "the model has no initializer {}; rename or remove such tensors. Its names read "
        "like '{}'",
        QuoteFirstFew(unknown), initializers.front().name);
  }
  if (fixed.empty()) return weights;
  return BadInput(
      "{} cannot change: a single number, a small or uniform tensor of integers, or what decides a "
      "shape, is compiled into the code, and "
      "a tensor with no effect, such as a running mean in training mode, is left out; compile a "
      "model that has the new values, such as training writes with {}",
      QuoteFirstFew(fixed), Option("save FILE.onnx"));
}

// Each method moves the sections that its argument names to the new bundle, and renumbers them.
class Rewriter {
 public:
  Rewriter(const Bundle& bundle, const Weights& weights, BundleWriter& writer)
      : bundle_(bundle), weights_(weights), writer_(writer) {}

  Status Move(manifest::Manifest& manifest) {
    if (manifest.training) {
      INGOT_RETURN_IF_ERROR(MoveEach(manifest.training->parameters));
      INGOT_RETURN_IF_ERROR(MoveEach(manifest.training->onnx));
    }
    return MoveEach(manifest.programs);
  }

 private:
  template <typename Item>
  Status MoveEach(std::vector<Item>& items) {
    for (Item& item : items) INGOT_RETURN_IF_ERROR(Move(item));
    return {};
  }

  Status Move(SectionId& id) {
    INGOT_ASSIGN_OR_RETURN(const SharedBytes contents, bundle_.ReadSection(id));
    INGOT_ASSIGN_OR_RETURN(id, writer_.AddSection(contents.bytes));
    return {};
  }

  Status Move(manifest::Parameter& parameter) {
    if (!parameter.in_model()) return {};
    if (const auto given = weights_.find(parameter.name); given != weights_.end()) {
      parameter.shards.clear();
      return WriteParameter(given->second.bytes(), bundle_.mesh(), parameter, writer_);
    }
    INGOT_RETURN_IF_ERROR(Move(parameter.initial));
    return MoveEach(parameter.shards);
  }

  Status Move(manifest::Program& program) {
    INGOT_RETURN_IF_ERROR(CudaArchitecture(program.target) ? MoveEach(program.cubins)
                                                           : Move(program.code));
    return MoveEach(program.entry_points);
  }

  Status Move(manifest::EntryPoint& entry) {
    WeightSections prepared;
    for (const SectionId recipe : entry.recipe) {
      INGOT_ASSIGN_OR_RETURN(const SharedBytes text, bundle_.ReadSection(recipe));
      INGOT_ASSIGN_OR_RETURN(const Graph graph, ReadRecipe(AsText(text.bytes), weights_, context_));
      INGOT_ASSIGN_OR_RETURN(WeightSections blended,
                             WriteAroundKeptParts(graph, entry, bundle_, writer_));
      INGOT_ASSIGN_OR_RETURN(prepared, WeightWriter(bundle_.mesh(), writer_).Write(graph));
      prepared.merge(blended);
    }
    for (manifest::Buffer& buffer : entry.buffers) {
      if (buffer.kind != manifest::Buffer::Kind::kWeight) continue;
      if (const auto fresh = prepared.find(buffer.prepared); fresh != prepared.end()) {
        const std::vector<SectionId>& shards = fresh->second;
        buffer.source = shards.front();
        buffer.shards = llvm::all_equal(shards) ? std::vector<SectionId>() : shards;
      } else {
        INGOT_RETURN_IF_ERROR(Move(buffer.source));
        INGOT_RETURN_IF_ERROR(MoveEach(buffer.shards));
      }
    }
    return MoveEach(entry.recipe);
  }

  const Bundle& bundle_;
  const Weights& weights_;
  BundleWriter& writer_;
  mlir::MLIRContext context_{mlir::MLIRContext::Threading::DISABLED};
};

}  // namespace

Status Reweight(Bundle bundle, std::span<const Tensor> weights, const FileWatch& sources,
                const std::string& output) {
  INGOT_ASSIGN_OR_RETURN(const Weights changed,
                         MatchInitializers(weights, bundle.manifest().initializers));
  // Damage must not pass into the new bundle under a fresh checksum.
  for (auto rank = static_cast<int>(bundle.mesh().ranks()); rank-- > 0;) {
    INGOT_RETURN_IF_ERROR(bundle.SelectRank(rank));
  }
  INGOT_ASSIGN_OR_RETURN(BundleWriter writer, BundleWriter::Create(output));
  manifest::Manifest manifest = bundle.manifest();
  for (manifest::Initializer& initializer : manifest.initializers) {
    const auto given = changed.find(initializer.name);
    if (given != changed.end()) initializer.digest = Hash(given->second.bytes()).Hex();
  }
  INGOT_RETURN_IF_ERROR(Rewriter(bundle, changed, writer).Move(manifest));
  INGOT_RETURN_IF_ERROR(sources.CheckUnchanged());
  return writer.Finish(manifest);
}

}  // namespace ingot
