#include "recipe/paste/pasted.h"

#include <fmt/format.h>

#include "base/pattern.h"
#include "base/unicode.h"
#include "model/service.h"
#include "recipe/engine.h"
#include "recipe/paste/client.h"
#include "recipe/paste/container.h"
#include "recipe/paste/server.h"

namespace evalbisect {
namespace {

constexpr int kToyProxyDiscoveryPort = 36367;  // Older copies of MoRIIO's proxy have no option for it.

std::string name_of_model(std::string path) {
  while (path.ends_with('/')) path.pop_back();
  path.erase(0, path.rfind('/') + 1);
  return path.empty() || contains(path, "$") ? "pasted" : path;
}

// The number of words up to the end of a router's name; 0 if this is none.
size_t router_start(const PastedCommand& command) {
  size_t start = 0;
  for (const char* name :
       {"vllm-router", "sglang_router.launch_router", "moriio_toy_proxy_server.py", "toy_proxy_server.py"})
    start = std::max(start, command.find_start(name));
  return command.find_start("install") > 0 ? 0 : start;
}

Json settings_of(const PastedServer& server) {
  const std::map<std::string, Json> env = server.command.env;
  return {server.command.words, env, server.command.image, server.sizes, server.block_size, server.connector};
}

std::string mount_point(const Json& mount) {
  static const Pattern point(":(/[^:]*)(?::[a-zA-Z,]+)?$");
  const std::string text = mount;
  const auto found = point.find(text);
  return found ? std::string(found->at(1)) : text;
}

class PastedRecipe {
 public:
  explicit PastedRecipe(std::string_view text) {
    for (PastedCommand& outer : split_pasted_commands(text)) {
      for (PastedCommand& command : inside_container(std::move(outer))) sort_command(std::move(command));
    }
    if (servers_.empty()) {
      throw InputError({"the pasted command"},
                       "it has none of `vllm serve MODEL ...`, `python3 -m sglang.launch_server ...` and "
                       "`llama-server ...`");
    }
    for (PastedServer& follower : followers_) check_follower(follower);
  }

  Node build() {
    const PastedServer& first = servers_[0];
    const std::string model = name_of_model(first.model);
    tree_ = {{"name", lower(model)},
             {"model", {{"model", model}, {"path", first.model}}},
             {"engine", {{"extends", first.engine}}}};
    if (first.serve != read_profile(Node::scalar(first.engine), {}, "").tree["serve"].strings())
      tree_["engine"]["serve"] = first.serve;
    if (!first.command.image.empty()) tree_["image"] = first.command.image;
    servers_.size() == 1 && first.role.empty() && !router_ ? write_one_server() : write_stack();
    if (tree_["engine"].size() == 1) tree_["engine"] = first.engine;
    tree_["eval"] = client_ ? client_->eval : Json{{"protocol", first.protocol}};
    if (json_at(tree_["eval"], "model") == first.model) tree_["eval"].erase("model");
    if (const auto key = find_flag(first.command.words, {"--api-key"})) tree_["eval"]["api_key"] = key->value;
    return Node::from_json(tree_, {"the pasted command"});
  }

 private:
  void sort_command(PastedCommand command) {
    static const Pattern harmless(
        "^(?:sleep|wait|echo|printf|set|curl|until|while|done|true|trap|tail|ulimit|mkdir|cd|nvidia-smi|rocm-"
        "smi)$");
    static const Pattern relative(R"((?:^|[ =:])\.\.?/)");
    static const Pattern changes_state(
        R"(/(?:flush_cache|reset_\w+|update_weights\w*|\w*load_lora_adapter|lora-adapters|sleep|wake_up|\w+_memory_occupation|set_internal_state|collective_rpc|\w+_worker|scale_elastic_ep)\b)");
    if (command.words[0] == "curl" && changes_state.found_in(join(command.words, " ")))
      command.refuse(
          "this request changes the server, and would not be sent; use --keep and send it yourself, or leave "
          "it out");
    moved_ |= command.words[0] == "cd";
    if (harmless.found_in(command.words[0])) return;
    if (moved_ && relative.found_in(join(command.words, " ")))
      command.refuse("it has a relative path after `cd`; go there yourself, and leave the `cd` out");
    if (auto server = read_pasted_server(command)) {
      (server->node == 0 ? servers_ : followers_).push_back(std::move(*server));
    } else if (router_start(command) > 0) {
      if (router_) command.refuse("this is a second router");
      router_ = std::move(command);
    } else if (auto client = read_pasted_client(command)) {
      if (client_) command.refuse("this is a second evaluation; paste only one");
      client_ = std::move(client);
    } else {
      command.refuse(fmt::format(
          "'{}' is neither a server, a router nor a GSM8K client that evalbisect knows; run it yourself "
          "first if the servers need it, and leave it out",
          one_line(join(command.words, " "), 60)));
    }
  }

  // A worker's other nodes are launched like its first.
  void check_follower(PastedServer& follower) const {
    forget_addresses(follower);
    const auto is_alike = [&](PastedServer leader) {
      forget_addresses(leader);
      return leader.model == follower.model && settings_of(leader) == settings_of(follower);
    };
    if (std::ranges::none_of(servers_, is_alike))
      follower.command.refuse(
          "this node differs from its worker's first; write a recipe, whose settings can use ${NODE_RANK}");
  }

  void write_settings(Json& section, const PastedCommand& command) {
    if (!command.words.empty()) section["flags"] = command.words;
    if (!command.env.empty()) section["env"] = command.env;
    for (const auto& list : command.runner.items()) {
      Json& all = tree_["runner"][list.key()];
      for (const Json& item : list.value()) {
        if (std::ranges::find(all, item) != all.end()) continue;
        if (list.key() == "mounts" && std::ranges::any_of(all, [&](const Json& other) {
              return mount_point(other) == mount_point(item);
            }))
          command.refuse(
              fmt::format("another container mounts something else at {}, and all get the same mounts",
                          mount_point(item)));
        all.push_back(item);
      }
    }
  }

  void write_one_server() {
    PastedServer& server = servers_[0];
    tree_["topology"] = {{"mode", "aggregated"}};
    tree_["topology"].update(server.sizes);
    if (!server.block_size.is_null()) tree_["block_size"] = server.block_size;
    if (server.sizes.value("nodes", Json(1)) != 1) {
      forget_addresses(server);
    } else if (!server.host.empty()) {
      tree_["roles"]["server"]["host"] = server.host;
    }
    if (!server.port.empty())
      tree_["roles"]["server"]["port"] =
          parse_int(server.port) ? Json(*parse_int(server.port)) : Json(server.port);
    Json section = Json::object();
    write_settings(section, server.command);
    tree_.update(section);
  }

  // With "kv_both", only the router says which server is which; failing that, prefill is written first.
  void assign_roles() {
    for (const auto& [role, flags] :
         {std::pair("prefill", Strings{"--prefill", "--prefiller-ports", "--prefiller-port"}),
          {"decode", {"--decode", "--decoder-ports", "--decoder-port"}}}) {
      const Strings addresses = (router_ ? router_->take_all(flags) : std::nullopt).value_or(Strings());
      const bool routed_by_url = contains(join(addresses, " "), ":");
      for (const std::string& address : addresses) {
        // A bare number after a URL is a bootstrap port.
        if (contains(address, ":") || !routed_by_url) ++routed_[role];
        const auto is_it = [&](const PastedServer& server) {
          return server.role.empty() && !server.transfer.empty() &&
                 (address == server.port || address.ends_with(":" + server.port));
        };
        if (const auto found = std::ranges::find_if(servers_, is_it); found != servers_.end())
          found->role = role;
      }
    }
    if (servers_.size() == 2 && std::ranges::all_of(servers_, [](const PastedServer& server) {
          return server.role.empty() && !server.transfer.empty();
        }))
      std::tie(servers_[0].role, servers_[1].role) = std::pair("prefill", "decode");
  }

  void write_stack() {
    assign_roles();
    std::map<std::string, int> workers;
    for (PastedServer& server : servers_) {
      if (server.role.empty())
        server.command.refuse(
            "this server is neither prefill nor decode; paste one server alone, or both roles");
      forget_addresses(server);
      const PastedServer& like = *std::ranges::find(servers_, server.role, &PastedServer::role);
      if (server.model != servers_[0].model || server.serve != servers_[0].serve ||
          server.transfer != servers_[0].transfer)
        server.command.refuse(
            "this server has another model, program or KV transfer than the first; write a recipe for that");
      if (settings_of(server) != settings_of(like))
        server.command.refuse(fmt::format(
            "this {} worker differs from the first, and a role's workers are all alike", server.role));
      if (++workers[server.role] == 1) write_role(server);
    }
    if (workers.size() < 2) {
      servers_[0].command.refuse(fmt::format(
          "this server is half of a stack, and cannot be scored alone; paste the {} command with it",
          workers.contains("prefill") ? "decode" : "prefill"));
    }
    for (const auto& [role, listed] : routed_) {
      if (workers[role] == 1) workers[role] = listed;  // One command stands for them all.
      if (workers[role] != listed)
        router_->refuse(fmt::format("the router lists {}, but {} were pasted",
                                    count_of(listed, role + " worker"), workers[role]));
    }
    refuse_client_of_a_worker();
    tree_["topology"]["mode"] = fmt::format("{}p{}d", workers["prefill"], workers["decode"]);
    tree_["transfer"] = servers_[0].transfer;
    if (router_) write_router(*router_);
  }

  void refuse_client_of_a_worker() const {
    if (!client_ || client_->port.empty() ||
        std::ranges::count(servers_, client_->port, &PastedServer::port) == 0)
      return;
    const auto own = router_ ? find_flag(router_->words, {"--port"}) : std::nullopt;
    if (own && own->value != client_->port)
      throw InputError(
          client_->where,
          "this client asks a worker, and evalbisect scores through the router; paste that server alone");
  }

  void write_role(const PastedServer& server) {
    Json section = Json::object();
    if (!server.sizes.empty()) tree_["topology"][server.role] = server.sizes;
    if (!server.block_size.is_null()) section["block_size"] = server.block_size;
    if (server.command.image != servers_[0].command.image)
      section["image"] = server.command.image.empty() ? "none" : server.command.image;
    if (server.connector.is_object())
      tree_["engine"][server.role] = {"--kv-transfer-config", dump_json(server.connector)};
    write_settings(section, server.command);
    if (!section.empty()) tree_["roles"][server.role] = section;
  }

  void write_router(PastedCommand& router) {
    const auto start = router.words.begin() + static_cast<ptrdiff_t>(router_start(router));
    Strings command(router.words.begin(), start);
    router.words.erase(router.words.begin(), start);
    router.take_all({"--host", "--port", "--prefiller-hosts", "--prefiller-host", "--decoder-hosts",
                     "--decoder-host", "--pd-disaggregation", "--vllm-pd-disaggregation",
                     "--vllm-discovery-address", "--kv-connector", "--prometheus-host", "--prometheus-port"});
    Json section = Json::object();
    if (command.back().ends_with(".py")) {
      command.insert(command.end(), {"--port", "${PORT}"});
      if (contains(command.end()[-3], "moriio_toy")) {
        section["ports"]["discovery"] = parse_int(router.take({"--service-discovery-port"}).value_or(""))
                                            .value_or(kToyProxyDiscoveryPort);
        if (section["ports"]["discovery"] != kToyProxyDiscoveryPort)
          command.insert(command.end(), {"--service-discovery-port", "${DISCOVERY_PORT}"});
      } else if (tree_["topology"]["mode"] != "1p1d") {
        router.refuse(
            "this proxy is read only with one prefill and one decode server; leave it out to get "
            "vllm-router");
      } else {
        command.insert(command.end(), {"--host", "${HOST}", "--prefiller-hosts", "${PREFILL_HOST}",
                                       "--prefiller-ports", "${PREFILL_PORT}", "--decoder-hosts",
                                       "${DECODE_HOST}", "--decoder-ports", "${DECODE_PORT}"});
      }
      tree_["engine"]["router"] = command;
      tree_["engine"]["router_health"] = nullptr;
    }
    if (find_flag(router.words, {"--mini-lb"})) tree_["engine"]["router_health"] = "/health";
    if (!router.image.empty()) section["image"] = router.image;
    write_settings(section, router);
    if (!section.empty()) tree_["roles"]["router"] = section;
  }

  std::vector<PastedServer> servers_, followers_;
  std::map<std::string, int> routed_;  // How many workers of a role the router lists.
  std::optional<PastedCommand> router_;
  std::optional<PastedClient> client_;
  bool moved_ = false;
  Json tree_;
};

}  // namespace

Node recipe_from_command(std::string_view text) { return PastedRecipe(text).build(); }

}  // namespace evalbisect
