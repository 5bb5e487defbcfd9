// Command-line parsing. A thin wrapper around CLI11, whose headers are slow to compile.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "lib/text/text.h"

namespace CLI {
class App;
}

namespace warpwatch {

// The options of a program or of one of its commands. Each `target` must outlive Parse. `names` is
// "--long", "-s,--long", "NAME" for a required positional argument, or "[NAME]" for an optional
// one. `value` is the placeholder for the option's value in the help text.
class Options {
 public:
  Options(const std::string& program, const std::string& description);

  Options AddCommand(const std::string& name, const std::string& description);
  void SetExamples(const std::string& text);

  void Add(const std::string& names, bool& target, const std::string& help);
  void Add(const std::string& names, const std::string& value, std::string& target,
           const std::string& help);
  void Add(const std::string& names, const std::string& value, std::int64_t& target,
           const std::string& help);
  // Adds an option that may be repeated. Unless `separator` is 0, each value is also split at it.
  void Add(const std::string& names, const std::string& value, Strings& target, char separator,
           const std::string& help);

  // Returns an exit status if the program should stop: 0 after --help, 2 after a usage error.
  std::optional<int> Parse(const Strings& arguments);

  // Returns whether the command line named this command.
  bool Chosen() const;

  struct Description {
    struct Option {
      // Empty for a positional argument.
      Strings names;
      std::string value;
      std::string help;
    };

    // The full name, such as "warpwatch sweep add".
    std::string name;
    std::string summary;
    std::string examples;
    std::vector<Option> options;
    Strings commands;
  };

  // Describes this command, followed by all of its subcommands, recursively.
  std::vector<Description> Describe() const;

 private:
  explicit Options(std::shared_ptr<CLI::App> app) : app_(std::move(app)) {}
  std::shared_ptr<CLI::App> app_;
};

}  // namespace warpwatch
