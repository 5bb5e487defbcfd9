// The client's progress messages, which all go to standard error. On a terminal, the last line is a
// "live line" that is redrawn in place.
#pragma once

#include <fmt/format.h>

#include <string>

namespace warpwatch {

// Clears the live line, and prints a message wrapped to the terminal's width.
void TellText(const std::string& text);

template <class... Args>
void Tell(fmt::format_string<Args...> format, Args&&... args) {
  TellText(fmt::format(format, std::forward<Args>(args)...));
}

// Returns whether standard error is a terminal that can show the live line.
bool HasLiveLine();
// Empty text removes the live line. This does nothing unless HasLiveLine().
void SetLiveLine(const std::string& text);

// Sets the message that is printed when Ctrl-C ends the program.
void SayOnInterrupt(const std::string& text);

}  // namespace warpwatch
