#include <gmock/gmock.h>

#include <set>

#include "model/experiment.h"
#include "support/property.h"

namespace evalbisect {
namespace {

using Paths = std::set<std::string>;

// What each key may leave out. A change to any other field must change the key.
const Paths kOfNoKey{"pins.merge_base", "sources.repo",      "sources.commit", "recipe",       "obstacle",
                     "pins.repo",       "pins.branch",       "pins.reverted",  "pins.machine", "build.fresh",
                     "build.exclusive", "runner.evalbisect", "runner.pull"};
const Paths kOfNoLaunch{"axes", "questions", "protocol", "rows", "gate", "expect"};
const Paths kOfNoTrial{"gate",
                       "expect",
                       "questions.dataset",
                       "questions.shots_from",
                       "questions.limit",
                       "questions.rows",
                       "questions.api_key",
                       "questions.extra_body",
                       "questions.lengths",
                       "questions.shuffled",
                       "questions.order_seed",
                       "questions.fingerprint"};
// `protocol` has the questions' settings, and the rest is what a baseline is there to test.
const Paths kOfNoSeries{"questions.protocol",
                        "questions.api",
                        "questions.shots",
                        "questions.multiturn",
                        "questions.answer_prefix",
                        "questions.pad_bytes",
                        "questions.max_tokens",
                        "questions.stop",
                        "questions.temperature",
                        "questions.top_p",
                        "questions.top_k",
                        "questions.seed",
                        "questions.chat_template_kwargs",
                        "questions.prompt",
                        "questions.repeats",
                        "questions.command",
                        "questions.timeout",
                        "questions.retries",
                        "questions.allow_failures",
                        "model_path",
                        "vendor",
                        "engine",
                        "engine_version",
                        "version_conditions",
                        "services.kind",
                        "services.command",
                        "services.layout_flags",
                        "services.settings",
                        "services.role_flags",
                        "services.variables",
                        "services.host",
                        "services.leader_flags",
                        "services.follower_flags",
                        "services.follower_command",
                        "services.image",
                        "services.health",
                        "pins.role_digests",
                        "sources",
                        "packages",
                        "pins.sources",
                        "services.ports",
                        "image",
                        "build",
                        "runner",
                        "startup_timeout",
                        "stall_timeout",
                        "uses",
                        "variables",
                        "pins.commit",
                        "pins.candidate",
                        "pins.patch",
                        "pins.image_digest",
                        "pins.installation"};

template <class T>
constexpr bool kIsOptional = false;
template <class T>
constexpr bool kIsOptional<std::optional<T>> = true;

// Walks a value by its lists of fields, and changes the field at `target`.
struct Changer {
  std::string target;
  int by = 2;
  std::string path;
  Paths* seen = nullptr;

  template <class T>
  void operator()(const char* key, T& value) const {
    Changer{target, by, path.empty() ? key : path + "." + key, seen}.visit(value);
  }

  template <class T>
  void visit(T& value) const {
    if constexpr (HasFields<T>) {
      fields(*this, value);
    } else if constexpr (requires {
                           requires HasFields<typename T::value_type>;
                           value.at(0);
                         }) {
      if (value.empty()) value.emplace_back();
      visit(value[0]);
    } else {
      if (seen != nullptr) seen->insert(path);
      if (path == target) change(value);
    }
  }

  template <class T>
  void change(T& value) const {
    if constexpr (std::is_same_v<T, bool>) {
      value = !value;
    } else if constexpr (std::is_enum_v<T>) {
      value = static_cast<T>(static_cast<int>(value) ^ 1);
    } else if constexpr (std::is_arithmetic_v<T>) {
      value += by;
    } else if constexpr (std::is_same_v<T, std::string>) {
      value += std::to_string(by);
    } else if constexpr (std::is_same_v<T, JsonText>) {
      value = JsonText(by);
    } else if constexpr (kIsOptional<T>) {
      change(value ? *value : value.emplace());
    } else if constexpr (std::is_same_v<T, SourcePins>) {
      change(value["library"].revision);
    } else if constexpr (std::is_same_v<T, Expectation>) {
      change(value.message);
    } else {
      value.insert(value.end(), typename T::value_type());
    }
  }
};

bool is_under(const std::string& path, std::initializer_list<Paths> lists) {
  return std::ranges::any_of(lists, [&](const Paths& list) {
    return std::ranges::any_of(
        list, [&](const std::string& start) { return path == start || path.starts_with(start + "."); });
  });
}

TEST(Keys, EveryFieldCountsUnlessItIsListed) {
  Experiment base{.uses = {"SOURCE"}};
  Paths paths;
  Changer{.seen = &paths}.visit(base);
  ASSERT_GT(paths.size(), 150);
  for (const std::string& path : paths) {
    Experiment changed = base;
    Changer{path}.visit(changed);
    ASSERT_NE(Json(changed), Json(base)) << path;
  }
  const std::array keys{base.launch_key(), base.trial_key(), base.series_key()};
  const auto holds = [&](const Strings& chosen, int by) {
    Experiment changed = base;
    for (const std::string& path : chosen) Changer{path, by}.visit(changed);
    const auto all_under = [&](std::initializer_list<Paths> lists) {
      return std::ranges::all_of(chosen, [&](const std::string& path) { return is_under(path, lists); });
    };
    return (changed.launch_key() == keys[0]) == all_under({kOfNoKey, kOfNoLaunch}) &&
           (changed.trial_key() == keys[1]) == all_under({kOfNoKey, kOfNoTrial}) &&
           (changed.series_key() == keys[2]) == all_under({kOfNoKey, kOfNoTrial, kOfNoSeries});
  };
  for (const std::string& path : paths) EXPECT_TRUE(holds({path}, 2)) << path;
  EXPECT_PROPERTY([&] {
    const Strings all(paths.begin(), paths.end());
    RC_ASSERT(holds(*rc::gen::unique<Strings>(2, rc::gen::elementOf(all)), *rc::gen::inRange(2, 1000)));
  });
}

TEST(Keys, ATrialIgnoresWhatCannotReachIt) {
  const Experiment one{.image = {"engine:nightly"}, .pins = {.commit = "a", .image_digest = "sha256:1"}};
  const Experiment other{.image = {"engine@sha256:1"}, .pins = {.commit = "b", .image_digest = "sha256:1"}};
  EXPECT_EQ(one.trial_key(), other.trial_key());
}

}  // namespace
}  // namespace evalbisect
