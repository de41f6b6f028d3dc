#include "store/run_folder.h"

#include <fmt/format.h>
#include <algorithm>
#include <set>

#include "base/clock.h"
#include "base/hash.h"
#include "base/secrets.h"
#include "store/records.h"

namespace evalbisect {
namespace {

// 20261027-081502-8f3a1c: sorts by time, and does not collide when stores are merged.
fs::path create_run_folder(const fs::path& runs_dir, Run& run) {
  if (run.started.empty()) run.started = timestamp();
  std::string stamp = run.started.substr(0, 19);
  std::erase_if(stamp, [](char c) { return c != 'T' && (c < '0' || c > '9'); });
  fs::create_directories(runs_dir);
  do {
    run.id = replace_all(stamp, "T", "-") + "-" + random_hex(6);
  } while (!fs::create_directory(runs_dir / run.id));
  run.dir = fs::absolute(runs_dir / run.id).lexically_normal();
  fs::create_directory(fs::path(run.dir) / "logs");
  return run.dir;
}

}  // namespace

Run load_run(const fs::path& dir) {
  Run run = read_record<Run>(dir / "run.json");
  if (run.id.empty()) throw InputError({dir / "run.json"}, "is not a run's record: it has no 'run' id");
  run.dir = fs::canonical(dir);
  run.patched |= fs::exists(dir / kPatchFile);
  return run;
}

Run summary_of(Run run) {
  run.recipe = {};
  run.processes.clear();
  run.surroundings.packages.clear();
  return run;
}

std::vector<Answer> load_answers(const Run& run) {
  const fs::path file = fs::path(run.dir) / "answers.jsonl";
  std::vector<Answer> answers = read_records<Answer>(file);
  std::ranges::sort(answers, {}, &Answer::position);
  std::set<int> rows;
  for (const Answer& answer : answers) rows.insert(answer.row);
  const auto right = std::ranges::count_if(answers, &Answer::correct);
  const bool whole = std::ssize(answers) == run.tally.answered && rows.size() == answers.size() &&
                     right == run.tally.correct;
  if (run.finished && !whole) {
    throw InputError({file},
                     fmt::format("is damaged: it has {} to {}, {} right, where run.json counts {} and {}",
                                 count_of(answers.size(), "answer"), count_of(rows.size(), "question"), right,
                                 run.tally.answered, run.tally.correct));
  }
  return answers;
}

std::vector<Answer> answers_to_show(const Run& run) {
  std::vector<Answer> answers = unless_damaged("the answers of run " + run.id, [&] {
                                  return load_answers(run);
                                }).value_or(std::vector<Answer>());
  for (Answer& answer : answers) {
    for (std::string* text : {&answer.reply.text, &answer.reply.reasoning}) *text = redact_quoted(*text);
  }
  return answers;
}

std::optional<Fingerprint> load_fingerprint(const Run& run) {
  if (!run.fingerprinted) return std::nullopt;
  return unless_damaged("the fingerprint of run " + run.id,
                        [&] { return read_record<Fingerprint>(fs::path(run.dir) / "fingerprint.json"); });
}

std::optional<Baseline> load_baseline(const Run& run) {
  const fs::path path = fs::path(run.dir) / "baseline.json";
  if (!fs::exists(path)) return std::nullopt;
  return unless_damaged("the baseline of run " + run.id, [&] { return read_record<Baseline>(path); });
}

bool is_run_folder(const fs::path& dir) {
  const Json record = try_parse_json(try_read_file(dir / "run.json").value_or("")).value_or(Json());
  return record.contains("schema") && record.contains("outcome") &&
         json_string(record, "run") == dir.filename();
}

bool is_being_written(const fs::path& dir) {
  return fs::exists(dir / "answers.jsonl") && !try_lock(dir / "answers.jsonl");
}

RunWriter::RunWriter(const fs::path& runs_dir, Run& run)
    : dir_(create_run_folder(runs_dir, run)), answers_(dir_ / "answers.jsonl"), last_sync_(now()) {
  try {
    lock_ = try_lock(dir_ / "answers.jsonl");
  } catch (const std::system_error&) {
    lock_.close();  // A file system without locks can hold runs; it only cannot be pruned.
  }
  run.reason = "evalbisect is still running, or was killed";
  save(run);
}

void RunWriter::add(const Answer& answer) {
  answers_.append(dump_json(answer));
  if (now() - last_sync_ < 5) return;
  answers_.sync();
  last_sync_ = now();
}

void RunWriter::add(const FailedRequest& failure) {
  if (!failures_) failures_.emplace(dir_ / "failures.jsonl");
  append_object(*failures_, failure);
}

void RunWriter::save(const Run& run) { write_object(dir_ / "run.json", run); }

void RunWriter::finish(Run& run) {
  answers_.sync();
  run.finished = true;
  save(run);
  if (run.outcome == Outcome::kPass && !run.series.empty())
    write_object(dir_ / kSummaryFile, summary_of(run));
}

}  // namespace evalbisect
