#include "cli/commands.h"
#include "router/router.h"
#include "runner/delivery.h"
#include "runner/supervision/supervisor.h"

namespace evalbisect {

void add_internal_commands(Arguments top) {
  top.command("supervise", "").action(supervise);
  const auto copy = std::make_shared<std::pair<std::string, std::string>>();
  top.command("receive", "")
      .option("tree", "DIR", copy->first, "Where the copy goes")
      .required()
      .option("identity", "TEXT", copy->second, "What it is a copy of")
      .required()
      .action([copy] { return receive_tree(copy->first, copy->second); });

  struct Options {
    RouterOptions router;
    std::optional<int> port;
  };
  const auto options = std::make_shared<Options>();
  top.command("router", "Route between llama.cpp's prefill and decode; `run` starts this itself")
      .option("--host", "ADDRESS", options->router.host, "Listen here (default: 127.0.0.1)")
      .option("--port", "N", options->port, "Listen on this port", 1, 65535)
      .required()
      .option("--prefill", "URL", options->router.prefill_urls, "A prefill server")
      .required()
      .option("--decode", "URL", options->router.decode_urls, "A decode server")
      .required()
      .option("--slot-dir", "DIR", options->router.slot_dir,
              "The servers' --slot-save-path, to remove used files")
      .example("evalbisect router --port 8000 --prefill http://node1:8100 --decode http://node2:8200")
      .action([options] {
        options->router.port = *options->port;
        return serve_router(options->router);
      });
}

}  // namespace evalbisect
