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

// One role of a stack. It has `workers` copies, and each of those is one process on each of `nodes` hosts.
struct Service {
  enum class Kind { kServer, kPrefill, kDecode, kRouter, kSide };

  std::string name;
  Kind kind = Kind::kServer;
  Layout layout;
  int workers = 1, nodes = 1;
  std::vector<Text> command, layout_flags;
  std::vector<Setting> settings;  // Weakest first.
  std::vector<Text> role_flags;   // The engine's, which come last.
  // For a worker's first node and for its others. With a command of their own, those get nothing else.
  std::vector<Text> leader_flags, follower_flags, follower_command;
  std::vector<std::pair<std::string, Text>> variables;  // The profile's own names, in order.
  Text image;                                           // Empty: the experiment's.
  Text host;
  std::vector<Port> ports;  // HTTP first.
  std::string health;       // A path, if it has one.

  bool is_server() const { return kind < Kind::kRouter; }

  // "decode", "decode-1" among several workers, and "decode-1-node1" for a node after the first.
  std::string process_name(int worker, int node) const;
};
EVALBISECT_FIELDS(Service, name, kind, layout, workers, nodes, command, layout_flags, settings, role_flags,
                  leader_flags, follower_flags, follower_command, variables, image, host, ports, health)

constexpr auto names(Service::Kind /*tag*/) {
  return std::to_array<std::string_view>({"server", "prefill", "decode", "router", "side"});
}

}  // namespace evalbisect
