#include "model/questions.h"

#include "base/hash.h"

namespace evalbisect {

Questions usual_questions(const std::string& protocol, const std::string& api) {
  const Protocol& tool = find_protocol(protocol);
  Questions questions{.protocol = protocol,
                      .api = api.empty() ? tool.apis[0] : api,
                      .limit = tool.limit,
                      .multiturn = protocol == "lm-eval-chat",
                      .max_tokens = tool.max_tokens,
                      .seed = tool.seed};
  if (tool.tool != Protocol::Tool::kSglangRunEval || questions.api != "chat") questions.stop = tool.stop;
  return questions;
}

std::string ProtocolSettings::key() const {
  nlohmann::json settings = Json(*this);
  // Stored keys have none of these.
  if (prompt.empty()) settings.erase("prompt");
  if (repeats == 1) settings.erase("repeats");
  if (command.empty()) settings.erase("command");
  return sha256(dump_json(settings)).substr(0, 16);
}

}  // namespace evalbisect
