#pragma once

#include <optional>
#include <string>

#include "result/run.h"
#include "trial/cell.h"

namespace evalbisect {

// What differs between a cell's last pass and its failure, and the cells that cross the two. "Image" also
// stands for whatever else ${CANDIDATE} names, such as a package.
class ChangedSince {
 public:
  ChangedSince(const Cell& cell, const Run& failure, const std::optional<Run>& last_pass);

  bool recipe() const { return recipe_; }  // In what it launches.
  bool image() const { return !old_image_.empty() && old_image_ != new_image_; }
  bool code() const { return code_; }  // The commit, where the recipe can launch another.

  const std::string& old_image() const { return old_image_; }
  const std::string& new_image() const { return new_image_; }

  // The failing cell, held to the image on which it failed, even if its tag moves on.
  Cell held() const;

  // The failing cell with ${CANDIDATE} for its image, at this commit if it needs one.
  Cell over_images(const std::string& commit) const;

  // A run's recipe on the image and in the order of the failure. Throws InputError.
  Cell recipe_of(const Run& run) const;

 private:
  const Cell& cell_;
  const Run& failure_;
  bool by_candidate_, recipe_ = false, code_ = false;
  std::string old_image_, new_image_;
};

}  // namespace evalbisect
