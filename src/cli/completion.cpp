#include "cli/completion.h"

#include <algorithm>

#include "recipe/starter.h"
#include "store/store.h"

namespace evalbisect {
namespace {

using CompletedWords = std::vector<Completions::Word>;

// Where the words before the last one lead.
struct TypedSoFar {
  const CommandInfo* command;
  const OptionInfo* awaits_value = nullptr;
  size_t positionals = 0;
  std::string store;
};

const OptionInfo* option_named(const CommandInfo& command, const std::string& name) {
  const auto found = std::ranges::find_if(
      command.options, [&](const OptionInfo& option) { return std::ranges::count(option.names, name) > 0; });
  return found == command.options.end() ? nullptr : &*found;
}

TypedSoFar read_typed(const CommandInfo& top, const Strings& typed) {
  TypedSoFar state{.command = &top};
  for (size_t i = 0; i + 1 < typed.size(); ++i) {
    const std::string& word = typed[i];
    const auto inner = std::ranges::find(state.command->commands, word, &CommandInfo::name);
    if (word.starts_with("--store=")) state.store = word.substr(word.find('=') + 1);
    if (state.awaits_value != nullptr) {
      if (state.awaits_value->names[0] == "--store") state.store = word;
      state.awaits_value = nullptr;
    } else if (word.starts_with('-')) {
      const OptionInfo* option = option_named(*state.command, word);
      if (option != nullptr && !option->value.empty()) state.awaits_value = option;
    } else if (inner != state.command->commands.end()) {
      state.command = &*inner;
    } else {
      ++state.positionals;
    }
  }
  return state;
}

const OptionInfo* next_positional(const TypedSoFar& state) {
  size_t index = 0;
  for (const OptionInfo& option : state.command->options) {
    if (option.is_positional() && (index++ == state.positionals || option.repeats)) return &option;
  }
  return nullptr;
}

// "eval.", then "eval.order=", then "eval.order=shuffled".
CompletedWords complete_setting(const std::string& typed) {
  CompletedWords words;
  if (const size_t equals = typed.find('='); equals != std::string::npos) {
    for (const std::string& value : key_choices(typed.substr(0, equals)))
      words.push_back({typed.substr(0, equals + 1) + value});
    return words;
  }
  const size_t dot = typed.rfind('.');
  const std::string section = dot == std::string::npos ? "" : typed.substr(0, dot);
  for (const RecipeKey& key : keys_under(section))
    words.push_back(
        {(section.empty() ? "" : section + ".") + key.name + (key.is_section ? "." : "="), key.description});
  return words;
}

// By the folders' names: the store's index might have to be built first.
CompletedWords complete_run(const std::string& store) {
  CompletedWords words{{"latest", "The newest run"}};
  std::error_code missing;
  for (const auto& entry : fs::directory_iterator(Store(store).root() / "runs", missing))
    words.push_back({entry.path().filename()});
  return words;
}

Completions complete_value(const OptionInfo& option, const std::string& typed, const std::string& store) {
  Completions found;
  if (option.value == "KEY=VALUE") found.words = complete_setting(typed);
  if (option.value == "RUN") found.words = complete_run(store);
  for (const std::string& choice : option.choices) found.words.push_back({choice});
  if (option.value == "DIR") found.paths = Completions::Paths::kFolders;
  if (option.value == "RUN" || option.value == "PATH" || contains(option.value, "FILE"))
    found.paths = Completions::Paths::kFiles;
  return found;
}

Completions everything_for(const TypedSoFar& state, const std::string& word) {
  if (state.awaits_value != nullptr) return complete_value(*state.awaits_value, word, state.store);
  Completions found;
  if (const size_t equals = word.find('='); word.starts_with('-') && equals != std::string::npos) {
    if (const OptionInfo* option = option_named(*state.command, word.substr(0, equals)))
      found = complete_value(*option, word.substr(equals + 1), state.store);
    for (Completions::Word& value : found.words) value.text.insert(0, word, 0, equals + 1);
    return found;
  }
  if (!word.starts_with('-')) {
    if (const OptionInfo* positional = next_positional(state))
      found = complete_value(*positional, word, state.store);
    for (const CommandInfo& inner : state.command->commands) {
      if (state.positionals == 0 && !inner.description.empty())
        found.words.push_back({inner.name, inner.description});
    }
    if (!found.words.empty() || found.paths != Completions::Paths::kNone) return found;
  }
  for (const OptionInfo& option : state.command->options) {
    if (option.is_positional()) continue;
    for (const std::string& name : option.names) found.words.push_back({name, option.help});
  }
  found.words.push_back({"--help", "Show the options and an example"});
  return found;
}

}  // namespace

Completions complete_words(const CommandInfo& top, const Strings& typed) {
  const std::string word = typed.empty() ? "" : typed.back();
  Completions found = everything_for(read_typed(top, typed), word);
  std::erase_if(found.words, [&](const Completions::Word& offer) { return !offer.text.starts_with(word); });
  return found;
}

}  // namespace evalbisect
