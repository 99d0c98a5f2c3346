// Puts a job's failure into words.

#include "compiler/pool/job.h"

#include <sstream>

namespace ingot {

std::string JobFailure::Describe() const {
  if (last_output.empty()) return detail;
  std::string text = detail + "; the worker's last output:";
  std::istringstream lines(last_output);
  for (std::string line; std::getline(lines, line);) text += "\n    " + line;
  return text;
}

}  // namespace ingot
