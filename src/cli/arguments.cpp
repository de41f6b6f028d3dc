#include "cli/arguments.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "base/error.h"
#include "base/text.h"
#include "cli/help.h"
#include "model/outcome.h"

namespace evalbisect {
namespace {

template <class Number, class Parse>
void add_number(CLI::App& app, const std::string& name, std::optional<Number>& target, Number least,
                Number most, Parse parse) {
  const auto store = [&target, name, least, most, parse](const std::string& text) {
    const auto number = parse(text);
    if (!number || *number < least || *number > most) {
      throw InputError(fmt::format("{} must be a {}number from {} to {}, not '{}'", name,
                                   std::is_integral_v<Number> ? "whole " : "", least, most, text));
    }
    target = static_cast<Number>(*number);
  };
  app.add_option_function<std::string>(name, store);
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

void set_help(CLI::App& app, const CommandInfo& command, const std::string& path) {
  app.formatter_fn([&command, path](const CLI::App*, const std::string&, CLI::AppFormatMode) {
    return help_text(command, path);
  });
}

}  // namespace

Arguments::Action Arguments::parse(const Strings& words, const std::string& description,
                                   const std::string& version,
                                   const std::function<void(Arguments)>& declare) {
  const auto table =
      std::make_shared<CommandInfo>(CommandInfo{.name = "evalbisect", .description = description});
  CLI::App app(description, table->name);
  app.set_version_flag("--version", table->name + " " + version);
  app.require_subcommand(0, 1);
  app.option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  set_help(app, *table, table->name);
  Action chosen;
  declare(Arguments(&app, &chosen, table));
  const auto printing = [](std::ostream& stream, std::string text, int code) {
    return [&stream, text = std::move(text), code] {
      stream << text;
      return code;
    };
  };
  Strings reversed(words.rbegin(), words.rend());
  if (!words.empty() && words[0] == "help") {
    reversed.pop_back();
    reversed.insert(reversed.begin(), "--help");
  }
  try {
    app.parse(reversed);
  } catch (const CLI::CallForHelp&) {
    if (app.get_subcommands().empty()) refuse_unknown(app);
    return printing(std::cout, app.help(), kExitPass);
  } catch (const CLI::CallForVersion&) {
    return printing(std::cout, app.version() + "\n", kExitPass);
  } catch (const CLI::ParseError& error) {
    refuse_unknown(app);
    throw InputError(std::string(error.what()) + "; --help shows the usage");
  }
  return chosen ? chosen : printing(std::cerr, app.help(), kExitUsage);
}

Arguments Arguments::task(const std::string& heading) const {
  Arguments same = *this;
  same.task_ = heading;
  return same;
}

Arguments Arguments::command(const std::string& name, const std::string& description) {
  Arguments inner(app_->add_subcommand(name, description)->group(description.empty() ? "" : task_), chosen_,
                  table_);
  inner.info_ =
      &info_->commands.emplace_back(CommandInfo{.name = name, .task = task_, .description = description});
  inner.path_ = path_ + " " + name;
  set_help(*inner.app_, *inner.info_, inner.path_);
  return inner;
}

Arguments& Arguments::record(const std::string& name, const std::string& value, const std::string& help) {
  info_->options.push_back({.names = split(name, ','), .value = value, .help = help});
  return *this;
}

Arguments& Arguments::flag(const std::string& name, bool& target, const std::string& help) {
  app_->add_flag_callback(name, [&target] { target = true; });
  return record(name, "", help);
}

Arguments& Arguments::option(const std::string& name, const std::string& value, std::string& target,
                             const std::string& help) {
  app_->add_option(name, target);
  return record(name, value, help);
}

Arguments& Arguments::option(const std::string& name, const std::string& value,
                             std::vector<std::string>& target, const std::string& help) {
  const auto store = [&target](const CLI::results_t& words) {
    target = words;
    return true;
  };
  CLI::Option* added = app_->add_option(name, store);
  added->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  if (!name.starts_with('-')) added->expected(1, -1)->allow_extra_args();
  record(name, value, help).info_->options.back().repeats = true;
  return *this;
}

Arguments& Arguments::option(const std::string& name, const std::string& value, std::optional<int>& target,
                             const std::string& help, int least, int most) {
  add_number(*app_, name, target, least, most, parse_int);
  return record(name, value, help);
}

Arguments& Arguments::option(const std::string& name, const std::string& value, std::optional<double>& target,
                             const std::string& help, double least, double most) {
  add_number(*app_, name, target, least, most, parse_double);
  return record(name, value, help);
}

Arguments& Arguments::choice(const std::string& name, const std::vector<std::string>& choices,
                             std::string& target, const std::string& help) {
  const auto store = [&target, name, choices](const std::string& text) {
    target = lower(text);
    if (std::ranges::find(choices, target) == choices.end()) {
      throw InputError(fmt::format("{} cannot be '{}'{}", name, text, suggest(text, choices)));
    }
  };
  app_->add_option_function<std::string>(name, store);
  const std::string listed = join(choices, "|");
  return record(name, listed.size() <= 60 ? listed : "NAME", help).suggests(choices);
}

Arguments& Arguments::required() {
  app_->get_options().back()->required();
  info_->options.back().required = true;
  return *this;
}

Arguments& Arguments::suggests(const Strings& values) {
  info_->options.back().choices = values;
  return *this;
}

Arguments& Arguments::sets_key(const std::string& key) {
  info_->options.back().key = key;
  return *this;
}

Arguments& Arguments::needs(const std::string& other) {
  app_->get_options().back()->needs(other);
  return *this;
}

Arguments& Arguments::example(const std::string& text) {
  info_->examples.push_back(text);
  return *this;
}

void Arguments::action(Action run) {
  // CLI11 calls the innermost command's callback first.
  app_->callback([chosen = chosen_, run = std::move(run)] {
    if (!*chosen) *chosen = run;
  });
}

}  // namespace evalbisect
