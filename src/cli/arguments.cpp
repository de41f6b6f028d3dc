#include "cli/arguments.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "base/error.h"
#include "base/text.h"
#include "model/outcome.h"

namespace evalbisect {
namespace {

template <class Number, class Parse>
void add_number(CLI::App& app, const std::string& name, const std::string& value,
                std::optional<Number>& target, const std::string& help, Number least, Number most,
                Parse parse) {
  const auto store = [&target, name, least, most, parse](const std::string& text) {
    const auto number = parse(text);
    if (!number || *number < least || *number > most) {
      throw InputError(fmt::format("{} must be a {}number from {} to {}, not '{}'", name,
                                   std::is_integral_v<Number> ? "whole " : "", least, most, text));
    }
    target = static_cast<Number>(*number);
  };
  app.add_option_function<std::string>(name, store, help)->type_name(value);
}

// Names the word that was not understood, which CLI11 reports only after what is missing.
void refuse_unknown(const CLI::App& app) {
  for (const CLI::App* chosen : app.get_subcommands()) refuse_unknown(*chosen);
  const Strings left = app.remaining();
  if (left.empty()) return;
  const std::string word = left[0].substr(0, left[0].find('='));
  const bool is_option = word.starts_with('-');
  const bool top = app.get_parent() == nullptr;
  if (is_option && top)
    throw InputError(fmt::format("unknown option '{}'; options go after the command", word));
  if (!is_option && !top) throw InputError(fmt::format("unexpected argument '{}'", left[0]));
  Strings known;
  for (const CLI::Option* option :
       app.get_options([&](const CLI::Option* o) { return !top && o->nonpositional(); })) {
    known.push_back(option->get_name());
  }
  for (const CLI::App* command :
       app.get_subcommands([&](const CLI::App* c) { return top && !c->get_group().empty(); })) {
    known.push_back(command->get_name());
  }
  throw InputError(fmt::format("unknown {} '{}'{}", top ? "command" : "option", word, suggest(word, known)));
}

}  // namespace

int Arguments::dispatch(int argc, char** argv, const std::string& description, const std::string& version,
                        const std::function<void(Arguments)>& declare) {
  CLI::App app(description, "evalbisect");
  app.set_version_flag("--version", "evalbisect " + version);
  app.require_subcommand(0, 1);
  app.get_formatter()->column_width(28);
  app.get_formatter()->label("REQUIRED", "");
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  app.option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  Action chosen;
  declare(Arguments(&app, &chosen));
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    refuse_unknown(app);
    throw InputError(std::string(error.what()) + "; --help shows the usage");
  }
  if (chosen) return chosen();
  std::cerr << app.help();
  return kExitUsage;
}

Arguments Arguments::command(const std::string& name, const std::string& description) {
  return {app_->add_subcommand(name, description)->group(description.empty() ? "" : "Commands"), chosen_};
}

Arguments& Arguments::flag(const std::string& name, bool& target, const std::string& help) {
  app_->add_flag_callback(name, [&target] { target = true; }, help);
  return *this;
}

Arguments& Arguments::option(const std::string& name, const std::string& value, std::string& target,
                             const std::string& help) {
  app_->add_option(name, target, help)->type_name(value);
  return *this;
}

Arguments& Arguments::option(const std::string& name, const std::string& value,
                             std::vector<std::string>& target, const std::string& help) {
  const auto store = [&target](const CLI::results_t& words) {
    target = words;
    return true;
  };
  CLI::Option* added = app_->add_option(name, store, help)->type_name(value);
  added->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  if (!name.starts_with('-')) added->expected(1, -1)->allow_extra_args();
  return *this;
}

Arguments& Arguments::option(const std::string& name, const std::string& value, std::optional<int>& target,
                             const std::string& help, int least, int most) {
  add_number(*app_, name, value, target, help, least, most, parse_int);
  return *this;
}

Arguments& Arguments::option(const std::string& name, const std::string& value, std::optional<double>& target,
                             const std::string& help, double least, double most) {
  add_number(*app_, name, value, target, help, least, most, parse_double);
  return *this;
}

Arguments& Arguments::choice(const std::string& name, const std::vector<std::string>& choices,
                             std::string& target, const std::string& help) {
  const auto store = [&target, name, choices](const std::string& text) {
    target = lower(text);
    if (std::ranges::find(choices, target) == choices.end()) {
      throw InputError(fmt::format("{} cannot be '{}'{}", name, text, suggest(text, choices)));
    }
  };
  app_->add_option_function<std::string>(name, store, help)->type_name(join(choices, "|"));
  return *this;
}

Arguments& Arguments::required() {
  app_->get_options().back()->required();
  return *this;
}

Arguments& Arguments::example(const std::string& text) {
  app_->footer("Example:\n  " + text);
  return *this;
}

void Arguments::action(Action run) {
  // CLI11 calls the innermost command's callback first.
  app_->callback([chosen = chosen_, run = std::move(run)] {
    if (!*chosen) *chosen = run;
  });
}

}  // namespace evalbisect
