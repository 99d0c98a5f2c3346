// A progress bar for people at a terminal. Logs and pipes get nothing, and a program that listens
// gets an event for each new count; see events.h.

#ifndef INGOT_BASE_TEXT_PROGRESS_H_
#define INGOT_BASE_TEXT_PROGRESS_H_

#include <unistd.h>

#include <chrono>
#include <cstddef>
#include <string>
#include <string_view>

namespace ingot {

// Draws "title [#####---------------] 12/48 detail" on one line, and erases it when destroyed.
class ProgressBar {
 public:
  ProgressBar(std::string title, size_t total, int descriptor = STDERR_FILENO);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { Erase(); }

  // Cheap to call often: it redraws at most ten times a second.
  void Update(size_t done, std::string_view detail = {});

  // Frees the line for a message. The next update draws the bar again.
  void Erase();

 private:
  void ReplaceLine(std::string_view line) const;

  std::string title_;
  size_t total_;
  int descriptor_;
  size_t sent_ = 0;  // The last count that went out as an event.
  bool on_terminal_;
  bool drawn_ = false;
  std::chrono::steady_clock::time_point drawn_at_;
};

}  // namespace ingot

#endif  // INGOT_BASE_TEXT_PROGRESS_H_
