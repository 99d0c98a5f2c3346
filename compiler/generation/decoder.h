// Makes the graph of a generation bundle from an exported decoder.
//
// The decoder is imported for a single token after `past` others, where its masks and positions
// reduce to simple arithmetic. The passes in compiler/passes/generation then make that graph serve
// a run of tokens from many sequences.

#ifndef INGOT_COMPILER_GENERATION_DECODER_H_
#define INGOT_COMPILER_GENERATION_DECODER_H_

#include "compiler/frontend/model_file.h"
#include "compiler/frontend/model_folder.h"
#include "formats/manifest/manifest.h"

namespace ingot {

struct GenerationOptions {
  bool empty() const { return cache_type.empty() && !context; }

  std::string cache_type;          // "f32", "f16" or "int8". Empty for the model's own.
  std::optional<int64_t> context;  // The most tokens in a sequence, if less than the model allows.
};

// Whether the model takes a KV cache, and gives it back.
bool HasKvCache(const ModelFile& file);

// Fills in `description`.
Result<ImportedModel> ImportDecoder(ModelFile& file, const ModelFolder& folder,
                                    const GenerationOptions& options, const ImportOptions& import,
                                    manifest::Generation& description);

}  // namespace ingot

#endif  // INGOT_COMPILER_GENERATION_DECODER_H_
