#include "recipe/edit/pasted.h"

#include <gmock/gmock.h>

#include "recipe/edit/rewrite.h"
#include "recipe/plan/plan.h"
#include "recipe/reader.h"
#include "recipe/yaml/yaml.h"
#include "support/property.h"

namespace evalbisect {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

Strings planned_command(const std::string& pasted) {
  const Node reread = parse_yaml(dump_yaml(recipe_from_command(pasted)), "recipe.yaml");
  return resolve_plan(read_experiment(reread, {"/"}), {.caller = {{"HOME", "/home/a b"}}})
      .processes.at(0)
      .argv();
}

TEST(Pasted, ReadsWhatPeoplePasteIntoIssues) {
  EXPECT_THAT(split_pasted_command("# first\n$ export A=1\r\nB=\"x $HOME\" env C= vllm serve m \\\n  --j "
                                   "'{\"a\": 1}' 2>&1 | tee log &\n"),
              ElementsAre("A=1", "B=x ${HOME}", "C=", "vllm", "serve", "m", "--j", "{\"a\": 1}"));
}

TEST(Pasted, CutsAtANoBreakSpaceOutsideQuotes) {
  EXPECT_THAT(split_pasted_command("vllm\u00A0serve \u00A0'y\u00A0z'"),
              ElementsAre("vllm", "serve", "y\u00A0z"));
}

TEST(Pasted, LayoutAndAddressBecomeTheRecipesOwnKeys) {
  const Json recipe =
      recipe_from_command(
          "X=1 vllm serve org/M -tp 2 --block_size=16 --port 81 --tensor-parallel-size 8 --fast")
          .to_json();
  EXPECT_EQ(recipe["engine"], "vllm");
  EXPECT_EQ(recipe["topology"]["tp"], 8);
  EXPECT_EQ(recipe["block_size"], 16);
  EXPECT_EQ(recipe["roles"]["server"]["port"], 81);
  EXPECT_EQ(recipe["flags"], Json::array({"--fast"}));
  EXPECT_EQ(recipe["env"]["X"], "1");
}

TEST(Pasted, KeepsTheLauncherAndFillsInVariables) {
  EXPECT_THAT(planned_command("M=q; /v/bin/python -m sglang.launch_server --model $HOME/$M --t '${x}'"),
              ElementsAre("/v/bin/python", "-m", "sglang.launch_server", "--model-path", "/home/a b/q",
                          "--host", "127.0.0.1", "--port", "30000", "--t", "${x}"));
}

TEST(Pasted, SecretsBecomeReferences) {
  const std::string text =
      dump_yaml(recipe_from_command("HF_TOKEN=hf_1 vllm serve m --api-key k1 --hf-token=hf_1"));
  EXPECT_THAT(text, testing::AllOf(HasSubstr("${HF_TOKEN}"), HasSubstr("${OPENAI_API_KEY}")));
  EXPECT_THAT(text, testing::Not(testing::AnyOf(HasSubstr("hf_1"), HasSubstr("k1"))));
}

TEST(Pasted, RefusesWhatItCannotReproduce) {
  for (const auto& [text, why] :
       std::map<std::string, std::string>{{"vllm serve $(ls)", "only a shell"},
                                          {"vllm serve m; ls", "second command"},
                                          {"vllm serve 'm", "never closed"},
                                          {"vllm serve --port 1", "no model"},
                                          {"vllm serve m --port", "no value"},
                                          {"docker run x vllm serve m", "server's own command"},
                                          {"sglang serve m --disaggregation-mode prefill", "half of a stack"},
                                          {"", "neither"}}) {
    EXPECT_THAT([&pasted = text] { recipe_from_command(pasted); }, ThrowsMessage<InputError>(HasSubstr(why)));
  }
}

rc::Gen<std::string> shell_noise() {
  return rc::gen::container<std::string>(rc::gen::elementOf(std::string("a=-'\"\\${}()`;|&<>#\n 2")));
}

TEST(Pasted, QuotedWordsComeBackAsTheyWere) {
  EXPECT_PROPERTY([] {
    Strings words = *rc::gen::container<Strings>(shell_noise());
    words.insert(words.begin(), "program");
    Strings read = split_pasted_command(shell_join(words));
    for (std::string& word : read) word = Variables({}).expand(word, {});
    RC_ASSERT(read == words);
  });
}

TEST(Pasted, AnyTextGivesARecipeOrAnInputError) {
  EXPECT_PROPERTY([] {
    const std::string text = *shell_noise();
    for (const std::string& pasted : {text, "vllm serve " + text, "sglang serve m --tp " + text}) {
      try {
        RC_ASSERT(recipe_from_command(pasted)["model"]["path"].is_scalar());
      } catch (const InputError& error) {
        RC_ASSERT(contains(error.what(), "the pasted command"));
      }
    }
  });
}

TEST(PlaceMap, ReplacesWholeHostsAndStartsOfPaths) {
  PlaceMap map({"/data/=/mnt", "/data/big=/data", "127.0.0.2=gpu", "idle=x"});
  EXPECT_EQ(map.apply("/data/m /data2 /x/data /data/big/m ${D:-/data} http://127.0.0.2:80 127.0.0.22"),
            "/mnt/m /data2 /x/data /data/m ${D:-/mnt} http://gpu:80 127.0.0.22");
  EXPECT_THAT(map.unused(), ElementsAre("idle"));
  EXPECT_THROW(PlaceMap({"/data"}), InputError);
}

TEST(Secrets, AreTakenFromTheEnvironmentAgain) {
  Node tree = parse_yaml(R"({env: {HF_TOKEN: "***", P: "http://me:***@h"}, flags: "--api-key *** --x",
                             serve: [--hf-token, "***"], eval: {stop: ["***"]}})",
                         "run.json");
  refer_to_secrets(tree);
  EXPECT_EQ(tree.to_json(),
            Json::parse(R"({"env": {"HF_TOKEN": "${HF_TOKEN}", "P": "http://me:${URL_PASSWORD}@h"},
      "flags": "--api-key ${OPENAI_API_KEY} --x", "serve": ["--hf-token", "${HF_TOKEN}"], "eval": {"stop": ["***"]}})"));
}

}  // namespace
}  // namespace evalbisect
