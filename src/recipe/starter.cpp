#include "recipe/starter.h"

#include <fmt/format.h>

#include "base/json.h"

namespace evalbisect {

namespace {

constexpr const char* kStarterRecipe = R"(# yaml-language-server: $schema={schema}
model:
  path: {model}
  base_flags: {flags}  # for every server, as you would type them
  env: {{}}
engine:{engine}
topology:
  mode: {mode}  # aggregated: one server; 1p1d: prefill, decode and a router
{tp}eval:
{eval}# `nightly` compares each run with earlier ones, question by question. A floor also guards the first night.
gate:
  min_accuracy: 0.2

# To test and bisect commits, pass --repo, and either build each commit or take its image:
#   build:  # It must write only inside the checkout, since several commits are kept at once.
{build}
# or
#   image: "my-registry/engine:nightly-${{COMMIT}}"
# For several cells in a nightly:
#   matrix: {{topology.mode: [aggregated, 1p1d], eval.concurrency: [8, 64]}}
)";

constexpr const char* kStarterEngine = R"(  # replace these commands with your own
  serve: [my-server, --model, "${MODEL_PATH}", --port, "${PORT}"]
  flags: {tp: --tp, dcp: --dcp, block_size: --block-size}
  health: /health
  prefill: [--role, prefill]
  decode: [--role, decode]
  router: [my-router, --port, "${PORT}", --prefill, "${PREFILL_URL}", --decode, "${DECODE_URL}"])";

constexpr const char* kStarterPythonBuild =
    R"(#     command: python3 -m venv --system-site-packages venv && venv/bin/pip install -e .
#     inputs: ["csrc/**", setup.py, pyproject.toml]
#   env: {PATH: "${SOURCE}/venv/bin:${PATH}"})";

constexpr const char* kStarterCompiledBuild =
    R"(#     command: cmake -B build && cmake --build build -j $(nproc)
#   env: {PATH: "${SOURCE}/build/bin:${PATH}"})";

constexpr const char* kStarterEvalOnGpus =
    R"(  protocol: lm-eval  # or lm-eval-chat, sglang-few-shot, sglang-chat, vllm
  concurrency: 64
)";

constexpr const char* kStarterEvalOnCpu =
    R"(  protocol: lm-eval-chat  # or lm-eval, sglang-few-shot, sglang-chat, vllm
  shots: 0
  limit: 32  # of GSM8K's 1,319 questions
  concurrency: 8
)";

}  // namespace

std::string starter_recipe(const Starter& starter) {
  const bool is_llama = starter.engine == "llama.cpp";
  const bool is_custom = starter.engine == "custom";
  if (is_llama && starter.tp) throw InputError("llama.cpp has no tensor-parallel size; leave out --tp");
  return fmt::format(kStarterRecipe, fmt::arg("schema", kSchemaFile),
                     fmt::arg("model", dump_json(replace_all(starter.model, "${", "$${"))),
                     fmt::arg("flags", is_llama ? "-np 8 -c 8192" : R"("")"),
                     fmt::arg("engine", is_custom ? kStarterEngine : " " + starter.engine),
                     fmt::arg("build", is_llama || is_custom ? kStarterCompiledBuild : kStarterPythonBuild),
                     fmt::arg("mode", starter.mode),
                     fmt::arg("tp", is_llama ? "" : fmt::format("  tp: {}\n", starter.tp.value_or(1))),
                     fmt::arg("eval", is_llama ? kStarterEvalOnCpu : kStarterEvalOnGpus));
}

}  // namespace evalbisect
