// How the engine calls `predict` of a generation bundle.
//
// A call is a flat run of tokens from any number of sequences. The KV cache is a pool of blocks,
// each of which holds `Generation::block_tokens` neighbouring positions of one sequence, for all
// layers. The pool is the entry point's states. A call first writes each token's keys and values to
// its block, and each token then attends to its sequence up to its own position.
//
// With blocks of 32 tokens and a `table_alignment` of 2, this call reads three tokens of one
// sequence and decodes another:
//
//   tokens       [17, 4, 93,  8]
//   positions    [ 0, 1,  2, 40]
//   table_starts [ 0, 0,  0,  2]
//   block_table  [ 5, 5,  3,  9]   The first sequence has block 5, and the second has 3 and 9.
//   wanted       [ 2, 3]
//
// On a CPU, a token's logits depend on the tokens of its sequence alone, to the last bit.

#ifndef INGOT_FORMATS_MANIFEST_GENERATION_ABI_H_
#define INGOT_FORMATS_MANIFEST_GENERATION_ABI_H_

#include <string_view>

namespace ingot::generation {

// These three are i64[tokens]. The tokens of one sequence are neighbours, in order.
inline constexpr std::string_view kTokens = "tokens";
inline constexpr std::string_view kPositions = "positions";
// Where the blocks of the token's sequence start in the block table.
inline constexpr std::string_view kTableStarts = "table_starts";

// i64[entries]: the blocks of each sequence in turn, as far as its last token in the call. Each
// sequence's entries are padded to a multiple of `Generation::table_alignment`, by repeating its
// last block. Sequences may share the blocks of a common prefix.
inline constexpr std::string_view kBlockTable = "block_table";

// i64[outputs]: the tokens whose logits are wanted, as ascending indices into the run. There may be
// none.
inline constexpr std::string_view kWanted = "wanted";

// u8[blocks, 0]. It has no data: its shape gives the size of the pool, the same in every call.
inline constexpr std::string_view kPool = "pool";

// The one output, f32[outputs, vocabulary].
inline constexpr std::string_view kLogits = "logits";

}  // namespace ingot::generation

#endif  // INGOT_FORMATS_MANIFEST_GENERATION_ABI_H_
