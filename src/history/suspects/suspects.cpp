#include "history/suspects/suspects.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

#include "base/interrupt.h"
#include "base/pattern.h"
#include "base/web.h"
#include "history/suspects/clues.h"
#include "history/suspects/suspect_ranker.h"

// The weights are a judgement, not a fit: what a recipe's author or a traceback points at counts for more
// than a shared word, and a shared word for more than a related one.
namespace evalbisect {
namespace {

constexpr double kWatchedWeight = 8, kTracebackWeight = 6, kTestFileWeight = 4, kSettingWeight = 4,
                 kPinWeight = 6;

struct Connection {
  std::string key;  // The same for every commit that has this connection.
  double weight;
  std::string reason;
};

bool is_document(const std::string& path) {
  static const Pattern document(R"((?i)(^|/)(docs?/|readme|license|codeowners)|\.(md|rst|png|jpg|svg)$)");
  return document.found_in(path);
}

bool is_test_or_ci(const std::string& path) {
  static const Pattern outside(
      R"((?i)(^|/)(tests?|testing|benchmarks?|bench|examples?|ci|\.github|\.buildkite|\.gitlab|\.circleci)/|(^|/)(test_[^/]*|[^/]*_test\.\w+|conftest\.py|\.gitlab-ci\.yml|\.pre-commit-config\.yaml|Jenkinsfile)$)");
  return outside.found_in(path);
}

// One line there can bring in hundreds of another project's commits.
std::string moved_pin(const Repository& repository, const std::string& commit, const Strings& paths) {
  static const Pattern pins(
      R"((?i)(^|/)(requirements[^/]*(/[^/]+)?\.(txt|in)|[^/]*dockerfile[^/]*|pyproject[^/]*\.toml|setup\.(py|cfg)|[^/]*\.(cmake|lock)|CMakeLists\.txt|[^/]*(versions?|commit|pins?)\.\w+)$)");
  static const Pattern pin(
      R"((?i)[\w\]][ ]?[=~><]=[ ]?\d+\.\d|(commit|branch|tag|version|ref|rev|sha)\w*"?[=: ]+"?(v?\d+\.\d|[0-9a-f]{7})|FROM \S+:)");
  for (const std::string& path : paths) {
    if (repository.submodule_commit(commit, path).has_value()) return path;
  }
  const auto file = std::ranges::find_if(paths, [&](const std::string& path) { return pins.found_in(path); });
  return file != paths.end() && pin.found_in(repository.changed_lines(commit, 64 << 10)) ? *file : "";
}

// Installed code lies under another root, so two paths match if they agree on the file and its folder.
bool same_source_file(const std::string& one, const std::string& other) {
  const auto tail = [](const std::string& path) {
    const size_t file = path.rfind('/');
    const size_t folder = file == std::string::npos || file == 0 ? file : path.rfind('/', file - 1);
    return "/" + path.substr(folder + 1);
  };
  return tail(one).ends_with(tail(other)) || tail(other).ends_with(tail(one));
}

void connect_paths(const CommitChanges& changes, const SuspectHints& hints, std::vector<Connection>& found) {
  const auto connect = [&](const char* key, double weight, const Strings& wanted, const auto& matches) {
    for (const std::string& path : changes.paths) {
      if (std::ranges::none_of(wanted, [&](const std::string& one) { return matches(one, path); })) continue;
      found.push_back({key, weight, fmt::format("changes {}, {}", path, key)});
      return;
    }
  };
  connect("which the recipe watches", kWatchedWeight, hints.watch, [](const auto& glob, const auto& path) {
    return glob_matches(glob, path) || path.starts_with(glob.ends_with('/') ? glob : glob + "/");
  });
  connect("which is in the traceback", kTracebackWeight, hints.files, same_source_file);
  connect("the test itself", kTestFileWeight, {hints.test.substr(0, hints.test.find("::"))},
          same_source_file);
}

std::vector<Connection> connections_of(const CommitChanges& changes, const std::string& lines,
                                       const SuspectHints& hints, const Clues& clues) {
  std::vector<Connection> found;
  if (changes.only_documents) return found;
  connect_paths(changes, hints, found);
  if (changes.only_tests) return found;
  if (!changes.moved_pin.empty())
    found.push_back({"a pin", kPinWeight, "moves a dependency in " + changes.moved_pin});
  for (const std::string& setting : clues.settings) {
    if (contains(lines, setting) || contains(lines, replace_all(setting, "_", "-"))) {
      found.push_back({setting, kSettingWeight, fmt::format("changes lines with {}, which is set", setting)});
    }
  }
  const Strings subject = name_words(changes.subject);
  const std::vector<Strings>& paths = changes.path_words;
  for (const Clue& clue : clues.words) {
    const auto has_word = [&](const Strings& words) { return mentions_word(words, clue.word); };
    if (const auto path = std::ranges::find_if(paths, has_word); path != paths.end()) {
      found.push_back(
          {clue.word, clue.weight,
           fmt::format("changes {} ('{}', {})", changes.paths[path - paths.begin()], clue.word, clue.why)});
    } else if (has_word(subject)) {
      found.push_back(
          {clue.word, clue.weight * 0.75, fmt::format("its subject has '{}', {}", clue.word, clue.why)});
    }
  }
  return found;
}

}  // namespace

const CommitChanges& SuspectRanker::changes_of(const std::string& commit, bool with_paths) {
  if (known_.size() > 20'000) known_.clear();
  const auto [entry, is_new] = known_.try_emplace(commit);
  CommitChanges& changes = entry->second;
  if (is_new) changes.subject = repository_.subject(commit);
  if (!with_paths || std::exchange(changes.has_paths, true)) return changes;
  changes.paths = repository_.changed_paths(commit);
  changes.only_documents = std::erase_if(changes.paths, is_document) > 0 && changes.paths.empty();
  changes.only_tests = !changes.paths.empty() && std::ranges::all_of(changes.paths, is_test_or_ci);
  if (!changes.only_tests) changes.moved_pin = moved_pin(repository_, commit, changes.paths);
  std::ranges::transform(changes.paths, std::back_inserter(changes.path_words), name_words);
  return changes;
}

std::vector<Suspect> rank_suspects(const Repository& repository, const Strings& commits,
                                   const SuspectHints& hints) {
  return SuspectRanker(repository).rank(commits, hints);
}

std::vector<Suspect> SuspectRanker::rank(const Strings& commits, const SuspectHints& hints) {
  Clues clues = find_clues(hints);
  // A word such as the project's own name is in nearly every path, and says nothing.
  std::vector<Strings> paths;
  for (const std::string& commit : commits | std::views::take(200)) {
    const CommitChanges& changes = changes_of(commit, true);
    if (!changes.only_tests)
      std::ranges::copy(changes.path_words | std::views::take(10), std::back_inserter(paths));
  }
  std::erase_if(clues.words, [&](const Clue& clue) {
    return paths.size() >= 5 &&
           10 * std::ranges::count_if(
                    paths, [&](const Strings& words) { return mentions_word(words, clue.word); }) >=
               7 * std::ssize(paths);
  });
  std::vector<Suspect> suspects;
  std::vector<std::vector<Connection>> connections;
  std::map<std::string, int> shared_by;
  for (const std::string& commit : commits) {
    throw_if_interrupted();
    const CommitChanges& changes = changes_of(commit, commits.size() <= 5000);
    const bool reads_lines = commits.size() <= 200 && !clues.settings.empty();
    const std::string lines = reads_lines ? repository_.changed_lines(commit, 256 << 10) : "";
    suspects.push_back({commit, changes.subject, pull_request_number(changes.subject)});
    if (changes.only_documents) {
      suspects.back().score = 0.1;
      suspects.back().reasons = {"changes only documents"};
    }
    connections.push_back(connections_of(changes, lines, hints, clues));
    if (changes.only_tests && connections.back().empty()) {
      suspects.back().score = 0.1;
      suspects.back().reasons = {"changes only tests, benchmarks or CI"};
    }
    for (const Connection& connection : connections.back()) ++shared_by[connection.key];
  }
  for (size_t i = 0; i < suspects.size(); ++i) {
    // What many commits have in common says little about any of them.
    for (Connection& connection : connections[i]) connection.weight /= std::sqrt(shared_by[connection.key]);
    std::ranges::stable_sort(connections[i], std::greater(), &Connection::weight);
    for (Connection& connection : connections[i]) {
      suspects[i].score += connection.weight;
      if (suspects[i].reasons.size() < 3) suspects[i].reasons.push_back(std::move(connection.reason));
    }
    if (suspects[i].reasons.empty()) suspects[i].reasons = {"no link found"};
  }
  std::ranges::stable_sort(suspects, std::greater(), &Suspect::score);
  return suspects;
}

}  // namespace evalbisect
