// The whole way from a model to a bundle.

#ifndef INGOT_COMPILER_DRIVER_COMPILE_H_
#define INGOT_COMPILER_DRIVER_COMPILE_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/cpu_level.h"
#include "compiler/import/onnx_importer.h"
#include "compiler/pool/pool.h"

namespace ingot {

struct CompileOptions {
  // An ONNX file, or the graph dialect as text.
  std::string model;
  // The bundle, which appears whole or not at all.
  std::string output;
  ImportOptions import;
  // The bundle holds a program for each.
  std::vector<CpuLevel> targets;
  // False leaves one kernel per operation.
  bool optimize = true;
  // Gets the graph after each pass; with several targets, in a folder for each.
  std::optional<std::string> dump_directory;
};

struct CompileReport {
  // Over all targets.
  int64_t kernels = 0;
  int64_t unique_kernels = 0;
  // In the order in which they first ran.
  std::vector<std::pair<std::string, Seconds>> phases;
};

Result<CompileReport> Compile(const CompileOptions& options, Pool& pool);

}  // namespace ingot

#endif  // INGOT_COMPILER_DRIVER_COMPILE_H_
