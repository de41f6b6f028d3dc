#include <fmt/format.h>

#include <algorithm>

#include "recipe/dialects/overlay.h"
#include "recipe/dialects/readers.h"
#include "recipe/flags.h"
#include "recipe/plan/variables.h"
#include "recipe/services.h"

namespace evalbisect {
namespace {

// DP_SIZE and EP_SIZE are of one node.
void fill_disagg_ranks(Overlay& out, const std::string& role) {
  const int tp = *out.size(role, "tp").integer();
  const int nodes = out.size(role, "nodes").integer().value_or(1);
  const Node dp = out.variable("DP_SIZE");
  const Node ep = out.variable("EP_SIZE");
  const int gpus = ep.integer(1, 4096).value_or(out.gpus_per_node());
  const int local = dp.integer(1, 4096).value_or(std::max(1, gpus / tp));
  if (ep && gpus != local * tp)
    ep.fail(fmt::format("EP_SIZE is {}, but DP {} times TP {} is {}", gpus, local, tp, local * tp));
  if (Node whole = dp ? dp : ep) {
    whole.text = std::to_string(local * nodes);
    out.follow_size(role, "dp", whole);
  }
  const auto experts = parse_int(out.size(role, "ep").text);
  out.fill_size(role, "dp", experts ? std::max(1, static_cast<int>(*experts) / tp) : local * nodes);
}

// Gives each role the GPUs of its nodes, as far as the recipe does not say otherwise. Returns whether this is
// the launcher's EP mode.
bool fill_disagg_topology(Overlay& out) {
  const Node mode = out.variable("WIDE_EP_MODE");
  const bool asks_wide = mode.one_of({"0", "1"}) == "1";
  const auto is_parallel = [&](const std::string& role) {
    return read_layout(out.recipe()["topology"], role).expert_parallel;
  };
  out.follow_counts(asks_wide || (is_parallel("prefill") && is_parallel("decode")));
  bool wide = true;
  for (const std::string& role : out.roles()) wide &= out.follow_ep(role, mode, asks_wide);
  for (const std::string& role : out.roles()) {
    out.follow_size(role, "tp", out.variable("TP_SIZE"));
    const int nodes = out.size(role, "nodes").integer().value_or(1);
    out.fill_size(role, "tp", wide ? 1 : out.gpus_per_node() * nodes);
    if (wide) fill_disagg_ranks(out, role);
    out.span_nodes(role, read_layout(out.recipe()["topology"], role).ranks());
  }
  return wide;
}

// Takes the roles' addresses from the launcher's variables. Returns whether the roles have nodes of their
// own.
bool place_disagg_roles(Overlay& out) {
  const Mode mode = read_mode(out.recipe()["topology"]["mode"]);
  const int prefill = mode.prefill * out.size("prefill", "nodes").integer().value_or(1);
  const int all = prefill + mode.decode * out.size("decode", "nodes").integer().value_or(1);
  const Node addresses = out.variable("IPADDRS");
  const Strings listed = addresses ? split(addresses.text, ',') : Strings();
  if (listed.size() > 1 && std::ssize(listed) != all)
    addresses.fail(
        fmt::format("IPADDRS has {} addresses, but this layout takes {} nodes", listed.size(), all));
  for (const std::string role : {"prefill", "decode"}) {
    Node host = out.variable(upper(role) + "_IP");
    if (listed.size() > 1) {
      const auto middle = listed.begin() + prefill;
      host = Node::scalar(
          join(role == "prefill" ? Strings(listed.begin(), middle) : Strings(middle, listed.end()), ","),
          addresses.where);
    }
    if (!out.recipe()["roles"][role]["host"]) out.set("roles." + role + ".host", host);
  }
  const Variables variables(out.inputs().caller);
  return variables.expand(out.recipe()["roles"]["prefill"]["host"]) !=
         variables.expand(out.recipe()["roles"]["decode"]["host"]);
}

void choose_disagg_transfer(Overlay& out, bool wide) {
  const Node connector = out.variable("KV_CONNECTOR");
  const bool is_nixl = connector.text.starts_with("Nixl");
  if (connector && !is_nixl && connector.text != "MoRIIOConnector")
    connector.fail("KV_CONNECTOR must be MoRIIOConnector or one of NIXL's, not '" + connector.text + "'");
  out.follow("transfer", connector, is_nixl ? "nixl" : "moriio");
  const std::string transfer = lower(out.recipe()["transfer"].string("moriio"));
  const Node router = out.variable("ROUTER_TYPE");
  const bool is_proxy = router.one_of({"vllm-router", "proxy", "toy"}, "vllm-router") != "vllm-router";
  if (is_proxy && transfer != "moriio")
    router.fail(
        fmt::format("ROUTER_TYPE={} is MoRIIO's proxy, which cannot serve {}", router.text, transfer));
  out.use("nixl", transfer == "nixl");
  if (const Node devices = out.variable("IB_DEVICES");
      devices && transfer == "nixl" && !out.variable("UCX_NET_DEVICES")) {
    Draft layer({});
    layer.set("env.UCX_NET_DEVICES",
              Node::scalar(replace_all(devices.text, ",", ":1,") + ":1", devices.where));
    out.use(layer.recipe());
  }
  out.use("proxy", is_proxy);
  out.use("router_image",
          !is_proxy && (out.recipe()["image"] || out.variable("IMAGE") || out.inputs().job_variables));
  out.use("read_mode", out.is_on("MORIIO_READ_MODE"));
  if (wide && transfer == "nixl" && out.size("prefill", "nodes").integer() > 1)
    out.add_words("model.prefill.flags", split_flags(out.constants()["wide_nixl_prefill"]));
  if (out.recipe()["vendor"].string() == "nvidia" && !out.recipe()["transfer"]) {
    add_caveat(out.recipe(), out.recipe()["model"].where,
               "this model file is for vLLM's AMD launcher, whose MoRIIO needs ROCm; to plan without the "
               "launcher, give the entry 'engine: vllm'");
  }
}

void print_env_as_python(Node& recipe) {
  for (const std::string key : {"env", "tp_env", "ep_env"}) {
    Node env = recipe["model"][key];
    for (const Node& entry : recipe["model"][key].entries()) env.put(entry.key, as_python_prints(entry));
    if (env) recipe.set("model." + key, std::move(env));
  }
}

void translate_amd_disagg(Overlay& out) {
  const bool wide = fill_disagg_topology(out);
  const bool apart = out.roles().size() > 1 && place_disagg_roles(out);
  print_env_as_python(out.recipe());
  out.add_words("model.experimental_flags", split_flags(out.variable("CLUSTER_SERVE_FLAGS")));
  if (const Node workload = out.variable("RUN_AFTER_HEALTH"); workload && workload.text != "accuracy")
    add_caveat(out.recipe(), workload.where, "GSM8K is scored, whatever RUN_AFTER_HEALTH says");
  out.use("always");
  out.use("job", !out.inputs().job_variables.is_null());
  out.use("apart", apart);
  if (wide) add_vllm_wide_layers(out);
  out.use("peers", wide && lower(out.recipe()["topology"]["mode"].text) == "1p1d");
  out.use("ep_apart", wide && apart);
  choose_disagg_transfer(out, wide);
  const Node chat = out.variable("ACCURACY_CHAT");
  out.use("chat", says_yes(chat ? chat : out.recipe()["model"]["env"]["ACCURACY_CHAT"]));
}

}  // namespace

const Dialect kAmdDisagg{"vllm-amd-disagg", "vllm", "vLLM's launcher", translate_amd_disagg};

void add_vllm_wide_layers(Overlay& overlay) {
  const Node& constants = launcher_constants(kAmdDisagg.constants);
  overlay.use(constants["ep"]);
  // A worker that spans nodes gets this from the profile, on its first node alone.
  for (const std::string& role : overlay.roles()) {
    if (overlay.size(role, "nodes").integer().value_or(1) == 1)
      overlay.add_words("model." + role + ".flags", constants.at_path("ep.engine.multi_node.leader").items());
  }
}

}  // namespace evalbisect
