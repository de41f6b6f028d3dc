# The keys of a recipe. Recipes are checked against this, and `evalbisect schema` and docs/keys.md are made from it: after a change,
# build and run scripts/reference.py. Every key outside an engine's profile needs a description, which ends with "Default: X." if it has one.
#
# A value is "TYPE | description". A type is text, texts, flags, boolean, time, mode, any, variable (a text with ${NAME}), "integer A B",
# "number A B" or "one of A B ...", or several joined by " or ". A map lists its keys: "*" stands for any other, "=" for what may be
# given in the map's place, and "?" describes it. A list has the form of its items, then what may be given in its place.
_parts:
  - &env {"?": Environment variables. One that is null must be unset., "*": text}
  - &settings
    flags: flags | Arguments for the servers, as a list or one string.
    env: *env
    block_size: &block_size integer 1 1048576 or variable | Tokens in a block of the KV cache.
  - &layer
    <<: *settings
    roles: {"?": Settings for one role., server: *settings, prefill: *settings, decode: *settings, router: *settings}
  - &address
    image: "text | An image for this one alone, or `none`. Default: the recipe's."
    host: "text | The address to listen on, or one per process, with commas. Default: 127.0.0.1, or a remote host's."
    port: "integer 1 65535 or variable | The port. Default: a free one."
    ports: {"?": "The engine's other ports, by name.", "*": integer 1 65535 or variable}
  - &server {<<: [*settings, *address]}
  - &sizes
    tp: integer 1 4096 | Tensor-parallel size.
    dcp: integer 1 4096 | Decode-context-parallel size.
    dp: integer 1 4096 | Data-parallel size.
    pp: integer 1 4096 | Pipeline-parallel size.
    pcp: integer 1 4096 | Prefill-context-parallel size.
    ep: boolean or integer 1 4096 | Expert-parallel size, or true for the same as `tp`.
    nodes: "integer 1 64 | The hosts that one worker spans. Default: 1."
  - &model_role
    <<: *settings
    tp: flags | Flags for layouts without expert parallelism.
    ep: flags | Flags for layouts with it.
  - &model_layer
    base_flags: flags | Arguments for every server.
    env: *env
    block_size: *block_size
    server: *model_role
    prefill: *model_role
    decode: *model_role
  - &counter {role: one of prefill decode router, counter: text}
  - &profile
    serve: flags | The server's command.
    router: flags | The router's command.
    prefill: flags
    decode: flags
    flags: {tp: texts, dcp: texts, dp: texts, ep: texts, pp: texts, pcp: texts, block_size: texts}
    env: *env
    role_env: {server: *env, prefill: *env, decode: *env, router: *env}
    variables: {"*": {"=": text, server: text, prefill: text, decode: text, router: text}}
    ports:
      "*": {server: &port integer 1 65535, prefill: *port, decode: *port, router: *port, per_rank: boolean}
    multi_node: {flags: flags, leader: flags, followers: flags, follower_command: flags, env: *env, ports: {"*": *port}}
    router_beside_prefill: boolean
    router_image: {program: text, missing_from: text, image: text}
    health: text
    router_health: text
    metrics: text
    flush: {"=": text, path: text, at: one of servers router, env: *env}
    version: {path: text, key: text}
    packages: texts | A command that prints NAME==VERSION lines.
    transfer_proof: [{<<: *counter, of: text, less: text, share: number 0 1, starts_absent: boolean}]
    transfer_failures: [*counter]
    progress_counters: texts
    accept_length: {accepted: text, drafts: text, path: text, key: text}
    cache_variables: texts
    gpus: [{"=": texts, flag: texts, unless: texts}, boolean]
    takes_gpu_memory: boolean
    shared_gpu: {memory_flag: text, fraction_of: one of total free, env: *env}
    must_match: [texts]
    json_flags: texts
    context_flags: texts
    chunk_flags: texts
    layout_checks: [one of dcp_divides_tp tp_divides_heads dcp_within_kv_heads dcp_one_or_tp dcp_needs_mla dcp_equal_or_prefill_one nodes_divide_ranks]
    log:
      errors: [{kind: text, match: texts, rank: one of cause peer aftermath, fatal: boolean, infrastructure: boolean, unless: text}]
      ignore: texts
      progress: texts
  - &engine
    "?": "`vllm`, `sglang`, `llama.cpp`, a profile of your own, or its path."
    "=": text
    <<: *profile
    name: text
    extends: text | The built-in profile to start from.
    transfers: {"*": *profile}
    default_transfer: {"=": text, amd: text, nvidia: text, other: text}
  - &build
    command: text | A shell script, run in the checkout.
    inputs: texts | Globs of files whose change forces a build.
    timeout: "time | How long a build may take. Default: 4h."
    env: *env
  - &outcome one of pass accuracy_regression request_errors startup_failed crashed hung no_transfer check_failed build_failed | The outcome.

name: "text | The test's name in the history. Default: the file's."
description: text | Free text.
engine: *engine
engine_version: text | The engine's release, for the conditions in `versions`.
transfer: "text | How the KV cache moves, such as `nixl`, `moriio`, `mooncake` or `mori`. Default: the engine's for the vendor."
vendor: "one of amd nvidia | Whose settings apply. Default: the machine's."
image: text | The container image.
<<: *settings
vendors: {"?": "`flags`, `env`, `block_size` and `roles`, under `amd` or `nvidia`.", amd: *layer, nvidia: *layer}
versions: {"?": "The same, under a condition such as `>=1.0` or `since COMMIT`.", "*": *layer}
matrix: "any | The cells' axes: keys with lists of values, or named variants."
variations: "flags | Extra cells that expose hidden faults: `warm`, `long`, `concurrency`, `aggregated`."
watch: texts | Globs of relevant source files, for ranking suspects and `check --affected`.
caveats: texts | What a translated recipe could not honour.
model:
  "?": A name in `models.yaml`, or an entry as in that file.
  "=": text
  model: text | Its name.
  path: "text | The weights, or a Hugging Face name. Default: its name under `$MODEL_DIR` or `/data/models2`."
  engine: *engine
  <<: *model_layer
  tp_env: {<<: *env, "?": Variables without expert parallelism.}
  ep_env: {<<: *env, "?": Variables with expert parallelism.}
  experimental_flags: flags | Arguments after the model's others.
  vendors: {"?": "`base_flags`, `env`, `block_size` and the roles, under `amd` or `nvidia`.", amd: *model_layer, nvidia: *model_layer}
  versions: {"?": "The same, by the engine's version.", "*": *model_layer}
  heads: integer 1 65536 | Attention heads, for checking layouts.
  kv_heads: integer 1 65536 | KV heads, for checking layouts.
  mla: boolean | Whether it uses MLA, for checking layouts.
topology:
  "?": A size that is not given adds no flag.
  mode: "mode | `aggregated`, or the numbers of prefill and decode workers, as in `1p1d` or `2p4d`. Default: aggregated."
  <<: *sizes
  prefill: *sizes
  decode: *sizes
  allow_mismatch: texts | Flags in which prefill and decode may differ.
roles:
  "?": Settings for one role. In aggregated mode, the only role is `server`.
  server: *server
  prefill: *server
  decode: *server
  router: {<<: *address, flags: flags | Arguments for the router., env: *env}
services:
  "?": Programs that the servers need, such as etcd, by name. They start first.
  "*":
    <<: *address
    command: flags | The program and its arguments.
    health: text | A URL path that answers once it is ready.
    env: *env
    ports: "texts | Names for more free ports: `peer` gives `${PEER_PORT}`."
eval:
  protocol: "one of lm-eval lm-eval-chat sglang-few-shot sglang-chat vllm | Whose prompts and scoring to use. Default: lm-eval."
  api: "one of completions chat generate | The endpoint, for `sglang-chat` and `vllm`. Default: the protocol's."
  dataset: "text | `gsm8k`, `smoke`, `needle`, or a file of questions. Default: gsm8k."
  prompt: "text | A template with `{question}`, and perhaps `{choices}`. Default: by the metric."
  repeats: "integer 1 1024 | Samples of each question. Default: 1."
  lengths: [integer 128 4194304 | The boundaries for `needle` in tokens.]
  command: flags | A test to run in place of questions.
  env: {"?": Environment variables for the command., "*": text}
  image: text | The command's image.
  dir: "text | The command's folder. Default: the recipe's."
  score: text | Which score in the command's results counts.
  limit: "integer 0 10000000 | Ask the first N questions; 0 takes only the fingerprint. Default: the protocol's."
  rows: [integer 0 10000000 | Ask only these rows. The first is 0.]
  shots: "integer 0 1000 | Worked examples in each prompt. Default: 5, or 0 for another dataset without `shots_from`."
  shots_from: "text | The dataset of the shots. Default: the protocol's."
  multiturn: "boolean | With `lm-eval-chat`, send each shot as a turn. Default: true."
  answer_prefix: text | Text after every `Answer:`.
  pad_bytes: "integer 0 8388608 | Bytes of filler before the prompt. Default: 0."
  model: "text | The name in requests. Default: the server's first."
  max_tokens: "integer 1 1048576 | The longest reply. Default: the protocol's."
  stop: "texts | Stop strings. Default: the protocol's."
  temperature: "number 0 100 | For sampling. Default: 0."
  top_p: number 0 1 | For nucleus sampling.
  top_k: integer -1 2147483647 | For top-k sampling.
  seed: "integer 0 2147483647 | The seed in requests. Default: the protocol's."
  chat_template_kwargs: any | Options for the chat template.
  extra_body: any | A map that is merged into each request.
  api_key: "text | The bearer token. Default: `$OPENAI_API_KEY`."
  concurrency: "integer 1 16384 | Requests in flight. Default: 64."
  timeout: "time | How long one request, or the command, may take. Default: 1h."
  retries: "integer 0 100 | Retries of a failed request. Default: 3."
  allow_failures: "integer 0 10000000 | Questions that may stay unanswered. Default: 0."
  order: "one of shuffled dataset | The questions' order. Early stopping assumes a shuffle. Default: shuffled."
  order_seed: "integer 0 2147483647 | The shuffle's seed. Default: a new one."
  warm: "boolean | Ask everything once before the scored pass. Default: false."
  fingerprint: "boolean | Record log-probabilities, to see drift. Default: true."
gate:
  min_accuracy: number 0 1 | The floor; a tie passes.
  min_accept_length: number 1 1000 | The floor for speculative decoding's accept length. A server that reports none fails.
  metric: "one of flexible-extract last-integer last-number strict-match numeric choice simple-evals mmlu-pro boxed exact contains | How an answer is read. Default: by protocol and dataset."
  fingerprint: "boolean | Drift of the fingerprint fails the run. Default: false."
  early_stop: "boolean | Stop asking once the verdict is clear. Default: true."
  alpha: "number 0.000001 0.5 | The false-alarm rate of a run, or of a whole nightly. Default: 0.01."
  margin: "number 0.001 1 | The drop that a pass rules out. Default: 0.04."
  tau: "number 0 0.5 | The standard deviation of scores between launches, beyond the questions' own noise. Default: learned."
  launches: "integer 1 20 | The most that `nightly` spends on a doubtful cell. Default: 5."
expect:
  "?": A failure that counts as a pass, such as `startup_failed`.
  "=": *outcome
  outcome: *outcome
  message: text | Text that the error must contain.
timeouts:
  startup: "time | How long the servers may take to be ready. Default: 30m."
  stall: "time | How long without progress counts as `hung`. Default: 5m."
source:
  repo: text | The engine's git repository; `--repo` overrides it.
  commit: "text | The commit to test; `--commit` overrides it, unless the matrix names it. Default: HEAD, with its edits for `run` and `narrow`."
build: *build
sources:
  "?": The engine's dependencies, by name.
  "*":
    repo: text | A local clone, which is only read.
    commit: "text | A revision, or a package's version. Default: as `pinned_in` says, else HEAD."
    pinned_in:
      file: text | The engine's file that pins it.
      match: text | A pattern whose first group is the revision.
    build: *build
    package: boolean | Install it as `packages` says.
packages:
  install: text | A shell script that installs `$PACKAGE` at `$VERSION` into the current folder.
  releases: "text | A shell script that prints the versions of `$PACKAGE`. Default: `pip index versions`."
runner:
  gpus: "boolean or integer 0 4096 | Whether a worker needs GPUs, or how many. Default: the engine's."
  share_gpus: "boolean | Put all servers on the same GPUs. Default: false."
  busy_above: "number 0 1 | A GPU is busy when more of its memory is in use. Default: 0.05."
  gpu_wait: "time | How long to wait for busy GPUs. Default: 60s."
  container: "one of auto docker podman enroot none | What runs the image. Default: auto."
  pull: "one of newer missing always never | When to pull the image. Default: newer."
  container_options: flags | The container runtime's arguments before `run`.
  run_options: flags | Its arguments after `run`.
  mounts: texts | A list of `PATH` or `SOURCE:TARGET[:ro]`.
  ssh: texts | The hosts to run on.
  ssh_options: flags | Arguments for `ssh`.
  slurm: "boolean | Run on Slurm's nodes. Default: false."
  slurm_options: "flags | Arguments for `salloc`. Default: `--exclusive`."
  nodes: "integer 1 1024 | How many to ask Slurm for. Default: one for each node of each worker."
  queue_timeout: "time | How long to wait in Slurm's queue. Default: no limit."
  evalbisect: "text | Its path on the hosts. Default: its path here."
  interface: text | The network interface whose address the servers use.
  scratch: text | A shared folder, for hosts that lack the store.
  build_on: "one of here host | Where to build; `host` must share the store. Default: here."
  lost_after: "number 1 86400 | Seconds of silence after which a connection is lost. Default: 60."
