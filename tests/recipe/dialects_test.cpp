#include <gmock/gmock.h>

#include "recipe/dialects/readers.h"
#include "recipe/dialects/translation.h"
#include "recipe/flags.h"
#include "recipe/plan/variables.h"
#include "recipe/plan/versions.h"
#include "recipe/yaml/yaml.h"
#include "support/property.h"

namespace evalbisect {
namespace {

Strings filled_in(const std::vector<Node>& words) {
  Strings texts;
  for (const Node& word : words) texts.push_back(Variables({}).expand(word));
  return texts;
}

rc::Gen<std::string> text_made_of(const std::string& letters) {
  return rc::gen::container<std::string>(rc::gen::elementOf(letters));
}

TEST(ShellWords, FollowsPosixQuoting) {
  EXPECT_EQ(filled_in(shell_words(Node::scalar(R"(a\ b '{"k": 1}' "x\"\n" {"k":1} '' ${HOME})"))),
            (Strings{"a b", R"({"k": 1})", R"(x"\n)", "{k:1}", "", "${HOME}"}));
  EXPECT_THROW(shell_words(Node::scalar("'open")), InputError);
  EXPECT_THROW(shell_words(Node::scalar("ends\\")), InputError);
}

TEST(ShellWords, UndoesShellJoin) {
  EXPECT_PROPERTY([] {
    const auto words = *rc::gen::resize(12, rc::gen::container<Strings>(text_made_of("a '\"\\${}\n")));
    RC_ASSERT(filled_in(shell_words(Node::scalar(shell_join(words)))) == words);
  });
}

TEST(SplitFlags, CountsOutASequenceAndNothingElse) {
  EXPECT_EQ(filled_in(split_flags(Node::scalar("--bs $(seq 2 4) $(id)"))),
            (Strings{"--bs", "2", "3", "4", "$(id)"}));
  EXPECT_THROW(split_flags(Node::scalar("$(seq 1 999999999)")), InputError);
}

constexpr const char* kSmallSlurmRecipe = R"(
backend: {sglang_config: {prefill: {tensor-parallel-size: 4}, decode: {tensor-parallel-size: 4}}}
model: {env: {FLAG: yes}}
runtime: {image: i, ib_devices: d, prefill_port: 1, decode_port: 2, prefill_bootstrap_port: 3,
  decode_bootstrap_port: 4, lb_port: 5, mem_fraction_static: 0.9, page_size: 16, max_running_requests: 8,
  chunked_prefill_size: 64}
bench: {accuracy: {enabled: true, num_questions: 100, threshold: 0.9}}
)";

Node read_slurm(const Node& root) {
  return read_sglang_slurm_recipe(root, "/r.yaml", {}, {{"MODEL_PATH", "/m"}});
}

TEST(SlurmRecipe, WantsAScoreStrictlyAboveItsThreshold) {
  const Node recipe = read_slurm(parse_yaml(kSmallSlurmRecipe, "r.yaml"));
  EXPECT_EQ(recipe["gate"]["min_accuracy"].text, "0.905");
  EXPECT_EQ(recipe["env"]["FLAG"].text, "true");
  EXPECT_EQ(recipe["topology"]["tp"].text, "4");
  EXPECT_FALSE(recipe["caveats"]);
}

TEST(SlurmRecipe, RefusesAnyUnknownKeyThatMayChangeTheLaunch) {
  EXPECT_PROPERTY([] {
    const std::string path =
        *rc::gen::elementOf(Strings{"", "runtime.", "runtime.wide_ep.", "bench.accuracy.", "model.",
                                    "backend.sglang_config.decode."}) +
        "x" + *rc::gen::resize(20, text_made_of("ab_-"));
    Node root = parse_yaml(kSmallSlurmRecipe, "r.yaml");
    root.set(path, Node::scalar("1"));
    try {
      const Strings caveats = read_slurm(root)["caveats"].strings();
      RC_ASSERT(path.starts_with("bench."));
      RC_ASSERT(contains(caveats.at(0), "'" + path + "' is not honoured"));
    } catch (const InputError& error) {
      RC_ASSERT(!path.starts_with("bench."));
      RC_ASSERT(contains(error.what(), "'" + path + "' is unknown"));
    }
  });
}

TEST(Versions, CompareAsNumbers) {
  EXPECT_PROPERTY([] {
    const auto draw = [] { return std::pair(*rc::gen::inRange(0, 3), *rc::gen::inRange(0, 12)); };
    const auto text = [](auto v) { return std::to_string(v.first) + "." + std::to_string(v.second); };
    const auto ours = draw();
    const auto theirs = draw();
    const VersionFacts facts{text(ours) + ".0"};
    for (const auto& [relation, holds] : std::map<std::string, bool>{{"<", ours < theirs},
                                                                     {"<=", ours <= theirs},
                                                                     {"==", ours == theirs},
                                                                     {"!=", ours != theirs},
                                                                     {">=", ours >= theirs},
                                                                     {">", ours > theirs}}) {
      RC_ASSERT(version_matches(relation + text(theirs), facts, {}).value() == holds);
    }
  });
}

TEST(Versions, AreUndecidedWithoutTheFacts) {
  EXPECT_EQ(version_matches(">=1.0", {}, {}), std::nullopt);
  EXPECT_EQ(version_matches(">=1.0, since abc", {"1.1"}, {}), std::nullopt);
  EXPECT_EQ(version_matches("since abc, >=1.0", {"0.9"}, {}), false);
  EXPECT_THROW(version_matches("1.0", {"1.0"}, {}), InputError);
  EXPECT_EQ(release_in("10.0.0.1:5000/vllm:25.09-py3"), "");
  EXPECT_EQ(release_in("v0.11.1rc2"), "0.11.1");
}

}  // namespace
}  // namespace evalbisect
