#include "check/questions/dataset.h"

#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/output.h"
#include "model/outcome.h"

namespace evalbisect {

void add_dataset_command(Arguments top) {
  struct Options {
    std::string name;
    Output output;
  };
  const auto options = std::make_shared<Options>();
  Arguments command = top.command("dataset", "Download or check a dataset");
  command
      .option("name", "NAME|FILE", options->name,
              "gsm8k, gsm8k-train (the shots), smoke, or a JSON Lines file")
      .suggests({"gsm8k", "gsm8k-train", "smoke"})
      .required();
  options->output.declare(command);
  command.example("evalbisect dataset gsm8k");
  command.action([options] {
    const auto dataset = load_dataset(options->name);
    options->output.print({{"questions", dataset->rows.size()}, {"hash", dataset->hash}},
                          Document().paragraph(fmt::format("{}: {}", options->name,
                                                           count_of(dataset->rows.size(), "question"))));
    return kExitPass;
  });
}

}  // namespace evalbisect
