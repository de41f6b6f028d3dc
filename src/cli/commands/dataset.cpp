#include <fmt/format.h>

#include "check/questions/defaults.h"
#include "check/questions/exam.h"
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
      .option("name", "NAME|FILE", options->name, "gsm8k, gsm8k-train (the shots), smoke, needle, or a file")
      .suggests({"gsm8k", "gsm8k-train", "smoke", "needle"})
      .required();
  options->output.declare(command);
  command.example("evalbisect dataset gsm8k");
  command.action([options] {
    Questions questions = usual_questions("lm-eval");
    std::tie(questions.dataset, questions.shots) = std::pair(options->name, 0);
    Gate gate;
    suit_to_dataset(questions, gate);
    const Exam exam(questions);
    const Dataset* dataset = &exam.dataset();
    options->output.print(
        {{"questions", dataset->rows.size()}, {"hash", dataset->hash}, {"metric", gate.metric}},
        Document().paragraph(fmt::format("{}: {}, scored by {}", options->name,
                                         count_of(dataset->rows.size(), "question"), gate.metric)));
    return kExitPass;
  });
}

}  // namespace evalbisect
