#include "model/ci_job.h"

#include <algorithm>

#include "base/pattern.h"

namespace evalbisect {

void note_traceback_file(std::string_view line, Strings& files) {
  static const Pattern frame(R"re(File "([^"<]{1,300})", line \d+|^([\w./-]{1,300}\.py):\d+: ?\w*)re");
  if (!contains(line, "\", line ") && !contains(line, ".py:")) return;
  const auto match = frame.find(line);
  if (!match) return;
  const std::string_view file = (*match)[1].empty() ? (*match)[2] : (*match)[1];
  if (std::ranges::find(files, file) != files.end()) return;
  if (files.size() == 20) files.erase(files.begin());
  files.emplace_back(file);
}

}  // namespace evalbisect
