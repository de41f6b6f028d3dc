#pragma once

#include <optional>
#include <string>

#include "history/verdict/timeline.h"

// Explanations other than a commit: the runner, the machine under it, and the image.
namespace evalbisect {

struct OtherCause {
  bool is_image = false;
  std::string names;  // "runner gpu-3", "images a, b"
  MarkedResults inside, outside;
  double chance = 1;
};

// The runners or images that explain failures better than the order of commits does, or that explain some of
// the failures on one side of a step.
std::optional<OtherCause> find_other_cause(const Timeline& timeline, const TextTable& texts);

struct CauseCheck {
  std::string text;
  bool confounded = false;  // The results cannot tell this from the commit.
};

// Whether the runner or the image changed along with the commit, between the good and bad sides of a step.
CauseCheck check_runners(std::span<const Mark> good, std::span<const Mark> bad, const TextTable& texts);
CauseCheck check_images(std::span<const Mark> good, std::span<const Mark> bad, const TextTable& texts);

}  // namespace evalbisect
