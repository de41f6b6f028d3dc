#include "recipe/paste/container.h"

#include <fmt/format.h>

#include "base/pattern.h"
#include "base/secrets.h"
#include "model/service.h"

namespace evalbisect {
namespace {

void add_variable(PastedCommand& inner, const std::string& text, const PastedCommand& outer) {
  const std::string name = text.substr(0, text.find('='));
  if (name == text) {
    inner.env[name] = outer.env.value(name, Json("${" + name + ":-}"));
    return;
  }
  const std::string value = text.substr(name.size() + 1);
  if (!contains(value, "${")) register_variable(name, value);
  inner.env[name] = hide_secret(name, value);
}

// The usual entry points of the engines' images.
Strings entry_point(const std::string& image) {
  if (contains(image, "vllm-openai")) return {"vllm", "serve"};
  return contains(image, "llama.cpp:server") ? Strings{"/app/llama-server"} : Strings();
}

}  // namespace

std::vector<PastedCommand> inside_container(PastedCommand command) {
  // The runner sees to the network, the GPUs and the container's life itself.
  static const Pattern ignored_switch(
      "^(?:-[dit]+|-P|--(?:rm|detach|interactive|tty|init|replace|publish-all)(?:=.*)?)$");
  static const Pattern ignored(
      "^(?:-p|-h|--(?:name|net|network|ipc|pid|gpus|runtime|publish|expose|shm-size|restart|hostname|pull|"
      "device|group-add))$");
  static const Pattern passed_on(
      "^(?:-w|-u|-m|-l|--(?:workdir|user|cap-add|cap-drop|security-opt|ulimit|mount|tmpfs|memory|cpus|cpuset-"
      "cpus|add-host|label|"
      "platform))$");
  const size_t start = std::max(command.find_start("docker run"), command.find_start("podman run"));
  if (start == 0) return {std::move(command)};
  PastedCommand inner{command.where};
  std::optional<Strings> entry;
  auto word = command.words.begin() + static_cast<ptrdiff_t>(start);
  for (; word != command.words.end() && is_flag(*word); ++word) {
    const std::string name = word->substr(0, word->find('='));
    if (ignored_switch.found_in(*word)) continue;
    if (name == "--privileged") {
      inner.runner["run_options"].push_back(*word);
      continue;
    }
    if (name == *word && word + 1 == command.words.end()) command.refuse(name + " has no value");
    const std::string value = name == *word ? *++word : word->substr(name.size() + 1);
    if (name == "-e" || name == "--env") {
      add_variable(inner, value, command);
    } else if (name == "-v" || name == "--volume") {
      inner.runner["mounts"].push_back(value);
    } else if (name == "--entrypoint") {
      entry = value.empty() ? Strings() : Strings{value};
    } else if (passed_on.found_in(name)) {
      inner.runner["run_options"].push_back(name + "=" + value);
    } else if (!ignored.found_in(name)) {
      command.refuse(
          fmt::format("the container option {} is not understood; leave it out, or pass it with --set "
                      "runner.run_options=...",
                      name));
    }
  }
  if (word == command.words.end()) command.refuse("it names no image");
  inner.image = *word;
  const Strings rest(word + 1, command.words.end());
  static const Pattern program("(?:^|/)(?:python[0-9.]*|vllm|sglang|bash|sh|llama-server)$");
  if (!entry && (rest.empty() || !program.found_in(rest[0]))) entry = entry_point(inner.image);
  Strings words = entry.value_or(Strings());
  words.insert(words.end(), rest.begin(), rest.end());
  static const Pattern shell(R"(^(?:\S*/)?(?:ba)?sh -\w*c$)");
  if (words.size() == 3 && shell.found_in(words[0] + " " + words[1]))
    return split_pasted_commands(replace_all(words[2], "$${", "${"), inner);
  if (words.empty()) command.refuse("it names no command to run in " + inner.image);
  inner.words = std::move(words);
  return {std::move(inner)};
}

}  // namespace evalbisect
