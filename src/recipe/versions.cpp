#include "recipe/versions.h"

#include <fmt/format.h>

#include <array>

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

std::string release_under_test(const Recipe& recipe, const PlanContext& context, const Variables& variables,
                               const Plan& plan) {
  if (const Node& given = recipe.tree["engine_version"]) {
    std::string release = release_in(variables.expand(given));
    if (release.empty())
      given.fail(fmt::format("'{}' holds no version such as 1.0.1", variables.expand(given)));
    return release;
  }
  // A checkout laid over an image is not of the image's version.
  if (context.history.last_tag) return release_in(context.history.last_tag());
  const std::string release = release_in(context.subject.candidate);
  return release.empty() ? release_in(plan.image) : release;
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

std::set<std::string> choose_versions(const Recipe& recipe, const PlanContext& context,
                                      const Variables& variables, Plan& plan) {
  std::set<std::string> chosen;
  if (!recipe.tree["versions"] && !recipe.tree["model"]["versions"]) return chosen;
  const VersionFacts facts{release_under_test(recipe, context, variables, plan), context.history.descends};
  for (const Node* section : {&recipe.tree["model"], &recipe.tree}) {
    for (const Node& layer : (*section)["versions"].entries()) {
      const std::optional<bool> holds = version_matches(layer.key, facts, layer.where);
      if (holds == true) chosen.insert(layer.key);
      if (holds) continue;
      const bool by_commit =
          !facts.descends && (contains(layer.key, "since") || contains(layer.key, "before"));
      plan.obstacles.push_back(fmt::format(
          "{}: it is unknown whether the settings for '{}' apply; {}", layer.where.str(), layer.key,
          by_commit ? "pass --repo"
                    : "pass --set engine_version=VERSION, or --repo with a clone that has tags"));
    }
  }
  return chosen;
}

}  // namespace evalbisect
