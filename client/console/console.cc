#include "client/console/console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <list>

#include <algorithm>
#include "lib/files/locations.h"
#include "lib/report/table.h"

namespace warpwatch {
namespace {

constexpr char kEraseLine[] = "\r\x1b[K";

std::atomic<const std::string*> interrupt_message;

void OnInterrupt(int signal) {
  const std::string& text = *interrupt_message;
  std::ignore = write(STDERR_FILENO, text.data(), text.size());
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

void TellText(const std::string& text) {
  SetLiveLine("");
  fmt::print(stderr, "{}", Wrap(ValidText(text), 0));
}

bool HasLiveLine() { return isatty(STDERR_FILENO) != 0 && EnvironmentVariable("TERM") != "dumb"; }

void SetLiveLine(const std::string& text) {
  static bool shown = false;
  if (!HasLiveLine() || (!shown && text.empty())) return;
  shown = !text.empty();
  winsize window{};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
  // Some terminals report a width of 0.
  constexpr int kMinPlausibleColumns = 11;
  const std::size_t columns = window.ws_col >= kMinPlausibleColumns ? window.ws_col : kColumns;
  fmt::print(stderr, "{}{}", kEraseLine, Elide(text, std::min(columns, kColumns) - 1));
}

void SayOnInterrupt(const std::string& text) {
  // The messages are never freed, because the signal handler may be reading any of them.
  static auto& texts = *new std::list<std::string>;
  const std::string prefix = HasLiveLine() ? kEraseLine : "";
  texts.push_back(prefix + Wrap(text, 0));
  interrupt_message = &texts.back();
  std::signal(SIGINT, OnInterrupt);
}

}  // namespace warpwatch
