#include "recipe/edit/changes.h"

#include <gmock/gmock.h>

#include <numeric>

#include "recipe/plan/plan.h"
#include "recipe/reader.h"
#include "recipe/recipe.h"
#include "recipe/yaml/yaml.h"

namespace evalbisect {
namespace {

FlatRecipe flat_of(const std::string& yaml) {
  const Node tree = parse_yaml("engine: sglang\n" + yaml, "r.yaml");
  return flatten_recipe(read_experiment(tree, {"/"}), tree);
}

Strings every_change(const RecipeDifferences& differences) {
  Strings texts;
  for (size_t index = 0; index < differences.size(); ++index) texts.push_back(differences.describe(index));
  return texts;
}

// Each role's arguments and variables, in no particular order.
std::vector<Strings> launched_words(const Experiment& recipe) {
  std::vector<Strings> roles;
  const Environment caller{{"PREFILL_IP", "127.0.0.2"}, {"DECODE_IP", "127.0.0.3"}, {"GGUF", "m"}};
  for (const PlannedProcess& process :
       resolve_plan(recipe, {.caller = caller, .source = "/src", .scratch = "/tmp", .self = "self"})
           .processes) {
    Strings& words = roles.emplace_back(process.argv());
    for (const auto& [name, variable] : process.env)
      words.push_back(name + "=" + variable.value.value_or("unset"));
    std::ranges::sort(words);
  }
  return roles;
}

TEST(Differences, AreOfWhatIsLaunchedNotOfWhereItIsWritten) {
  const RecipeDifferences differences(
      flat_of("model: {path: m, base_flags: --same=1 --backend a --gone, env: {A: 1, B: 1}}\ntopology: "
              "{mode: 1p1d, tp: 1}"),
      flat_of(
          "model: {path: m}\nflags: --backend b --same 1 --sizes 1 2\nenv: {A: '1', B: 2}\nblock_size: 16\n"
          "topology: {mode: 1p1d, decode: {tp: 4}}\nroles: {decode: {flags: --fused}}\neval: {concurrency: "
          "8}"));
  EXPECT_THAT(every_change(differences),
              testing::UnorderedElementsAre("concurrency: 8", "block_size: 16",
                                            "--backend b (was --backend a)", "--sizes 1 2", "B=2 (was 1)",
                                            "decode: tp: 4", "decode: --fused", "without --gone"));
}

TEST(Differences, TheSimplestStackKeepsWhatChoosesTheCode) {
  const FlatRecipe flat = flat_of(
      "model: {path: m}\ntopology: {mode: 1p1d, tp: 8, dcp: 2}\nflags: --trust-remote-code --x\n"
      "env: {PYTHONPATH: '${SOURCE}/python', NEVER: null, HF_TOKEN: '${T}', Y: 1}");
  EXPECT_THAT(
      every_change({simplest_stack(flat), flat}),
      testing::UnorderedElementsAre("mode: 1p1d", "concurrency: 64", "tp: 8", "dcp: 2", "--x", "Y=1"));
}

TEST(Differences, AllChangesTogetherLaunchEveryShippedCellAsItIs) {
  size_t cells = 0;
  for (const auto& file : fs::directory_iterator("recipes")) {
    if (file.path().extension() != ".yaml") continue;
    for (const Experiment& cell : load_recipe(file, {}).cells) {
      const FlatRecipe flat = flatten_recipe(cell, tree_of(cell));
      const RecipeDifferences differences(simplest_stack(flat), flat);
      ChangeSet all(differences.size());
      std::iota(all.begin(), all.end(), size_t{0});
      EXPECT_EQ(launched_words(read_like(differences.apply(all), cell)), launched_words(cell));
      ++cells;
    }
  }
  EXPECT_GT(cells, 10);
}

}  // namespace
}  // namespace evalbisect
