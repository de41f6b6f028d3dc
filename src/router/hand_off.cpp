#include "router/hand_off.h"

#include <fmt/format.h>

#include <numeric>

#include "base/files.h"
#include "base/hash.h"
#include "base/http.h"
#include "base/progress.h"

namespace evalbisect {
namespace {

constexpr double kUpstreamTimeout = 7200;  // The client has its own, shorter one.

// A request that ends in an error reply.
struct Refusal : std::runtime_error {
  Refusal(int http_status, const std::string& message) : std::runtime_error(message), status(http_status) {}
  int status;
};

RouterReply guarded(const std::function<RouterReply()>& work) {
  try {
    return work();
  } catch (const Refusal& refusal) {
    return {refusal.status, dump_json({{"error", {{"code", refusal.status}, {"message", refusal.what()}}}})};
  }
}

Json prefill_request(Json request, int slot) {
  for (const char* key : {"max_completion_tokens", "n_predict", "logprobs", "top_logprobs", "n_probs"})
    request.erase(key);
  request.update({{"max_tokens", 1}, {"id_slot", slot}});
  return request;
}

class SlotFile {
 public:
  explicit SlotFile(fs::path dir) : dir_(std::move(dir)) {}
  ~SlotFile() {
    std::error_code ignored;
    if (!dir_.empty()) fs::remove(dir_ / name_, ignored);
  }
  Json request() const { return {{"filename", name_}}; }

 private:
  fs::path dir_;
  std::string name_ = random_hex(16) + ".bin";
};

}  // namespace

// The calls to one server on behalf of one client request.
class HandOff::Session {
 public:
  Session(Side& side, const std::string& authorization) : side_(side) {
    if (!authorization.empty()) headers_.push_back("Authorization: " + authorization);
  }

  HttpResponse send(const std::string& path, std::optional<std::string> body = {}) const {
    return fetch(
        {.url = side_.url + path, .body = std::move(body), .headers = headers_, .timeout = kUpstreamTimeout});
  }

  Json call(const std::string& path, const std::optional<Json>& body = {}) const {
    const HttpResponse response = send(path, body ? std::optional(dump_json(*body)) : std::nullopt);
    auto reply = response.ok() ? try_parse_json(response.body) : std::nullopt;
    if (reply) return std::move(*reply);
    throw Refusal(response.status >= 400 ? response.status : 502,
                  fmt::format("{} at {} failed on {}: {}", side_.role, side_.url, path, response.describe()));
  }

  Json on_slot(int slot, const std::string& action, const Json& body = Json::object()) const {
    return call(fmt::format("/slots/{}?action={}", slot, action), std::make_optional(body));
  }

  int slot_count() const {
    const auto count = json_number(call("/props"), "total_slots");
    if (!count || *count < 1 || *count > 65536)
      throw Refusal(502, side_.role + " does not say how many slots it has");
    return static_cast<int>(*count);
  }

  SlotPool& pool() const {
    if (!side_.slots.sized()) side_.slots.set_size(slot_count());
    return side_.slots;
  }

 private:
  Side& side_;
  Strings headers_;
};

HandOff::HandOff(RouterOptions options) : options_(std::move(options)) {
  for (const auto& [role, urls] :
       {std::pair("prefill", &options_.prefill_urls), {"decode", &options_.decode_urls}}) {
    for (const std::string& url : *urls) {
      Side& side = sides_.emplace_back();
      side.role = role;
      side.url = url;
    }
  }
}

RouterReply HandOff::generate(const std::string& path, const std::string& body,
                              const std::string& authorization) {
  return guarded([&] {
    Json request = try_parse_json(body).value_or(Json());
    if (!request.is_object()) throw Refusal(400, "the body is not a JSON object");
    if (json_at(request, "stream") == true || json_number(request, "n").value_or(1) != 1) {
      throw Refusal(400, "this router serves one whole reply per request: no `stream`, and no `n` above 1");
    }
    // In turns, and shifted after each round, so that every pair meets and a fault shows in one worker's
    // score.
    const size_t turn = turns_++;
    const size_t prefills = options_.prefill_urls.size();
    const size_t decodes = options_.decode_urls.size();
    Side& from = sides_[turn % prefills];
    Side& to = sides_[prefills + (turn + turn / std::lcm(prefills, decodes)) % decodes];
    const Session prefill(from, authorization);
    const Session decode(to, authorization);
    const SlotFile file(options_.slot_dir);
    Json saved;
    {
      const SlotPool::Slot slot(prefill.pool());
      prefill.call(path, std::make_optional(prefill_request(request, slot.id())));
      saved = prefill.on_slot(slot.id(), "save", file.request());
    }
    const SlotPool::Slot slot(decode.pool());
    decode.on_slot(slot.id(), "erase");  // Otherwise what the slot held before could pass for a transfer.
    decode.on_slot(slot.id(), "restore", file.request());
    request["id_slot"] = slot.id();
    Json reply = decode.call(path, std::make_optional(request));
    count_transfer(to, saved, reply);
    const auto address = [](const Side& side) {
      return split(side.url, '/').at(contains(side.url, "//") ? 2 : 0);
    };
    if (reply.is_object())
      reply["id"] =
          fmt::format("___prefill_addr_{}___decode_addr_{}_{}", address(from), address(to), random_hex(32));
    return RouterReply{200, dump_json(reply)};
  });
}

void HandOff::count_transfer(Side& decode, const Json& saved, const Json& reply) {
  // Decode always computes the last prompt token itself. Older builds report only what they computed.
  const auto cached = json_number(reply, "timings.cache_n");
  const auto computed = json_number(reply, "timings.prompt_n");
  const double sent = json_number(saved, "n_saved").value_or(0);
  ++requests_;
  if (computed && *computed <= 1 && sent > 0 && cached.value_or(sent) >= sent - 1) {
    ++transferred_;
    return;
  }
  ++decode.recomputed;
  say(fmt::format("decode recomputed the prompt: prefill saved {} tokens, decode reused {} and computed {}",
                  sent, cached.value_or(0), computed.value_or(0)));
}

RouterReply HandOff::health(const std::string& authorization) {
  for (Side& side : sides_) {
    if (!Session(side, authorization).send("/health").ok()) {
      return {503, dump_json({{"error", {{"code", 503}, {"message", side.role + " is not ready"}}}})};
    }
  }
  return {200, R"({"status":"ok"})"};
}

RouterReply HandOff::flush(const std::string& authorization) {
  return guarded([&] {
    for (Side& side : sides_) {
      const Session session(side, authorization);
      for (int slot = session.slot_count() - 1; slot >= 0; --slot) session.on_slot(slot, "erase");
    }
    return RouterReply{200, "{}"};
  });
}

RouterReply HandOff::ask_decode(const std::string& path, const std::string& authorization) {
  return guarded(
      [&] { return RouterReply{200, dump_json(Session(sides_.back(), authorization).call(path))}; });
}

std::string HandOff::metrics() const {
  std::string text = fmt::format("router_requests_total {}\nrouter_transferred_total {}\n", requests_.load(),
                                 transferred_.load());
  for (const Side& side : sides_) {
    if (side.role == "decode")
      text += fmt::format("router_recomputed_total{{worker=\"{}\"}} {}\n", side.url, side.recomputed.load());
  }
  return text;
}

}  // namespace evalbisect
