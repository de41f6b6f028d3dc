#include "router/router.h"

#include <httplib.h>

#include <thread>

#include "base/http.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "router/hand_off.h"

namespace evalbisect {
namespace {

constexpr size_t kRouterThreads = 96;  // Above any slot count that llama.cpp is run with; the rest queue.

class RouterServer : public httplib::Server {
 public:
  // The packaged library listens with a backlog of 5, which drops the opening burst of an evaluation.
  void widen_backlog() { ::listen(svr_sock_, SOMAXCONN); }
};

void add_routes(RouterServer& server, HandOff& hand_off) {
  using Work = std::function<RouterReply(const httplib::Request&, const std::string&)>;
  const auto handler = [](Work work) {
    return [work = std::move(work)](const httplib::Request& request, httplib::Response& response) {
      const RouterReply reply = work(request, request.get_header_value("Authorization"));
      response.status = reply.status;
      response.set_content(reply.body, "application/json");
    };
  };
  server.Post("/v1/(chat/)?completions", handler([&](const auto& request, const auto& authorization) {
                return hand_off.generate(request.path, request.body, authorization);
              }));
  server.Post("/flush_cache",
              handler([&](const auto&, const auto& authorization) { return hand_off.flush(authorization); }));
  server.Get("/health",
             handler([&](const auto&, const auto& authorization) { return hand_off.health(authorization); }));
  server.Get("/v1/models|/props", handler([&](const auto& request, const auto& authorization) {
               return hand_off.ask_decode(request.path, authorization);
             }));
  server.Get("/metrics", [&](const httplib::Request&, httplib::Response& response) {
    response.set_content(hand_off.metrics(), "text/plain");
  });
}

}  // namespace

int serve_router(const RouterOptions& options) {
  HandOff hand_off(options);
  RouterServer server;
  server.new_task_queue = [] { return new httplib::ThreadPool(kRouterThreads); };
  server.set_keep_alive_max_count(1);  // An idle connection would hold a thread.
  server.set_tcp_nodelay(true);
  server.set_payload_max_length(size_t{64} << 20);
  server.set_socket_options([](socket_t socket) {  // The default, SO_REUSEPORT, would share a taken port.
    const int on = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  });
  add_routes(server, hand_off);
  const std::string url = http_url(options.host, options.port);
  if (!server.bind_to_port(options.host, options.port)) throw_errno("cannot listen on " + url);
  server.widen_backlog();
  say("routing " + url + " to prefill " + join(options.prefill_urls, ", ") + " and decode " +
      join(options.decode_urls, ", "));

  const std::jthread stopper([&](const std::stop_token& finished) {
    while (!finished.stop_requested()) {
      if (interrupt_signal() != 0) server.stop();
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
  });
  server.listen_after_bind();
  return 0;
}

}  // namespace evalbisect
