#include "tools/command/program.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <new>
#include <span>
#include <sstream>
#include <tuple>

#include "base/option.h"
#include "base/text/events.h"
#include "base/text/join.h"
#include "base/text/json.h"
#include "base/text/printable.h"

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

// A caller that waits for this process, as Python does, may name itself. Its death is then a
// SIGTERM, so that no work goes on unseen.
void FollowParent() {
  constexpr char kVariable[] = "INGOT_PARENT_PID";
  const char* parent = std::getenv(kVariable);
  if (parent == nullptr) return;
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (parent != std::to_string(getppid())) std::raise(SIGTERM);  // It has died already.
  unsetenv(kVariable);
}

// An unset shell variable gives these. CLI11 would take `--weights ''` for no flag at all, and the
// word after `--log=` for its value.
Status RefuseEmptyValues(std::span<char* const> words) {
  for (size_t i = 1; i < words.size(); ++i) {
    const std::string_view word = words[i];
    if (word.empty() && words[i - 1][0] != '-') return BadInput("argument {} is empty", i);
    if (word.empty()) return BadInput("{}: the value '' is empty", words[i - 1]);
    if (word.starts_with("--") && word.find('=') == word.size() - 1) {
      return BadInput("{}: the value '' is empty", Option(word.substr(2, word.size() - 3)));
    }
  }
  return {};
}

// CLI11 words its own errors. They begin with the flag at fault, and those about two flags hold
// nothing else that the user has typed.
std::string WithOptionsMarked(const CLI::ParseError& error) {
  const bool names_two = error.get_name() == "RequiresError" || error.get_name() == "ExcludesError";
  std::string text = error.what();
  for (size_t at = text.find("--"); at != std::string::npos; at = text.find("--", at)) {
    const size_t end =
        std::min(text.find_first_not_of("-abcdefghijklmnopqrstuvwxyz0123456789", at), text.size());
    const std::string option = Option(text.substr(at + 2, end - at - 2));
    text.replace(at, end - at, option);
    if (!names_two) break;
    at += option.size();
  }
  return text;
}

// The long names of the chosen subcommand's options.
std::vector<std::string> OptionNames(const CLI::App& app, bool only_switches) {
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands()) {
    for (const CLI::Option* option : command->get_options()) {
      if (only_switches && option->get_expected_min() > 0) continue;
      std::ranges::copy(option->get_lnames(), std::back_inserter(names));
    }
  }
  return names;
}

// A program that listens to events, as Python does, has its own names for options and no `--help`.
Status RefuseOptions(const CLI::App& app, const CLI::ParseError& error) {
  const std::vector<std::string> extra = app.remaining(/*recurse=*/true);
  if (extra.empty() || !extra.front().starts_with("--")) {
    return BadInput("{}", WithOptionsMarked(error));
  }
  std::vector<std::string> known = OptionNames(app, /*only_switches=*/false);
  std::erase_if(known, [](std::string_view name) { return name == "help" || name == "json"; });
  return BadInput("there is no option {}; the options are {}",
                  Option(extra.front().substr(2, extra.front().find('=') - 2)),
                  Join(known, ", ", [](const std::string& name) { return Option(name); }));
}

Status Main(Result<std::string> (*dispatch)(int, char**), int argc, char** argv) try {
  HandleFileSignals();
  FollowParent();
  INGOT_ASSIGN_OR_RETURN(const std::string result, dispatch(argc, argv));
  const std::string text = PrintableLines(SpellOptions(result));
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
  command.add_option(name, text, help)->type_name(form);
}

std::optional<Result<std::string>> ParseFlags(CLI::App& app, int argc, char** argv) {
  if (Status empty = RefuseEmptyValues({argv, argv + argc}); !empty.ok()) return empty;
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help_or_version) {
    SendEvent({{"event", "options"},
               {"names", OptionNames(app, /*only_switches=*/false)},
               {"switches", OptionNames(app, /*only_switches=*/true)}});
    std::ostringstream text;
    app.exit(help_or_version, text);
    return text.str();
  } catch (const CLI::ParseError& error) {
    if (EventDescriptor() >= 0) return RefuseOptions(app, error);
    const std::vector<CLI::App*> chosen = app.get_subcommands();
    return BadInput("{}; see `ingot {}--help`", WithOptionsMarked(error),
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
