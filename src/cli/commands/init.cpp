#include <fmt/format.h>

#include "base/files.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "model/outcome.h"
#include "recipe/recipe.h"
#include "recipe/starter.h"

namespace evalbisect {
namespace {

struct InitOptions {
  std::string file = "recipe.yaml", store;
  Starter starter{.mode = "1p1d"};
  Output output;
};

int write_first_recipe(InitOptions options) {
  const fs::path file = options.file;
  Starter& starter = options.starter;
  if (fs::exists(fs::symlink_status(file))) throw InputError({file}, "exists already; name another file");
  if (starter.model.empty()) starter.model = "Qwen/Qwen3-8B";
  if (starter.engine.empty()) starter.engine = starter.model.ends_with(".gguf") ? "llama.cpp" : "vllm";
  if (starter.engine == "llama.cpp" && !starter.model.ends_with(".gguf") && !fs::exists(starter.model))
    throw InputError("llama.cpp serves a file; pass --model FILE.gguf");
  if (fs::exists(starter.model)) starter.model = fs::absolute(starter.model).lexically_normal();
  const fs::path schema = file.parent_path() / kSchemaFile;
  if (fs::exists(schema) && !contains(read_file(schema), "evalbisect recipe"))
    throw InputError({schema}, "exists already, and is not evalbisect's; write the recipe in another folder");
  write_file(file, starter_recipe(starter));
  write_file(schema, recipe_schema());

  const std::string word = shell_quote(options.file);
  Document document;
  document.paragraph(fmt::format("Wrote {}, for {} on {}, and {} for your editor. Next:", options.file,
                                 starter.model, starter.engine, schema.string()));
  document.code(
      fmt::format("evalbisect plan {0}      # the commands that it runs\n"
                  "evalbisect doctor {0}    # what this machine lacks for it\n"
                  "evalbisect run {0}",
                  word));
  options.output.print({{"recipe", options.file}, {"recipe_schema", schema.string()}}, document);
  return kExitPass;
}

}  // namespace

void add_init_command(Arguments top) {
  const auto options = std::make_shared<InitOptions>();
  Strings engines = builtin_engine_names();
  engines.emplace_back("custom");
  Arguments command = top.command("init", "Write a first recipe");
  command.option("recipe", "FILE", options->file, "Where to write it (default: recipe.yaml)")
      .option("--model", "PATH", options->starter.model,
              "A path, or a Hugging Face name (default: Qwen/Qwen3-8B)")
      .choice("--engine", engines, options->starter.engine,
              "The engine (default: llama.cpp for a GGUF file, else vllm)")
      .choice("--topology", {"1p1d", "aggregated"}, options->starter.mode,
              "Prefill and decode apart (default), or one server")
      .option("--tp", "N", options->starter.tp, "The tensor-parallel size of each server", 1, 4096);
  declare_store(command, options->store);  // Unused, but scripts give every command the same options.
  options->output.declare(command);
  command.example("evalbisect init --engine sglang --model Qwen/Qwen3-8B --tp 2");
  command.action([options] { return write_first_recipe(*options); });
}

void add_schema_command(Arguments top) {
  top.command("schema", "Print the JSON Schema of recipes, for editors")
      .example("evalbisect schema > recipe.schema.json")
      .action([] {
        print_json_piece(recipe_schema());
        return kExitPass;
      });
}

}  // namespace evalbisect
