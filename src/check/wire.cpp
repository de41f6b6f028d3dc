#include "check/wire.h"

#include "base/pattern.h"

#include <fmt/format.h>

namespace evalbisect {
namespace {

// Prefill makes one token, and decode may add one before it gives up.
constexpr int kTokensOfAnAbort = 2;

void append_python_json(std::string& out, const Json& value, bool ascii) {
  if (!value.is_structured()) {
    out += value.dump(-1, ' ', ascii, Json::error_handler_t::replace);
    return;
  }
  out += value.is_object() ? '{' : '[';
  for (auto item = value.begin(); item != value.end(); ++item) {
    if (item != value.begin()) out += ", ";
    if (value.is_object()) out += python_json(item.key(), ascii) + ": ";
    append_python_json(out, *item, ascii);
  }
  out += value.is_object() ? '}' : ']';
}

void add_sampling(Json& body, const Questions& s) {
  if (s.seed) body["seed"] = *s.seed;
  if (s.top_p) body["top_p"] = *s.top_p;
  if (s.top_k) body["top_k"] = *s.top_k;
  if (!s.chat_template_kwargs.empty()) body["chat_template_kwargs"] = s.chat_template_kwargs;
}

// SGLang's client adds the stop word of the chat template that it guesses from the model's name.
Strings few_shot_stops(Strings stop, const std::string& model) {
  const auto has = [name = lower(model)](const char* part) { return contains(name, part); };
  if ((has("deepseek-v3") || has("deepseek-r1")) && !has("base")) {
    stop.emplace_back("<｜end▁of▁sentence｜>");
  } else if (has("llama-3") && has("instruct")) {
    stop.emplace_back("<|eot_id|>");
  } else if (has("tinyllama") || (has("qwen") && (has("chat") || has("instruct") || has("vl")))) {
    stop.emplace_back("<|im_end|>");
  }
  return stop;
}

Json few_shot_body(const Questions& s, const std::string& model, const Json& prompt) {
  return {{"text", prompt},
          {"sampling_params",
           {{"skip_special_tokens", true},
            {"spaces_between_special_tokens", true},
            {"max_new_tokens", s.max_tokens},
            {"min_new_tokens", 0},
            {"n", 1},
            {"stop", few_shot_stops(s.stop, model)},
            {"stop_token_ids", Json::array()},
            {"stop_regex", Json::array()},
            {"temperature", s.temperature},
            {"top_p", s.top_p.value_or(1)},
            {"top_k", s.top_k.value_or(-1)},
            {"min_p", 0.0},
            {"frequency_penalty", 0.0},
            {"presence_penalty", 0.0},
            {"ignore_eos", false},
            {"regex", nullptr},
            {"json_schema", nullptr}}}};
}

Json run_eval_body(const Questions& s, const std::string& model, const Json& prompt) {
  const Json stop = s.stop.empty() ? Json() : Json(s.stop);
  if (s.api == "generate") {
    Json sampling{{"temperature", s.temperature},
                  {"top_p", s.top_p.value_or(1)},
                  {"max_new_tokens", s.max_tokens},
                  {"stop", stop}};
    if (s.top_k) sampling["top_k"] = *s.top_k;
    return {{"text", prompt}, {"sampling_params", sampling}, {"stream", false}};
  }
  const bool chat = s.api == "chat";
  Json body =
      chat ? Json{{"messages", prompt}, {"model", model}} : Json{{"model", model}, {"prompt", prompt}};
  body["max_tokens"] = s.max_tokens;
  if (chat) body["reasoning_effort"] = nullptr;
  body.update({{"stop", stop}, {"temperature", s.temperature}, {"top_p", s.top_p.value_or(1)}});
  add_sampling(body, s);
  if (chat) body["return_meta_info"] = true;
  return body;
}

Json request_body(const Questions& s, const Endpoint& endpoint, const Json& prompt) {
  const std::string& model = endpoint.model;
  using Tool = Protocol::Tool;
  if (s.definition().tool == Tool::kSglangFewShot) return few_shot_body(s, model, prompt);
  if (s.definition().tool == Tool::kSglangRunEval) return run_eval_body(s, model, prompt);
  Json body{{s.api == "chat" ? "messages" : "prompt", prompt}};
  if (s.definition().tool == Tool::kLmEval) {
    body.update(
        {{"model", model}, {"max_tokens", s.max_tokens}, {"temperature", s.temperature}, {"stop", s.stop}});
  } else {
    body.update({{"max_tokens", s.max_tokens}, {"stop", s.stop}});
    if (s.api == "chat" || endpoint.routed) body["model"] = model;
    body["temperature"] = s.temperature;
  }
  add_sampling(body, s);
  return body;
}

std::optional<int> token_count(const Json& usage, const char* key) {
  const auto count = json_number(usage, key);
  return count && *count >= 0 && *count < 2e9 ? std::optional(static_cast<int>(*count)) : std::nullopt;
}

// Nothing if the body is not a generation.
std::optional<Reply> reply_in(const Json& body) {
  const Json& choice = json_at(body, "choices.0");
  const bool native = !choice.is_object();  // SGLang's /generate.
  const Json& text = native ? json_at(body, "text")
                            : json_at(choice, choice.contains("message") ? "message.content" : "text");
  const Json& usage = json_at(body, native ? "meta_info" : "usage");
  const Json& finish = json_at(native ? usage : choice, "finish_reason");
  Reply reply{.text = text.is_string() ? text.get<std::string>() : "",
              .reasoning = json_string(choice, "message.reasoning_content"),
              .finish_reason = finish.is_string() ? finish.get<std::string>() : json_string(finish, "type"),
              .stop_word = json_string(finish, "matched") + json_string(choice, "matched_stop") +
                           json_string(choice, "stop_reason"),
              .prompt_tokens = token_count(usage, "prompt_tokens"),
              .completion_tokens = token_count(usage, "completion_tokens")};
  if (reply.reasoning.empty()) reply.reasoning = json_string(choice, "message.reasoning");
  // vllm-router's way to say who answered, which the built-in router follows.
  static const Pattern route(
      R"(___prefill_addr_([\w.:,@\[\]-]{1,200}?)___decode_addr_([\w.:,@\[\]-]{1,200}?)_[0-9a-f]{32})");
  const std::string id = json_string(body, "id");
  if (const auto match = route.find(id))
    reply.workers = {std::string(match->at(1)), std::string(match->at(2))};
  // A thinking model that runs out of budget sends no content at all.
  const bool only_thought =
      text.is_null() && choice.contains("message") && !(reply.reasoning + reply.finish_reason).empty();
  return text.is_string() || only_thought ? std::optional(std::move(reply)) : std::nullopt;
}

}  // namespace

std::string python_json(const Json& value, bool ascii) {
  std::string out;
  append_python_json(out, value, ascii);
  return out;
}

std::string server_url(const std::string& text) {
  static const Pattern form(
      R"(^((?i:https?)://[^/\s?#]+(?:/[^\s?#]*?)??)(?:/v1(?:/chat)?(?:/completions)?|/generate)?/*$)");
  const std::string url = contains(text, "://") ? text : "http://" + text;
  const auto match = form.find(url);
  if (!match)
    throw InputError("'" + text + "' is not the address of a server, such as http://127.0.0.1:8000");
  return std::string(match->at(1));
}

Strings auth_headers(const Questions& settings) {
  return settings.api_key.empty() ? Strings{} : Strings{"Authorization: Bearer " + settings.api_key};
}

std::string served_model(const std::string& url, const Strings& headers) {
  const HttpResponse response = fetch({.url = url + "/v1/models", .headers = headers, .timeout = 5});
  return response.ok() ? json_string(try_parse_json(response.body).value_or(Json()), "data.0.id") : "";
}

Json plain_prompt(const Questions& settings, const std::string& text) {
  return settings.api == "chat" ? Json::array({{{"role", "user"}, {"content", text}}}) : Json(text);
}

HttpRequest api_request(const Questions& settings, const Endpoint& endpoint, std::string body) {
  const char* path = settings.api == "chat"       ? "/v1/chat/completions"
                     : settings.api == "generate" ? "/generate"
                                                  : "/v1/completions";
  return {.url = endpoint.url + path,
          .body = std::move(body),
          .headers = auth_headers(settings),
          .timeout = settings.timeout};
}

HttpRequest generation_request(const Questions& settings, const Endpoint& endpoint, const Json& prompt) {
  Json body = request_body(settings, endpoint, prompt);
  if (!settings.extra_body.empty()) body.merge_patch(settings.extra_body.parse());
  const bool compact =
      settings.definition().tool == Protocol::Tool::kSglangRunEval;  // It uses OpenAI's client.
  return api_request(settings, endpoint, compact ? dump_json(body) : python_json(body));
}

HttpRequest probe_request(Questions settings, const Endpoint& endpoint, int variant) {
  settings.max_tokens = kTokensOfAProbe;
  return generation_request(settings, endpoint,
                            plain_prompt(settings, (variant == 0 ? "" : fmt::format("{}. ", variant)) +
                                                       "Question: What is 2 + 3?\nAnswer:"));
}

std::variant<Reply, RequestError> read_reply(const HttpResponse& response, int budget) {
  using Failure = HttpResponse::Failure;
  if (response.failure == Failure::kTimeout) return RequestError{"timeout", response.error};
  if (response.failure == Failure::kConnection) return RequestError{"connection", response.error};
  if (response.failure == Failure::kTooLarge) return RequestError{"bad_body", response.error};
  if (!response.ok()) {
    const int status = response.status;
    return RequestError{"status", response.describe(),
                        status >= 500 || status == 408 || status == 409 || status == 429};
  }
  if (trim(response.body).empty()) return RequestError{"bad_body", "HTTP 200 with an empty body"};
  const Json body = try_parse_json(response.body).value_or(Json());
  auto reply = json_at(body, "error").is_null() ? reply_in(body) : std::nullopt;
  if (!reply) return RequestError{"bad_body", "no generation in " + response.describe()};
  if (reply->finish_reason == "abort" || reply->finish_reason == "error") {
    return RequestError{"aborted", "the engine ended the reply with '" + reply->finish_reason + "' in " +
                                       response.describe()};
  }
  if (reply->finish_reason != "length") return std::move(*reply);
  // With no count, a word or two stands for as many tokens.
  const std::string words(trim(reply->text + reply->reasoning));
  const int tokens =
      reply->completion_tokens.value_or(words.size() > 12 ? budget
                                        : words.empty()   ? 0
                                                          : static_cast<int>(split(words, ' ').size()));
  if (tokens < budget && tokens <= kTokensOfAnAbort) {
    return RequestError{
        "aborted",
        fmt::format("the engine ended the reply with 'length' after {} of its {} tokens, as it does "
                    "when a KV transfer is aborted or the prompt fills the context",
                    tokens, budget)};
  }
  // Engines differ by a few tokens in what they count.
  reply->tokens_to_spare = tokens * 10 < budget * 9;
  return std::move(*reply);
}

int token_budget(const Questions& settings) {
  for (const char* key : {"max_completion_tokens", "max_tokens", "sampling_params.max_new_tokens"}) {
    if (const auto given = token_count(settings.extra_body.parse(), key)) return *given;
  }
  return settings.max_tokens;
}

}  // namespace evalbisect
