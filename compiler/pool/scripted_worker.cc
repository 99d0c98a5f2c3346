// A worker for tests, which misbehaves on request. A request is a script, a step on each line, and
// the result of one that reaches its end is the script itself.

#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include "compiler/pool/serve.h"

namespace ingot {
namespace {

[[noreturn]] void Hang() {
  while (true) pause();
}

void AppendId(const std::string& path, pid_t id) {
  std::ofstream(path, std::ios::app) << id << '\n';
}

// Starts a process that keeps all of the worker's descriptors open.
pid_t StartChild() {
  const pid_t child = fork();
  if (child == 0) Hang();
  return child;
}

// Steps that do not end the script with a reply. Any other word is a comment.
void Perform(const std::string& verb, const std::string& operand) {
  static std::vector<std::string> hoard;
  if (verb == "sign") AppendId(operand, getpid());
  if (verb == "fork") AppendId(operand, StartChild());
  if (verb == "print") std::cout << operand << '\n';
  if (verb == "allocate") hoard.emplace_back(std::stoul(operand), 'x');
  if (verb == "raise") std::raise(std::stoi(operand));
  if (verb == "exit") std::exit(std::stoi(operand));
  if (verb == "hang") Hang();
  while (verb == "babble") std::cerr << operand << '\n';
  while (verb == "await" && !std::filesystem::exists(operand)) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

Result<std::string> RunScript(std::string_view script) {
  std::istringstream steps{std::string(script)};
  for (std::string verb, operand; steps >> verb && std::getline(steps, operand);) {
    operand.erase(0, 1);
    if (verb == "fail") return Failed("{}", operand);
    if (verb == "succeed-if" && std::filesystem::exists(operand)) break;
    Perform(verb, operand);
  }
  return std::string(script);
}

}  // namespace
}  // namespace ingot

int main() {
  const rlimit no_core_files{};
  setrlimit(RLIMIT_CORE, &no_core_files);
  prctl(PR_SET_PDEATHSIG, 0);  // As an exec that gains privileges does.
  return static_cast<int>(ingot::ServeJobs(ingot::RunScript).code());
}
