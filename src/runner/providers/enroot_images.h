#pragma once

#include "runner/providers/images.h"

// enroot keeps no images: it runs squashfs files. One that a recipe names is used as it is. An image from a
// registry is imported into the cache, which the hosts must share, since no two imports give the same file.
namespace evalbisect {

inline bool is_squash_file(const std::string& name) { return name.starts_with('/'); }

// Nothing if the host lacks it. `digest`, if given, picks one import of a name. Throws as Supervised::ask().
std::optional<Image> find_enroot_image(Supervised& supervisor, const std::string& name,
                                       const std::string& digest = "");

// Imports it, and removes all but the few that were used last.
Strings enroot_import_command(const std::string& name);

}  // namespace evalbisect
