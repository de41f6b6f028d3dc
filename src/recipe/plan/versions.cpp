#include "recipe/plan/versions.h"

#include <fmt/format.h>

#include <array>

#include "base/git.h"
#include "base/pattern.h"
#include "base/unicode.h"

namespace evalbisect {
namespace {

// Missing parts are zero, so that 1.0 equals 1.0.0.
std::array<int64_t, 4> release_parts(std::string_view release) {
  std::array<int64_t, 4> parts{};
  const Strings words = split(release, '.');
  for (size_t i = 0; i < std::min(words.size(), parts.size()); ++i)
    parts[i] = parse_int(words[i]).value_or(0);
  return parts;
}

std::optional<bool> version_term_holds(std::string_view term, const VersionFacts& facts,
                                       const Position& where) {
  static const Pattern by_commit(R"(^(since|before) +(\S+)$)");
  static const Pattern by_release(R"(^(<=|>=|==|!=|<|>) *v?(\d{1,9}(?:\.\d{1,9}){0,3})$)");
  if (const auto match = by_commit.find(term)) {
    if (!facts.descends) return std::nullopt;
    try {
      return facts.descends(std::string(match->at(2))) == (match->at(1) == "since");
    } catch (const InputError& error) {
      throw InputError(where, error.what());
    }
  }
  const auto match = by_release.find(term);
  if (!match) {
    throw InputError(where,
                     fmt::format("'{}' is not a condition such as '>=1.0', 'since COMMIT' or 'before COMMIT'",
                                 one_line(term, 60)));
  }
  if (facts.release.empty()) return std::nullopt;
  const auto ours = release_parts(facts.release);
  const auto theirs = release_parts(match->at(2));
  const std::string_view relation = match->at(1);
  if (relation == "!=") return ours != theirs;
  return contains(relation, ours < theirs ? "<" : ours > theirs ? ">" : "=");
}

VersionFacts facts_of(const Experiment& experiment, const Variables& variables) {
  const Pins& pins = experiment.pins;
  VersionFacts facts{release_in(pins.candidate)};
  if (facts.release.empty()) facts.release = release_in(variables.expand(experiment.image));
  if (fs::exists(pins.repo)) {  // A checkout laid over an image is not of the image's version.
    const auto repo = std::make_shared<Repository>(pins.repo);
    const std::string commit = repo->resolve(pins.commit.empty() ? "HEAD" : pins.commit);
    facts = {release_in(repo->last_release_tag(commit)),
             [=](const std::string& revision) { return repo->is_ancestor(repo->resolve(revision), commit); }};
  }
  if (experiment.engine_version.text.empty()) return facts;
  const std::string given = variables.expand(experiment.engine_version);
  facts.release = release_in(given);
  if (facts.release.empty())
    throw InputError(experiment.engine_version.from,
                     fmt::format("'{}' holds no version such as 1.0.1", given));
  return facts;
}

}  // namespace

std::string release_in(const std::string& text) {
  static const Pattern release(R"((?:^v?|==|:v)(\d{1,9}(?:\.\d{1,9})+))");
  const auto match = release.find(std::string_view(text).substr(text.rfind('/') + 1));
  return match ? std::string(match->at(1)) : "";
}

std::optional<bool> version_matches(const std::string& condition, const VersionFacts& facts,
                                    const Position& where) {
  std::optional<bool> holds = true;
  for (const std::string& term : split(condition, ',')) {
    const std::optional<bool> part = version_term_holds(trim(term), facts, where);
    if (holds != false && part != true) holds = part;
  }
  return holds;
}

std::set<std::string> choose_versions(const Experiment& experiment, const Variables& variables,
                                      Strings& obstacles) {
  std::set<std::string> chosen;
  if (experiment.version_conditions.empty()) return chosen;
  const VersionFacts facts = facts_of(experiment, variables);
  for (const auto& [condition, from] : experiment.version_conditions) {
    const std::optional<bool> holds = version_matches(condition, facts, from);
    if (holds == true) chosen.insert(condition);
    if (holds) continue;
    const bool by_commit = !facts.descends && (contains(condition, "since") || contains(condition, "before"));
    obstacles.push_back(
        fmt::format("{}: it is unknown whether the settings for '{}' apply; {}", from.str(), condition,
                    by_commit ? "pass --repo"
                              : "pass --set engine_version=VERSION, or --repo with a clone that has tags"));
  }
  return chosen;
}

}  // namespace evalbisect
