#include "model/protocol.h"

#include "base/error.h"

namespace evalbisect {
namespace {

const std::vector<Protocol>& all_protocols() {
  using Tool = Protocol::Tool;
  using Shots = Protocol::Shots;
  static const Strings harness_stop{"Question:", "</s>", "<|im_end|>"};
  static const Strings script_stop{"Question", "Assistant:", "<|separator|>"};
  static const Strings filters{"flexible-extract", "strict-match", "numeric"};
  static const std::vector<Protocol> protocols{
      {"lm-eval", Tool::kLmEval, Shots::kDrawn, {"completions"}, 256, harness_stop, 1234, {}, filters},
      {"lm-eval-chat", Tool::kLmEval, Shots::kDrawn, {"chat"}, 256, harness_stop, 1234, {}, filters},
      {"sglang-few-shot",
       Tool::kSglangFewShot,
       Shots::kFirstTestRows,
       {"generate"},
       512,
       script_stop,
       {},
       200,
       {"last-integer", "numeric"}},
      {"sglang-chat",
       Tool::kSglangRunEval,
       Shots::kFirstTestRowsOnly,
       {"chat", "completions", "generate"},
       2048,
       script_stop,
       {},
       {},
       {"last-number", "numeric"}},
      {"vllm",
       Tool::kVllm,
       Shots::kFirstTrainRows,
       {"completions", "chat"},
       256,
       script_stop,
       42,
       {},
       {"last-integer", "numeric"}}};
  return protocols;
}

}  // namespace

Strings protocol_names() {
  Strings names;
  for (const Protocol& protocol : all_protocols()) names.push_back(protocol.name);
  return names;
}

const Protocol& find_protocol(const std::string& name) {
  for (const Protocol& protocol : all_protocols()) {
    if (protocol.name == name) return protocol;
  }
  throw InputError("unknown protocol '" + name + "'" + suggest(name, protocol_names()));
}

}  // namespace evalbisect
