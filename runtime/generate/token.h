#ifndef INGOT_RUNTIME_GENERATE_TOKEN_H_
#define INGOT_RUNTIME_GENERATE_TOKEN_H_

#include <cstdint>

namespace ingot::generate {

// A position in the model's vocabulary.
using Token = int64_t;

}  // namespace ingot::generate

#endif  // INGOT_RUNTIME_GENERATE_TOKEN_H_
