#include "recipe/plan/plan.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "recipe/flags.h"
#include "recipe/recipe.h"
#include "support/errors.h"
#include "support/property.h"

namespace evalbisect {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Planning : public testing::Test {
 protected:
  std::vector<Experiment> cells(const std::string& recipe) {
    write_file(dir_.path() / "sub/r.yaml", recipe);
    return load_recipe(dir_.path() / "sub/r.yaml", options).cells;
  }
  Plan plan(const std::string& recipe) { return resolve_plan(cells(recipe).at(0), context); }
  std::string refusal(const std::string& recipe) {
    return input_error([&] { plan(recipe); });
  }
  Strings labels(const std::string& recipe) {
    Strings result;
    for (const Experiment& cell : cells(recipe)) result.push_back(cell.label());
    return result;
  }
  void models(const std::string& text) { write_file(dir_.path() / "models.yaml", text); }

  const std::string own =
      "model: {model: m}\nengine: {serve: [s], router: [r], flags: {tp: --tp, block_size: --bs}}\n";
  const std::string vllm = "model: {model: m, heads: 32, kv_heads: 4, mla: false}\nengine: vllm\n";
  RecipeOptions options;
  PlanContext context;

 private:
  TempDir dir_;
};

Strings words_of(const std::string& flags) {
  Strings words;
  for (const Node& word : split_flags(Node::scalar(flags))) words.push_back(word.text);
  return words;
}

TEST(SplitFlags, KeepsJsonWholeWithOrWithoutShellQuotes) {
  EXPECT_THAT(words_of(R"(--a {"k": ["x y"]} --b '{"k": 1}' --c="d e" ${X:-f g} it's)"),
              ElementsAre("--a", R"({"k": ["x y"]})", "--b", R"({"k": 1})", "--c=d e", "${X:-f g}", "it's"));
}

TEST(SplitFlags, CutsAtANoBreakSpaceOutsideQuotes) {
  EXPECT_THAT(words_of("--a\u00A0x \u00A0'y\u00A0z'\u00A0"), ElementsAre("--a", "x", "y\u00A0z"));
}

TEST(SplitFlags, UndoesShellQuoting) {
  EXPECT_PROPERTY([] {
    const auto words = *rc::gen::container<Strings>(
        rc::gen::container<std::string>(rc::gen::elementOf(std::string("a= '\"{}[$\n"))));
    RC_ASSERT(words_of(shell_join(words)) == words);
  });
}

TEST_F(Planning, LayersGoFromModelToRoleToVendorToRecipe) {
  models(R"(models:
  - {model: m, base_flags: --base, block_size: 1, env: {A: model, B: model, C: model}, experimental_flags: --new,
     decode: {tp: --tp-mode, ep: --ep-mode, env: {B: role}},
     vendors: {amd: {base_flags: --amd, block_size: 16, decode: {flags: --amd-decode}}, nvidia: {base_flags: --nvidia}}})");
  options.vendor = "amd";
  context.caller = {{"A", "caller"}, {"C", "caller"}};
  const Plan result = plan(R"(model: m
engine: {serve: [s], router: [r], decode: [--role, "${ROLE}"], flags: {tp: --tp, block_size: --bs}}
topology: {mode: 1p1d, tp: 2, decode: {tp: 4}}
env: {C: recipe}
roles: {decode: {flags: ["${WORDS:-two words}"]}})");
  EXPECT_THAT(result.processes[0].argv(),
              ElementsAre("s", "--tp", "2", "--bs", "16", "--base", "--amd", "--new"));
  EXPECT_THAT(result.processes[1].argv(),
              ElementsAre("s", "--tp", "4", "--bs", "16", "--base", "--tp-mode", "--amd", "--amd-decode",
                          "--new", "two words", "--role", "decode"));
  EXPECT_EQ(result.processes[1].env_changes(),
            (EnvironmentChanges{{"A", "caller"}, {"B", "role"}, {"C", "recipe"}}));
  EXPECT_THAT(result.processes[2].argv(), ElementsAre("r"));
}

TEST_F(Planning, AVariablesValueIsOneArgumentAndIsNotExpandedAgain) {
  context.caller = {{"V", "a b ${W}"}, {"EMPTY", ""}};
  EXPECT_THAT(plan(own + "flags: ${V} $${V} ${EMPTY:-${NONE:-d}}").processes[0].argv(),
              ElementsAre("s", "a b ${W}", "${V}", "d"));
}

TEST_F(Planning, RefusesWhatWouldWasteALaunch) {
  EXPECT_THAT(refusal(own + "topolgy: {}"),
              HasSubstr("r.yaml:3: unknown key 'topolgy'; did you mean 'topology'?"));
  EXPECT_THAT(refusal(own + "flags: --config {\"a\":1,}"),
              HasSubstr("r.yaml:3: the value of --config is broken JSON"));
  EXPECT_THAT(refusal(vllm + "flags: [--speculative-config, mtp]"), HasSubstr("broken JSON"));
  EXPECT_THAT(refusal(own + "env: {A: '${NOPE}'}"), HasSubstr("r.yaml:3: the variable NOPE is not set"));
  EXPECT_THAT(refusal(own + "flags: ${SOURCE}/x"), HasSubstr("pass --repo"));
  EXPECT_THAT(refusal(own + "topology: {dcp: 2}"), HasSubstr("no flag for 'dcp'"));
  EXPECT_THAT(refusal(own + "topology: {tp: 0}"), HasSubstr("'tp' must be a whole number from 1"));
  EXPECT_THAT(refusal(own + "topology: {decode: {tp: 2}}"), HasSubstr("must say 'topology.mode'"));
  EXPECT_THAT(refusal(own + "topology: {mode: 1p1d}\nroles: {decode: {port: 8100}}"),
              HasSubstr("both use port 8100"));
  models("models: [{model: Kimi-K2}]");
  EXPECT_THAT(refusal("model: Kimi-K3\nengine: vllm"), HasSubstr("did you mean 'Kimi-K2'?"));
}

TEST_F(Planning, RolesMustShareWhatTheKvCacheDependsOn) {
  const std::string pd = "topology: {mode: 1p1d}\nroles: ";
  EXPECT_THAT(refusal(own + pd + "{decode: {block_size: 16}}"), HasSubstr("must share --bs"));
  EXPECT_THAT(refusal(vllm + pd + "{decode: {flags: --kv_cache_dtype=fp8}}"),
              HasSubstr("must share --kv-cache-dtype"));
  EXPECT_EQ(refusal(vllm + pd + "{decode: {flags: --dtype auto}}"), "(no error)");
  options.sets = {"topology.allow_mismatch=--bs"};
  EXPECT_EQ(refusal(own + pd + "{decode: {block_size: 16}}"), "(no error)");
}

TEST_F(Planning, WarnsOfALayoutThatTheEngineRejects) {
  const auto warnings = [&](const std::string& topology) {
    return join(plan(vllm + "topology: " + topology).warnings, "\n");
  };
  EXPECT_THAT(warnings("{tp: 8, dcp: 3}"), HasSubstr("TP 8 is not divisible by DCP 3"));
  EXPECT_THAT(warnings("{tp: 8, dcp: 4}"), HasSubstr("4 KV heads"));
  EXPECT_THAT(warnings("{mode: 1p1d, tp: 8, dcp: 2}"), HasSubstr("known to reject"));
  EXPECT_EQ(warnings("{tp: 8, dcp: 2}"), "");
}

TEST_F(Planning, EveryBuiltInTransferPlans) {
  for (const auto& [engine, transfer] : {std::pair("vllm", "moriio"),
                                         {"vllm", "nixl"},
                                         {"vllm", "mooncake"},
                                         {"sglang", "mooncake"},
                                         {"sglang", "mori"},
                                         {"sglang", "nixl"}}) {
    const Plan result = plan(fmt::format(
        "model: {{model: m}}\nengine: {}\ntransfer: {}\ntopology: {{mode: 1p1d, tp: 8}}", engine, transfer));
    for (const int server : {0, 1})
      EXPECT_THAT(lower(join(result.processes[server].argv(), " ")), HasSubstr(transfer));
  }
}

TEST_F(Planning, AMatrixHasVariantsExclusionsAndInclusions) {
  const std::string recipe = own + R"(flags: --always
matrix:
  topology.tp: [2, 4]
  kernel: {old: {}, new: {flags+: --new}}
  exclude: [{topology.tp: 2, kernel: new}]
  include: [{name: big, topology.tp: 8}, {topology.tp: 4, kernel: old, block_size: 1}])";
  EXPECT_THAT(labels(recipe),
              ElementsAre("r [tp=2, kernel=old]", "r [tp=4, kernel=old]", "r [tp=4, kernel=new]",
                          "r [big, tp=8]", "r [tp=4, kernel=old, block_size=1]"));
  EXPECT_THAT(resolve_plan(cells(recipe)[2], context).processes[0].argv(),
              ElementsAre("s", "--tp", "4", "--always", "--new"));
  options.sets = {"topology.tp=1"};
  EXPECT_THAT(labels(own + "matrix: {topology.tp: [2, 4]}"), ElementsAre("r [tp=1]"));
}

TEST_F(Planning, RefusesASlipOrAnExplosionInAMatrix) {
  EXPECT_THAT(refusal(own + "matrix: {topology.tpp: [2]}"), HasSubstr("r.yaml:3: unknown key 'tpp'"));
  EXPECT_THAT(refusal(own + "matrix: {topology.tp: [2], exclude: [{topology.tp: 3}]}"),
              HasSubstr("has no value '3'"));
  std::string axes;
  for (int axis = 0; axis < 40; ++axis) axes += fmt::format("  env.V{}: [1, 2, 3, 4, 5, 6, 7, 8, 9]\n", axis);
  EXPECT_THAT(refusal(own + "matrix:\n" + axes), HasSubstr("limit of 4096 cells"));
}

}  // namespace
}  // namespace evalbisect
