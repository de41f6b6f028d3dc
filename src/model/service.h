#pragma once

#include "base/error.h"
#include "base/text.h"
#include "model/fields.h"

namespace evalbisect {

// A word of a recipe and the line that it came from. Until it is planned it may hold ${NAME}.
struct Text {
  std::string text;
  Position from;
};
EVALBISECT_FIELDS(Text, text)

// Whether an argument is a flag's name rather than a value such as -1.
inline bool is_flag(std::string_view argument) {
  return argument.size() > 1 && argument[0] == '-' && !parse_double(argument);
}

// "--Name" as engines compare it: vLLM reads "_" as "-" up to the first dot.
std::string canonical_flag(std::string_view flag);

struct FlagUse {
  size_t index;       // Of the flag in the arguments.
  std::string value;  // Empty for a switch.
};

// The last use of any of a flag's spellings, which is the one that engines obey.
std::optional<FlagUse> find_flag(const Strings& argv, const Strings& spellings);

// The parallel sizes of one server. A size that is not given gets no flag.
struct Layout {
  std::optional<int> tp, dcp, dp, ep, pp, pcp;
  bool expert_parallel = false;  // `ep` is true or above 1.

  int ranks() const { return tp.value_or(1) * dp.value_or(1) * pp.value_or(1) * pcp.value_or(1); }
};
EVALBISECT_FIELDS(Layout, tp, dcp, dp, ep, pp, pcp, expert_parallel)

// One thing that a layer of the engine's profile, the model or the recipe says.
struct Setting {
  enum class Kind { kArgument, kEnv, kBlockSize };

  Kind kind = Kind::kArgument;
  std::string name;                  // Of a variable.
  std::optional<std::string> value;  // Nothing: it must be unset.
  bool yields_to_caller = false;     // As in vLLM's launcher, the caller's environment beats a model file.
  std::string versions;              // The condition under which it applies, if any.
  Position from;
  bool for_any_layout = false;  // It is not written for one role, or for expert parallelism.
};
EVALBISECT_FIELDS(Setting, kind, name, value, yields_to_caller, versions)

struct Port {
  std::string variable;  // PORT, BOOTSTRAP_PORT.
  Text fixed;            // Empty: a free one, or in a plan the usual one.
  int usual = 0, count = 1;
};
EVALBISECT_FIELDS(Port, variable, fixed, usual, count)

// One role of a stack.
struct Service {
  enum class Kind { kServer, kPrefill, kDecode, kRouter };

  std::string name;
  Kind kind = Kind::kServer;
  Layout layout;
  std::vector<Text> command, layout_flags;
  std::vector<Setting> settings;                        // Weakest first.
  std::vector<Text> role_flags;                         // The engine's, which come last.
  std::vector<std::pair<std::string, Text>> variables;  // The profile's own names, in order.
  Text host;
  std::vector<Port> ports;  // HTTP first.

  bool is_server() const { return kind != Kind::kRouter; }
};
EVALBISECT_FIELDS(Service, name, kind, layout, command, layout_flags, settings, role_flags, variables, host,
                  ports)

constexpr auto names(Service::Kind /*tag*/) {
  return std::to_array<std::string_view>({"server", "prefill", "decode", "router"});
}

}  // namespace evalbisect
