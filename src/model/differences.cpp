#include "model/differences.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/json.h"
#include "base/pattern.h"

namespace evalbisect {
namespace {

using NamedValues = std::map<std::string, std::string>;

// Replaces each match with what `stand_in` gives for it.
std::string replace_matches(std::string text, const Pattern& pattern, const auto& stand_in) {
  for (size_t from = 0; const auto match = pattern.find(text, from);) {
    const std::string found(match->at(0));
    const std::string replacement = stand_in(found);
    const size_t at = match->at(0).data() - text.data();
    text.replace(at, found.size(), replacement);
    from = at + replacement.size();
  }
  return text;
}

// Puts variables' names back where a launch filled in values of its own.
class LaunchMask {
 public:
  explicit LaunchMask(const Run& run) : commit_(run.base_from == "commit" ? run.base.value_or("") : "") {
    const std::string recipe = dump_json(run.recipe);
    for (const ProcessRecord& process : run.processes) {
      for (const int port : process.ports) {
        const bool chosen_by_recipe = Pattern(fmt::format(R"(\b{}\b)", port)).found_in(recipe);
        if (!chosen_by_recipe) ports_.insert(std::to_string(port));
      }
    }
  }

  std::string operator()(std::string text) const {
    static const Pattern folder(
        R"(/[^\s"=:,]*(?:/[0-9a-f]{12}/trees/\d+/src|/jit/[0-9a-f]{16}/cache|\bevalbisect-scratch-[0-9a-f]+))");
    static const Pattern number(R"(\b\d+\b)");
    if (!commit_.empty()) text = replace_all(text, commit_, "${COMMIT}");
    text = replace_matches(std::move(text), folder, [](const std::string& path) {
      return path.ends_with("/src") ? "${SOURCE}" : path.ends_with("/cache") ? "${JIT_CACHE}" : "${SCRATCH}";
    });
    return replace_matches(std::move(text), number, [&](const std::string& digits) {
      return ports_.contains(digits) ? "${PORT}" : digits;
    });
  }

 private:
  std::string commit_;
  std::set<std::string> ports_;
};

// Each flag with the words that follow it; the words before the first flag are the "command".
NamedValues flags_by_name(const ProcessRecord& process, const LaunchMask& mask) {
  std::map<std::string, std::vector<Strings>> uses{{"command", {{}}}};
  std::string flag = "command";
  for (const std::string& word : process.argv) {
    if (!is_flag(word)) {
      uses[flag].back().push_back(mask(word));
      continue;
    }
    const size_t equals = word.find('=');
    flag = word.substr(0, equals);
    uses[flag].push_back(equals == std::string::npos ? Strings{} : Strings{mask(word.substr(equals + 1))});
  }
  NamedValues flags;
  for (const auto& [name, each] : uses) {
    Strings values;
    for (const Strings& words : each) values.push_back(words.empty() ? "(given)" : join(words, " "));
    flags[name] = join(values, ", then ");
  }
  return flags;
}

// What the process saw: the caller's variables, with the plan's laid over them.
NamedValues env_by_name(NamedValues env, const ProcessRecord& process, const LaunchMask& mask) {
  for (const auto& [name, value] : process.env) {
    env.erase(name);
    if (value) env[name] = mask(*value);
  }
  return env;
}

NamedValues flattened(const JsonText& text) {
  NamedValues values;
  for (const auto& [path, words] : text.values()) values[path] = join(words, " ");
  return values;
}

NamedValues evaluation_facts(const Run& run) {
  NamedValues facts{{"questions", std::to_string(run.tally.planned)},
                    {"concurrency", std::to_string(run.concurrency)},
                    {"passes", std::to_string(run.tally.passes)},
                    {"order", run.order_seed ? "shuffled" : "dataset"},
                    {"model", run.model}};
  if (run.origin == "eval") facts["url"] = run.url;
  facts.merge(flattened(JsonText(run.protocol)));
  return facts;
}

NamedValues recipe_facts(const Run& run, bool commands_compared) {
  static const std::set<std::string> told_elsewhere{"name", "description", "matrix", "source"};
  static const std::set<std::string> seen_in_commands{"model", "engine", "flags", "env", "image", "transfer"};
  NamedValues facts = flattened(run.recipe);
  const Json protocol = run.protocol;
  static const Pattern role_command(R"(^topology\.|^roles\.[^.]+\.(?:flags|env)\b)");
  static const Pattern shapes_exam(R"(^eval\.(?:limit|concurrency|warm|order)$)");
  std::erase_if(facts, [&](const auto& fact) {
    const std::string& key = fact.first;
    const bool in_protocol = key.starts_with("eval.") && protocol.contains(split(key, '.')[1]);
    const std::string section = split(key, '.')[0];
    if (told_elsewhere.contains(section) || (commands_compared && seen_in_commands.contains(section)))
      return true;
    return in_protocol || shapes_exam.found_in(key) || (commands_compared && role_command.found_in(key));
  });
  return facts;
}

// An aggregated server does the work of both prefill and decode, so it is compared with each.
// A further worker is compared with the first.
const ProcessRecord* process_for(const Run& run, const ProcessRecord& like) {
  const ProcessRecord* best = nullptr;
  for (const ProcessRecord& process : run.processes) {
    const bool stands_in = process.role == "server" && (like.role == "prefill" || like.role == "decode");
    if ((process.role == like.role || stands_in) && process.node == like.node &&
        (best == nullptr || process.worker == like.worker))
      best = &process;
  }
  return best;
}

Strings roles_of(const Run& run) {
  Strings roles;
  for (const ProcessRecord& process : run.processes) roles.push_back(process.label());
  return roles;
}

void add_differences(std::vector<Difference>& found, const char* kind, const NamedValues& before,
                     const NamedValues& after) {
  std::map<std::string, Difference> both;
  for (const auto& [name, value] : before) both[name].before = value;
  for (const auto& [name, value] : after) both[name].after = value;
  for (const auto& [name, sides] : both) {
    if (sides.before != sides.after) found.push_back({kind, name, sides.before, sides.after});
  }
}

// A difference that several roles share is listed once.
void add_role_differences(std::vector<Difference>& found, const char* kind, const Run& before,
                          const Run& after, const auto& values_of) {
  std::map<std::tuple<std::string, std::optional<std::string>, std::optional<std::string>>, Strings> roles;
  for (const ProcessRecord& process :
       (before.processes.size() > after.processes.size() ? before : after).processes) {
    const ProcessRecord* first = process_for(before, process);
    const ProcessRecord* second = process_for(after, process);
    if (first == nullptr || second == nullptr) continue;
    std::vector<Difference> own;
    add_differences(own, kind, values_of(before, *first), values_of(after, *second));
    for (const Difference& each : own) roles[{each.name, each.before, each.after}].push_back(process.label());
  }
  for (const auto& [change, where] : roles) {
    const auto& [name, first, second] = change;
    found.push_back({kind, join(where, ", ") + ": " + name, first, second});
  }
}

}  // namespace

std::vector<Difference> run_differences(const Run& before, const Run& after) {
  std::vector<Difference> found;
  const auto add = [&](const char* kind, const char* name, const std::string& first,
                       const std::string& second) {
    const auto side = [&](const std::string& text) {
      return text.empty() ? NamedValues{} : NamedValues{{name, text}};
    };
    add_differences(found, kind, side(first), side(second));
  };
  const auto add_if_known = [&](const char* kind, const char* name, const std::string& first,
                                const std::string& second) {
    if (!first.empty() && !second.empty()) add(kind, name, first, second);
  };
  const Surroundings& here = before.surroundings;
  const Surroundings& there = after.surroundings;
  const bool surveyed = !here.hardware.empty() && !there.hardware.empty();
  const bool launched = !before.processes.empty() && !after.processes.empty();
  add("commit", "base", before.base.value_or(""), after.base.value_or(""));
  add("commit", "candidate", before.candidate, after.candidate);
  const auto revisions = [](const Run& run) {
    NamedValues values;
    for (const auto& [name, source] : run.sources) values[name] = source.revision;
    return values;
  };
  if (launched) add_differences(found, "commit", revisions(before), revisions(after));
  if (surveyed) add("image", "name", here.image, there.image);
  add_if_known("image", "digest", here.image_digest, there.image_digest);
  if (launched) {
    add("flag", "roles", join(roles_of(before), ", "), join(roles_of(after), ", "));
    add_role_differences(found, "image", before, after, [](const Run&, const ProcessRecord& process) {
      return process.image.empty()
                 ? NamedValues{}
                 : NamedValues{
                       {"image", process.image_digest.empty() ? process.image : process.image_digest}};
    });
    add_role_differences(found, "flag", before, after, [](const Run& run, const ProcessRecord& process) {
      return flags_by_name(process, LaunchMask(run));
    });
    add_role_differences(found, "env", before, after, [&](const Run& run, const ProcessRecord& process) {
      return env_by_name(surveyed ? run.surroundings.inherited : NamedValues{}, process, LaunchMask(run));
    });
  }
  add_if_known("package", "engine version", here.engine_version, there.engine_version);
  if (!here.packages.empty() && !there.packages.empty())
    add_differences(found, "package", here.packages, there.packages);
  add_if_known("hardware", "devices", here.hardware, there.hardware);
  add_if_known("hardware", "host", here.host, there.host);
  if (surveyed) add_differences(found, "system", here.system, there.system);
  add_differences(found, "evaluation", evaluation_facts(before), evaluation_facts(after));
  if (!before.recipe.empty() && !after.recipe.empty())
    add_differences(found, "recipe", recipe_facts(before, launched), recipe_facts(after, launched));
  return found;
}

std::vector<Difference> replay_differences(const Run& original, const Run& replay) {
  std::vector<Difference> differences = run_differences(original, replay);
  // The recipe was edited to pin what ran, and what that leads to shows in the commands.
  std::erase_if(differences, [&](const Difference& difference) {
    return difference.kind == "recipe" ||
           (difference.kind == "image" && difference.after == pinned_image(original.surroundings));
  });
  return differences;
}

}  // namespace evalbisect
