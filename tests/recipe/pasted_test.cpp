#include "recipe/paste/pasted.h"
#include "recipe/paste/shell.h"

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
  const auto commands = split_pasted_commands(
      "# first\n$ export A=1\r\nB=\"x $HOME\" env C= vllm serve m \\\n  --j "
      "'{\"a\": 1}' 2>&1 | tee log &\n");
  ASSERT_EQ(commands.size(), 1);
  EXPECT_THAT(commands[0].words, ElementsAre("vllm", "serve", "m", "--j", "{\"a\": 1}"));
  EXPECT_EQ(dump_json(commands[0].env), R"({"A":"1","B":"x ${HOME}","C":""})");
}

TEST(Pasted, CutsAtANoBreakSpaceOutsideQuotes) {
  EXPECT_THAT(split_pasted_commands("vllm\u00A0serve \u00A0'y\u00A0z'").at(0).words,
              ElementsAre("vllm", "serve", "y\u00A0z"));
}

TEST(Pasted, NoFlagOfAnUntidyPasteIsLost) {
  for (const char* text :
       {"vllm serve m \\   # ours\n    --len 3000", "vllm serve m\n    --len 3000",
        "vllm serve m\\ \r\n --len 3000", "vllm serve m \\\n  # --old 1 \\\n  --len 3000",
        "vllm serve m \\\n> --len 3000", "vllm serve m \\ --len 3000",
        "export P=plugins:$P\nvllm serve m --len 3000",
        "export P=\"plugins${P:+:$P}\"\nvllm serve m --len 3000", "vllm serve m > out.log --len 3000",
        "vllm serve m 2>&1 >>'a b' --len 3000 &", "vllm serve m &>x --len 3000",
        "```bash\n(env) me@box:~/x$ vllm serve m --len \u201C3000\u201D\n```",
        "set -e\ncd /w && N=3000\nvllm serve m --len $N | tee -a x; sleep 5"}) {
    EXPECT_THAT(planned_command(text),
                ElementsAre("vllm", "serve", "m", "--host", "127.0.0.1", "--port", "8000", "--len", "3000"))
        << text;
  }
}

TEST(Pasted, AContainerGivesItsImageVariablesAndMounts) {
  const Json recipe =
      recipe_from_command(
          "A=1 sudo docker run --rm -it --gpus all --ipc=host -p 1:2 -e A -e B=2 -e HF_TOKEN=hf_12345678 "
          "-v ~/m:/m --cap-add IPC_LOCK vllm/vllm-openai:v1 --model org/M -tp 2")
          .to_json();
  EXPECT_EQ(recipe["image"], "vllm/vllm-openai:v1");
  EXPECT_EQ(dump_json(recipe["env"]), R"({"A":"1","B":"2","HF_TOKEN":"${HF_TOKEN}"})");
  EXPECT_EQ(dump_json(recipe["runner"]),
            R"({"mounts":["${HOME}/m:/m"],"run_options":["--cap-add=IPC_LOCK"]})");
  EXPECT_EQ(recipe["topology"]["tp"], 2);
  EXPECT_EQ(
      recipe_from_command("podman run x:3 bash -c 'N=4; sglang serve m --tp $N'").to_json()["topology"]["tp"],
      4);
}

TEST(Pasted, LlamaServerIsAnEngineToo) {
  EXPECT_THAT(planned_command("./bin/llama-server --model s.gguf -c 3000"),
              ElementsAre("./bin/llama-server", "-m", "s.gguf", "--host", "127.0.0.1", "--port", "8000",
                          "--metrics", "-c", "3000"));
}

TEST(Pasted, AStackIsPlannedWithOurAddressesAndItsOwnSettings) {
  const std::string connector =
      R"( --kv-transfer-config '{"kv_connector":"MoRIIOConnector","kv_connector_extra_config":)"
      R"({"proxy_ip":"10.0.0.1","http_port":"1","read_mode":true},"kv_role":)";
  const Experiment stack = read_experiment(
      recipe_from_command("python3 ex/moriio_toy_proxy_server.py --port 10001 &\n"
                          "HIP_VISIBLE_DEVICES=0 vllm serve m --host 10.0.0.1 --port 1 -tp 8 --fast" +
                          connector +
                          "\"kv_producer\"}' &\n"
                          "vllm serve m --host 10.0.0.2 --port 2 -tp 4" +
                          connector +
                          "\"kv_consumer\"}' &\n"
                          "vllm serve m --host 10.0.0.3 --port 2 -tp 4" +
                          connector +
                          "\"kv_consumer\"}' &\n"
                          "lm_eval --model local-completions --tasks gsm8k --limit 250 --model_args "
                          "model=m,base_url=http://10.0.0.1:10001/v1/"
                          "completions,num_concurrent=16,max_retries=3,timeout=7200"),
      {"/"});
  EXPECT_EQ(std::tuple(stack.questions.limit, stack.questions.concurrency, stack.questions.retries,
                       stack.questions.timeout),
            std::tuple(250, 16, 3, 7200));
  EXPECT_EQ(std::tuple(stack.first_server().layout.tp, stack.decoder().layout.tp, stack.decoder().workers),
            std::tuple(8, 4, 2));
  const Plan plan = resolve_plan(stack, {});
  const std::string prefill = join(plan.first_server().argv(), " ");
  EXPECT_THAT(prefill,
              testing::AllOf(HasSubstr("--fast"),
                             HasSubstr(R"("proxy_ip":"127.0.0.1","http_port":"8100","read_mode":true)")));
  EXPECT_FALSE(plan.first_server().env.contains("HIP_VISIBLE_DEVICES"));
  EXPECT_THAT(plan.front().argv(),
              ElementsAre("python3", "ex/moriio_toy_proxy_server.py", "--port", "30000"));
}

TEST(Pasted, TheRouterSaysWhichServerIsWhich) {
  const std::string both =
      R"( --kv-transfer-config '{"kv_connector":"NixlConnector","kv_role":"kv_both"}' &)";
  const Json recipe =
      recipe_from_command("vllm serve m --port 1 -tp 2" + both + "vllm serve m --port 2" + both +
                          "vllm-router --decode http://h:1 --prefill http://h:2 --policy random")
          .to_json();
  EXPECT_EQ(dump_json(recipe["topology"]), R"({"decode":{"tp":2},"mode":"1p1d"})");
  EXPECT_EQ(recipe["roles"]["router"]["flags"], Json::array({"--policy", "random"}));
}

TEST(Pasted, TheRouterAndTheClientAreNotOverruled) {
  const std::string decode = "sglang serve m --disaggregation-mode decode --port 2\n";
  const std::string stack = "sglang serve m --disaggregation-mode prefill --port 1\n" + decode +
                            "python -m sglang_router.launch_router --port 9 --prefill http://a:1 8998 "
                            "--decode http://b:2 --decode http://c:2 --decode http://d:2\n";
  const std::string client =
      "lm_eval --model local-completions --tasks gsm8k --batch_size 4 --model_args "
      "model=lora,num_concurrent=2,base_url=http://a:";
  const Json recipe = recipe_from_command(stack + client + "9").to_json();
  EXPECT_EQ(recipe["topology"]["mode"], "1p3d");
  EXPECT_EQ(std::pair(recipe["eval"]["model"], recipe["eval"]["concurrency"]),
            std::pair(Json("lora"), Json(8)));
  EXPECT_THAT([&] { recipe_from_command(stack + decode); },
              ThrowsMessage<InputError>(HasSubstr("lists 3 decode workers")));
  EXPECT_THAT([&] { recipe_from_command(stack + client + "2"); },
              ThrowsMessage<InputError>(HasSubstr("asks a worker")));
}

TEST(Pasted, TheNodesOfAWorkerAreOneServer) {
  const std::string start = "sglang serve m --tp 16 --nnodes 2 --dist-init-addr 10.0.0.1:5 --node-rank ";
  const Json recipe = recipe_from_command(start + "0\n" + start +
                                          "1\npython3 -m sglang.test.few_shot_gsm8k --num-questions 99")
                          .to_json();
  EXPECT_EQ(dump_json(recipe["topology"]), R"({"mode":"aggregated","tp":16,"nodes":2})");
  EXPECT_FALSE(recipe.contains("flags"));
  EXPECT_EQ(recipe["eval"]["limit"], 99);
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
  for (const auto& [text, why] : std::map<std::string, std::string>{
           {"vllm serve $(ls)", "only a shell"},
           {"vllm serve m\npip install x", ":2: 'pip install x' is neither"},
           {"vllm serve m & vllm serve n", "neither prefill nor decode"},
           {"vllm serve m; lm_eval --model local-completions --tasks mmlu", "must be gsm8k"},
           {"vllm serve m; lm_eval --model local-completions --tasks gsm8k --system_instruction x",
            "cannot be honoured"},
           {"docker run --env-file e x vllm serve m", "not understood"},
           {"cd x; ./llama-server -m m", "after `cd`"},
           {"vllm serve m \u2014fast", "dashes"},
           {"vllm serve 'm", "never closed"},
           {"vllm serve --port 1", "no model"},
           {"vllm serve m --port", "no value"},
           {"docker exec x vllm serve m", "server's own command"},
           {"sglang serve m --disaggregation-mode prefill", "half of a stack"},
           {"vllm serve m (the default)", "parentheses"},
           {"vllm serve m\ncurl -X POST h:1/sleep", "changes the server"},
           {"sglang serve m --nnodes 2\nsglang serve m --nnodes 2 --node-rank 1 --fast", "this node differs"},
           {"docker run -v /a:/m x sglang serve m --disaggregation-mode prefill\n"
            "docker run -v /b:/m x sglang serve m --disaggregation-mode decode",
            "something else at /m"},
           {"vllm serve m\npython gsm8k_eval.py --limit 0.25", "not as a share"},
           {"", "none of"}}) {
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
    Strings read = split_pasted_commands(shell_join(words)).at(0).words;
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
