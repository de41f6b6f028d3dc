#pragma once

#include <map>
#include <string>

#include "base/files.h"
#include "report/formats/html_links.h"

namespace evalbisect {

// How a page reaches the logs of its runs: where they lie, or as copies in a folder beside it.
class PageLogs {
 public:
  PageLogs() = default;  // For a page that is printed: with no place of its own, it links to no file.
  PageLogs(const fs::path& page, bool copies);

  // Makes the copies on first use. Throws std::system_error if one cannot be written.
  const Links& of(const Run& run);

 private:
  fs::path home_, copies_;
  std::map<std::string, Links> by_folder_;
};

}  // namespace evalbisect
