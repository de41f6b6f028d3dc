// One libFuzzer program for the readers of outside input; $FUZZ_TARGET picks one. `scripts/test fuzz` runs
// them all. A reader may throw InputError, and nothing else.

#include <cstdlib>
#include <iostream>
#include <map>

#include "base/secrets.h"
#include "base/unicode.h"
#include "check/fingerprint/fingerprint.h"
#include "check/questions/question_file.h"
#include "check/results/results.h"
#include "check/scoring/damage.h"
#include "check/scoring/losses.h"
#include "check/scoring/scoring.h"
#include "ci/files/file_import.h"
#include "ci/logs/job_log.h"
#include "model/experiment.h"
#include "recipe/matrix.h"
#include "recipe/paste/pasted.h"
#include "recipe/plan/plan.h"
#include "recipe/plan/versions.h"
#include "recipe/reader.h"
#include "recipe/recipe.h"
#include "recipe/yaml/yaml.h"
#include "store/records.h"
#include "trial/stack/counters.h"
#include "trial/stack/log_scanner.h"

namespace evalbisect {
namespace {

void require(bool holds, const char* property) {
  if (holds) return;
  std::cerr << "broken: " << property << '\n';
  std::abort();
}

void tolerate(const std::function<void()>& read) {
  try {
    read();
  } catch (const InputError&) {
    return;
  }
}

const fs::path& scratch() {
  static const TempDir dir;
  return dir.path();
}

void fuzz_recipe(const std::string& text) {
  static const bool has_models = fs::copy_file("models.yaml", scratch() / "models.yaml");
  require(has_models, "the fuzzer runs in the project's root");
  write_file(scratch() / "recipe.yaml", text);
  const std::vector<Experiment> cells = load_recipe(scratch() / "recipe.yaml", {}).cells;
  resolve_plan(cells[0],
               {.caller = {{"PREFILL_IP", "a"}, {"DECODE_IP", "b"}, {"GGUF", "c"}}, .scratch = "/s"});
}

void fuzz_log(const std::string& text) {
  const auto verdicts = [&](size_t piece) {
    JobLog log("acme/engine");
    for (size_t at = 0; at < text.size(); at += piece) log.feed(std::string_view(text).substr(at, piece));
    Strings seen;
    for (const CiJob& job : log.finish({})) {
      for (const CiTest& test : job.tests) seen.push_back(test.name + (test.passed ? "+" : "-"));
    }
    return seen;
  };
  require(verdicts(7) == verdicts(text.size()), "a log reads the same in any pieces");
  static const LogScanner fresh(builtin_engine("vllm").log);
  LogScanner scanner = fresh;
  scanner.feed(text);
  scanner.diagnosis();
}

void fuzz_table(const std::string& text) {
  const fs::path root = scratch() / "store";
  fs::remove_all(root);
  write_file(scratch() / "results", text);
  const Store store(root);
  Importer importer(store);
  FileImport(importer, {.base = "abcd"}).import(scratch() / "results");
}

void fuzz_reply(const std::string& text) {
  HttpResponse response;
  response.status = 200;
  response.body = text;
  read_reply(response, 256);
  if (const auto json = try_parse_json(text)) {
    read_token_odds(*json);
    tolerate([&] { convert_record<Run>(*json, {}); });
    tolerate([&] { convert_record<Answer>(*json, {}); });
  }
  parse_counters(text);
  for (const std::string& metric : metric_names()) score_reply(metric, text, "1,250");
  is_looping(text);
  for (const char* file : {"results.jsonl", "results.xml"})
    tolerate([&] { TestResults("").read(text, file); });
  parse_dataset(text, "questions");
}

void fuzz_command(const std::string& text) {
  tolerate([&] { version_matches(text, {"1.2"}, {}); });
  tolerate([&] { parse_override(text); });
  resolve_plan(read_experiment(recipe_from_command(text), {"/"}), {});
}

void fuzz_text(const std::string& text) {
  const std::string safe = printable(text);
  require(printable(safe) == safe && !contains(safe, "\x1b"), "printable text stays as it is");
  require(!contains(one_line(text), "\n"), "one line has no break");
  require(try_parse_json(dump_json(decode_text(text))).has_value(), "any text can be stored");
  const Node tree = parse_yaml(decode_text(text), "file");
  try {
    require(dump_json(parse_yaml(dump_yaml(tree), "copy").to_json()) == dump_json(tree.to_json()),
            "YAML reads back as it was written");
  } catch (const InputError&) {
    require(false, "YAML that was written can be read");
  }
}

}  // namespace
}  // namespace evalbisect

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace evalbisect;
  static const auto target =
      std::map<std::string, void (*)(const std::string&)>{{"recipe", fuzz_recipe},   {"log", fuzz_log},
                                                          {"table", fuzz_table},     {"reply", fuzz_reply},
                                                          {"command", fuzz_command}, {"text", fuzz_text}}
          .at(env_value("FUZZ_TARGET"));
  tolerate([&] { target({reinterpret_cast<const char*>(data), size}); });
  return 0;
}
