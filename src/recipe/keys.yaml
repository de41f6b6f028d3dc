# The keys of a recipe. Recipes are checked against this, and `evalbisect schema` is made from it.
#
# A value is "TYPE | description". A type is text, texts, flags, boolean, time, mode, any, variable (a text with ${NAME}), "integer A B",
# "number A B" or "one of A B ...", or several joined by " or ". A map lists its keys: "*" stands for any other, "=" for what may be
# given in the map's place, and "?" describes it. A list has the form of its items, then what may be given in its place.
_parts:
  - &env {"?": Variables; null means that one must be unset., "*": text}
  - &settings
    flags: flags | Arguments, as a list or as a string that is cut at white space outside JSON and quotes.
    env: *env
    block_size: integer 1 1048576 or variable | Tokens in a block of the KV cache.
  - &layer {<<: *settings, roles: {server: *settings, prefill: *settings, decode: *settings, router: *settings}}
  - &address
    image: text | An image for this role alone, or none.
    host: text | The address to listen on; for several processes, one or a list with commas.
    port: integer 1 65535 or variable | A fixed port instead of a free one.
    ports: {"?": "The profile's other ports, by name.", "*": integer 1 65535 or variable}
  - &server {<<: [*settings, *address]}
  - &sizes
    tp: integer 1 4096 | Tensor-parallel size.
    dcp: integer 1 4096 | Decode-context-parallel size.
    dp: integer 1 4096 | Data-parallel size.
    pp: integer 1 4096 | Pipeline-parallel size.
    pcp: integer 1 4096 | Prefill-context-parallel size.
    ep: boolean or integer 1 4096 | Expert-parallel size, or true for the tensor-parallel size.
    nodes: integer 1 64 | The hosts that one worker spans.
  - &model_role
    <<: *settings
    tp: flags | Arguments without expert parallelism.
    ep: flags | Arguments with expert parallelism.
  - &model_layer
    base_flags: flags | Arguments for every server.
    env: *env
    block_size: integer 1 1048576 or variable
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
    layout_checks: [one of dcp_divides_tp tp_divides_heads dcp_within_kv_heads dcp_one_or_tp dcp_needs_mla dcp_equal_or_prefill_one nodes_divide_ranks]
    log:
      errors: [{kind: text, match: texts, rank: one of cause peer aftermath, fatal: boolean, infrastructure: boolean, unless: text}]
      ignore: texts
      progress: texts
  - &engine
    "?": A built-in name, a profile's path, or a profile.
    "=": text
    <<: *profile
    name: text
    extends: text | The built-in profile to start from.
    transfers: {"*": *profile}
    default_transfer: {"=": text, amd: text, nvidia: text, other: text}
  - &build
    command: text | A shell script, run in ${SOURCE}.
    inputs: texts | Globs of the files whose change calls for a new build.
    timeout: time
    env: *env
  - &outcome one of pass accuracy_regression request_errors startup_failed crashed hung no_transfer build_failed

name: "text | The test's name in the history. Default: the file's."
description: text
model:
  "?": A name in models.yaml, or the entry itself.
  "=": text
  <<: *model_layer
  model: text | Its name.
  path: text | Where the weights are, or any name that the engine understands.
  engine: *engine
  tp_env: *env
  ep_env: *env
  experimental_flags: flags
  vendors: {amd: *model_layer, nvidia: *model_layer}
  versions: {"*": *model_layer}
  heads: integer 1 65536
  kv_heads: integer 1 65536
  mla: boolean
engine: *engine
engine_version: text | The release that `versions` is tested against.
transfer: text | The KV transfer, such as nixl, moriio or mooncake.
vendor: one of amd nvidia
image: text | The container image.
source: {repo: text, commit: text}
build: *build
sources:
  "?": The engine's dependencies, by name.
  "*":
    repo: text
    commit: "text | A revision, or a package's version. Default: HEAD."
    pinned_in: {"?": The engine's commit decides., file: text, match: text | A pattern whose first group is the revision.}
    build: *build
    package: boolean | A version of it is installed as `packages` says.
packages:
  install: text | A shell script that installs $PACKAGE at $VERSION into its folder.
  releases: text | A shell script that prints the versions of $PACKAGE.
watch: texts | Globs of the source files that this depends on, for ranking suspects.
topology:
  <<: *sizes
  mode: mode | aggregated, or the numbers of prefill and decode workers, as in 1p1d or 2p4d.
  prefill: *sizes
  decode: *sizes
  allow_mismatch: texts | Flags in which the roles may differ.
<<: *settings
roles: {server: *server, prefill: *server, decode: *server, router: {<<: *address, flags: flags, env: *env}}
services:
  "?": Programs that the stack needs, such as etcd, by name. They start first.
  "*":
    <<: *address
    command: flags
    health: text | A path that answers once it is ready.
    env: *env
    ports: texts | Names for further free ports.
vendors: {amd: *layer, nvidia: *layer}
versions: {"?": "Settings by a condition such as >=1.0 or since COMMIT.", "*": *layer}
eval:
  protocol: "one of lm-eval lm-eval-chat sglang-few-shot sglang-chat vllm | Whose prompts and scoring to use. Default: lm-eval."
  api: one of completions chat generate
  dataset: text | gsm8k, smoke, or a JSON Lines file.
  limit: integer 0 10000000 | The first N questions; 0 takes the fingerprint alone.
  rows: [integer 0 10000000]
  shots: integer 0 1000
  shots_from: text
  multiturn: boolean
  answer_prefix: text
  pad_bytes: integer 0 8388608 | Prose before the prompt.
  model: text | The name in requests.
  max_tokens: integer 1 1048576
  stop: texts
  temperature: number 0 100
  top_p: number 0 1
  top_k: integer -1 2147483647
  seed: integer 0 2147483647
  chat_template_kwargs: any
  extra_body: any | A map that is merged into each request.
  api_key: text
  concurrency: "integer 1 16384 | Requests in flight. Default: 64."
  timeout: time
  retries: integer 0 100
  allow_failures: integer 0 10000000 | Questions that may stay unanswered.
  order: one of shuffled dataset
  order_seed: integer 0 2147483647
  warm: boolean | Ask everything once before the scored pass.
  fingerprint: boolean
gate:
  min_accuracy: number 0 1 | A floor; a tie passes.
  min_accept_length: number 1 1000
  metric: one of flexible-extract last-integer last-number strict-match numeric
  fingerprint: boolean | Drift of the fingerprint fails the run.
  early_stop: boolean
  alpha: "number 0.000001 0.5 | The false-alarm rate. Default: 0.01."
  margin: "number 0.001 1 | The drop that a pass excludes. Default: 0.04."
  tau: number 0 0.5 | The standard deviation between launches.
  launches: integer 1 20 | The most that nightly spends on a doubtful cell.
expect: {"?": An outcome that counts as a pass., "=": *outcome, outcome: *outcome, message: text}
timeouts: {startup: time, stall: time}
matrix: "any | Axes: a dotted key with a list of values, or a name with a map of variants."
variations: flags | Extra cells that expose hidden faults.
runner:
  gpus: boolean or integer 0 4096 | Whether, or how many, each server needs.
  share_gpus: boolean | Put all the servers on the same GPUs, each with a part of the memory.
  busy_above: number 0 1
  gpu_wait: time
  container: one of auto docker podman enroot none
  pull: one of newer missing always never
  container_options: flags
  run_options: flags
  mounts: texts
  ssh: texts | The hosts.
  ssh_options: flags
  slurm: boolean
  slurm_options: flags
  nodes: integer 1 1024
  queue_timeout: time
  evalbisect: text | Its path on the hosts.
  interface: text
  scratch: text
  build_on: one of here host
  lost_after: number 1 86400
caveats: texts | What a translated recipe could not honour.
