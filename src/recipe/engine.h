#pragma once

#include "model/engine.h"
#include "recipe/yaml/node.h"

namespace evalbisect {

struct Profile {
  Node tree;  // With what it extends and the chosen transfer merged in.
  Engine engine;
};

// `entry` is a built-in name or a profile, which may extend one. A null `transfer` is the vendor's default.
Profile read_profile(const Node& entry, const Node& transfer, const std::string& vendor);

// One of a profile's `flags` as arguments, with ${N} for the value. A list is used as it stands.
Strings flag_template(const Node& flag);

std::string read_url_path(const Node& node, const std::string& fallback = "");

}  // namespace evalbisect
