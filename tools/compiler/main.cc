// ingot-compiler: the subcommands of `ingot` that need LLVM.

#include "tools/command/program.h"
#include "tools/compiler/cache_command.h"
#include "tools/compiler/compile_command.h"
#include "tools/compiler/describe_command.h"
#include "tools/compiler/doctor_command.h"
#include "tools/compiler/replay_command.h"
#include "tools/compiler/tune_command.h"
#include "tools/compiler/verify/verify_command.h"

namespace ingot {
namespace {

Result<std::string> Dispatch(int argc, char** argv) {
  CLI::App app("", "ingot");
  app.require_subcommand(1);
  app.get_formatter()->enable_footer_formatting(false);
  CompileFlags compile_flags;
  DescribeFlags describe_flags;
  VerifyFlags verify_flags;
  TuneFlags tune_flags;
  ReplayFlags replay_flags;
  CacheFlags cache_flags;
  DoctorFlags doctor_flags;
  const CLI::App* compile = AddCompileCommand(app, compile_flags);
  const CLI::App* describe = AddDescribeCommand(app, describe_flags);
  const CLI::App* verify = AddVerifyCommand(app, verify_flags);
  const CLI::App* tune = AddTuneCommand(app, tune_flags);
  const CLI::App* replay = AddReplayCommand(app, replay_flags);
  const CLI::App* cache = AddCacheCommand(app, cache_flags);
  AddDoctorCommand(app, doctor_flags);
  if (auto early = ParseFlags(app, argc, argv)) return *std::move(early);
  if (compile->parsed()) return RunCompileCommand(compile_flags);
  if (describe->parsed()) return RunDescribeCommand(describe_flags);
  if (verify->parsed()) return RunVerifyCommand(verify_flags);
  if (tune->parsed()) return RunTuneCommand(tune_flags);
  if (replay->parsed()) return RunReplayCommand(replay_flags);
  if (cache->parsed()) return RunCacheCommand(cache_flags);
  return RunDoctorCommand(doctor_flags);
}

}  // namespace
}  // namespace ingot

int main(int argc, char** argv) { return ingot::RunProgram(ingot::Dispatch, argc, argv); }
