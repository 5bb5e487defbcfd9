#include "lib/options/options.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <iostream>
#include <set>

namespace warpwatch {
namespace {

template <class Target>
CLI::Option* AddOption(CLI::App& app, const std::string& names, const std::string& value,
                       Target& target, const std::string& help) {
  const bool optional_positional = names.starts_with('[');
  const bool required_positional = !optional_positional && !names.starts_with('-');
  const std::string bare_names = optional_positional ? names.substr(1, names.size() - 2) : names;
  return app.add_option(bare_names, target, help)->type_name(value)->required(required_positional);
}

// Returns the error message for a word that `app` did not expect, with any valid word that is
// close.
std::string UnexpectedWordMessage(const CLI::App& app, const std::string& word) {
  Strings known;
  if (word.starts_with('-')) {
    for (const CLI::Option* option : app.get_options()) {
      for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
    }
  } else {
    for (const CLI::App* command : app.get_subcommands({})) known.push_back(command->get_name());
  }
  if (known.empty()) return fmt::format("\"{}\" was not expected", word);
  return fmt::format("there is no {} {}{}", word.starts_with('-') ? "option" : "command", word,
                     Suggestion(word.substr(0, word.find('=')), known));
}

// Adds the long names of the options that take a value, in `app` and in all of its subcommands.
void AddOptionsWithValues(const CLI::App& app, std::set<std::string>& names) {
  for (const CLI::Option* option : app.get_options()) {
    if (option->get_expected_min() == 0) continue;
    for (const std::string& name : option->get_lnames()) names.insert("--" + name);
  }
  for (const CLI::App* command : app.get_subcommands({})) AddOptionsWithValues(*command, names);
}

// CLI11 reads "--flags=" as "--flags", and takes the next argument for its value. This splits it
// into "--flags" and an empty argument.
Strings SplitEmptyValues(const CLI::App& app, const Strings& arguments) {
  std::set<std::string> takes_value;
  AddOptionsWithValues(app, takes_value);
  Strings split;
  bool is_value = false;
  bool after_options = false;
  for (const std::string& word : arguments) {
    const bool is_option = !is_value && !after_options;
    const std::string name = word.substr(0, word.find('='));
    if (is_option && takes_value.contains(name) && word == name + "=") {
      split.insert(split.end(), {name, ""});
    } else {
      split.push_back(word);
    }
    is_value = is_option && takes_value.contains(word);
    if (is_option && word == "--") after_options = true;
  }
  return split;
}

}  // namespace

Options::Options(const std::string& program, const std::string& description)
    : app_(std::make_shared<CLI::App>(description, program)) {
  app_->set_version_flag("--version", program + " " WARPWATCH_VERSION);
  app_->get_formatter()->column_width(28);
}

Options Options::AddCommand(const std::string& name, const std::string& description) {
  app_->require_subcommand(1);
  CLI::App* command = app_->add_subcommand(name, description)->require_subcommand(0, 1)->footer("");
  return Options(std::shared_ptr<CLI::App>(app_, command));
}

void Options::SetExamples(const std::string& text) { app_->footer("Examples:\n" + text); }

void Options::Add(const std::string& names, bool& target, const std::string& help) {
  app_->add_flag(names, target, help);
}

void Options::Add(const std::string& names, const std::string& value, std::string& target,
                  const std::string& help) {
  AddOption(*app_, names, value, target, help);
}

void Options::Add(const std::string& names, const std::string& value, std::int64_t& target,
                  const std::string& help) {
  AddOption(*app_, names, value, target, help);
}

void Options::Add(const std::string& names, const std::string& value, Strings& target,
                  char separator, const std::string& help) {
  CLI::Option* option = AddOption(*app_, names, value, target, help)->delimiter(separator);
  // Each use of a named option takes one word, so that it cannot swallow a positional argument.
  if (names.starts_with('-')) option->allow_extra_args(false);
}

std::optional<int> Options::Parse(const Strings& arguments) {
  try {
    // CLI11 takes the arguments in reverse order.
    Strings reversed = SplitEmptyValues(*app_, arguments);
    std::ranges::reverse(reversed);
    app_->parse(reversed);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    // CLI11 throws for --help and --version too.
    if (error.get_exit_code() == 0) return app_->exit(error);
    // Find the subcommand at which parsing failed.
    const CLI::App* app = app_.get();
    std::string path = app->get_name();
    while (app->remaining().empty() && !app->get_subcommands().empty()) {
      app = app->get_subcommands().front();
      path += " " + app->get_name();
    }
    const Strings extra = app->remaining();
    if (extra.empty() && !app->get_subcommands({}).empty()) {
      std::cerr << app->help();
    } else {
      const std::string message =
          extra.empty() ? error.what() : UnexpectedWordMessage(*app, extra.front());
      std::cerr << fmt::format("{}: {}\nSee `{} --help`.\n", app_->get_name(), message, path);
    }
    return 2;
  }
}

bool Options::Chosen() const { return app_->parsed(); }

std::vector<Options::Description> Options::Describe() const {
  std::vector<Description> all = {{app_->get_name(), app_->get_description(), app_->get_footer()}};
  for (const CLI::Option* option : app_->get_options()) {
    Description::Option& described = all[0].options.emplace_back();
    for (const std::string& name : option->get_snames()) described.names.push_back("-" + name);
    for (const std::string& name : option->get_lnames()) described.names.push_back("--" + name);
    if (described.names.empty()) {
      described.value = option->get_name(/*positional=*/true);
    } else if (option->get_expected_min() > 0) {
      described.value = option->get_type_name();
    }
    described.help = option->get_description();
  }
  for (CLI::App* command : app_->get_subcommands([](CLI::App*) { return true; })) {
    all[0].commands.push_back(command->get_name());
    for (Description& subcommand : Options(std::shared_ptr<CLI::App>(app_, command)).Describe()) {
      subcommand.name.insert(0, app_->get_name() + " ");
      all.push_back(std::move(subcommand));
    }
  }
  return all;
}

}  // namespace warpwatch
