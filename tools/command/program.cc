#include "tools/command/program.h"

#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <exception>
#include <new>
#include <sstream>
#include <tuple>

#include "base/printable.h"

namespace ingot {
namespace {

// Turns the signals that files can cause into errors.
void HandleFileSignals() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGBUS, [](int) {
    static constexpr char kMessage[] =
        "ingot: error: a model, bundle or input file was cut short or became unreadable while in "
        "use\n";
    std::ignore = write(STDERR_FILENO, kMessage, sizeof(kMessage) - 1);
    _exit(static_cast<int>(StatusCode::kFailed));
  });
}

Status Main(Result<std::string> (*dispatch)(int, char**), int argc, char** argv) try {
  HandleFileSignals();
  INGOT_ASSIGN_OR_RETURN(const std::string result, dispatch(argc, argv));
  const std::string text = PrintableLines(result);
  const bool written =
      std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0;
  // A reader that has seen enough, such as `head`, is no failure.
  if (written || errno == EPIPE) return {};
  return Failed("cannot write to standard output: {}", std::strerror(errno));
} catch (const std::bad_alloc&) {
  return Failed("out of memory");
} catch (const std::exception& error) {
  return Failed("{}", error.what());
}

}  // namespace

std::string Example(std::string_view commands) { return std::format("Example:\n{}", commands); }

CLI::Option* AddRepeatable(CLI::App& command, const std::string& name,
                           std::vector<std::string>& values, const std::string& form,
                           const std::string& help) {
  return command.add_option(name, values, help)->type_name(form)->allow_extra_args(false);
}

void AddTextFlag(CLI::App& command, const std::string& name, std::optional<std::string>& text,
                 const std::string& form, const std::string& help) {
  const auto keep = [&text](const std::string& given) { text = given; };
  command.add_option_function<std::string>(name, keep, help)->type_name(form);
}

std::optional<Result<std::string>> ParseFlags(CLI::App& app, int argc, char** argv) {
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help_or_version) {
    std::ostringstream text;
    app.exit(help_or_version, text);
    return text.str();
  } catch (const CLI::ParseError& error) {
    const std::vector<CLI::App*> chosen = app.get_subcommands();
    return BadInput("{}; see `ingot {}--help`", error.what(),
                    chosen.empty() ? "" : chosen.front()->get_name() + " ");
  }
  return std::nullopt;
}

int RunProgram(Result<std::string> (*dispatch)(int, char**), int argc, char** argv) {
  const Status status = Main(dispatch, argc, argv);
  if (!status.ok()) PrintError(status.message());
  return static_cast<int>(status.code());
}

}  // namespace ingot
