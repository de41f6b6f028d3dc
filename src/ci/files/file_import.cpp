#include "ci/files/file_import.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/interrupt.h"
#include "base/unicode.h"
#include "ci/logs/job_log.h"
#include "model/names.h"
#include "store/job_file.h"
#include "store/run_folder.h"

namespace evalbisect {
namespace {

enum class FileKind { kCsv, kJson, kJunit, kLog };

FileKind kind_of_file(const fs::path& path, const std::string& head) {
  if (head.starts_with("\x1f\x8b") || head.starts_with("PK\x03\x04")) {
    throw InputError({path}, "is an archive or a workbook; unpack it, or save it as CSV");
  }
  const std::string text = decode_text(head);
  const std::string_view start = trim(text);
  const std::string extension = lower(path.extension().string());
  if (extension == ".xml" || (start.starts_with('<') && contains(start, "<testsuite")))
    return FileKind::kJunit;
  if (extension == ".json" || extension == ".jsonl" || extension == ".ndjson") return FileKind::kJson;
  if (start.starts_with('{') && extension != ".log" && extension != ".txt") return FileKind::kJson;
  if (extension == ".csv" || extension == ".tsv" || FileImport::has_table_header(text)) return FileKind::kCsv;
  return FileKind::kLog;
}

// Reads on until `text` has `enough` bytes or the file ends.
void read_until(int fd, std::string& text, size_t enough) {
  while (text.size() < enough) {
    throw_if_interrupted();
    const auto block = read_some(fd);
    if (!block || block->empty()) return;
    text += *block;
  }
}

std::string whole_text(std::string head, int fd, const fs::path& path, size_t limit) {
  const size_t size = fs::is_regular_file(path) ? fs::file_size(path) : 0;
  if (size <= limit) {
    head.reserve(size);
    read_until(fd, head, limit + 1);
  }
  if (std::max(size, head.size()) > limit) {
    throw InputError({path}, fmt::format("is larger than the limit of {} MiB; split it", limit >> 20));
  }
  return decode_text(std::move(head));
}

std::vector<fs::path> sorted_entries(const fs::path& dir) {
  std::vector<fs::path> paths;
  for (const auto& entry : fs::directory_iterator(dir)) {
    if (!entry.path().filename().string().starts_with('.')) paths.push_back(entry.path());
  }
  std::ranges::sort(paths);
  return paths;
}

bool is_store(const fs::path& dir) {
  const auto holds = [&](const char* folder, const auto& is_ours) {
    return fs::is_directory(dir / folder) && std::ranges::any_of(sorted_entries(dir / folder), is_ours);
  };
  return holds("runs", [](const fs::path& run) { return fs::exists(run / "run.json"); }) ||
         holds("history", [](const fs::path& file) {
           return file.extension() == ".tsv" && is_commit_hash(file.stem().string());
         });
}

}  // namespace

void FileImport::refuse(const InputError& error) {
  importer_.skip(error.what());
  if (usage_error_.empty()) usage_error_ = error.what();
}

void FileImport::import(const fs::path& path) {
  throw_if_interrupted();
  try {
    if (!fs::exists(path)) {
      refuse(InputError({path}, "there is no such file"));
    } else if (fs::is_directory(path)) {
      import_folder(path);
    } else {
      import_file(path);
    }
  } catch (const InputError& error) {
    importer_.skip(error.what());
  } catch (const std::system_error& error) {
    if (error.code() != std::errc::permission_denied) throw;
    importer_.skip(fmt::format("{}: {}", path.string(), error.what()));
  }
}

void FileImport::import_folder(const fs::path& path) {
  if (fs::exists(path / "run.json")) {
    copy_run(path);
  } else if (is_store(path)) {
    read_jobs(path, [&](const CiJob& job) { importer_.copy(job); });
    if (fs::is_directory(path / "runs")) import_folder(path / "runs");
  } else {
    for (const fs::path& entry : sorted_entries(path)) {
      // A link to a folder could lead in a circle, and a pipe would block.
      if (fs::is_regular_file(entry) || fs::is_directory(fs::symlink_status(entry))) import(entry);
    }
  }
}

void FileImport::copy_run(const fs::path& dir) {
  const Run run = load_run(dir);
  if (!run.finished) throw InputError({dir}, "this run never finished");
  if (contains(run.id, "/") || run.id.starts_with('.'))
    throw InputError({dir}, "its id cannot name a folder");
  const fs::path target = importer_.store().folder("runs") / run.id;
  if (fs::exists(target)) {
    ++importer_.summary().known;
    return;
  }
  const TempDir aside(importer_.store().root());  // So that no reader sees half a run.
  fs::copy(run.dir, aside.path() / "run", fs::copy_options::recursive | fs::copy_options::skip_symlinks);
  write_file(aside.path() / "run" / kImportedFile, "");
  fs::rename(aside.path() / "run", target);
  ++importer_.summary().copied_runs;
}

void FileImport::import_file(const fs::path& path) {
  const Fd fd = open_file(path, O_RDONLY);
  std::string head;
  read_until(fd.get(), head, 32 << 10);
  const FileKind kind = kind_of_file(path, head);
  if (kind == FileKind::kLog) {
    read_log(std::move(head), fd.get(), path);
  } else if (kind == FileKind::kJunit) {
    read_junit(whole_text(std::move(head), fd.get(), path, kMaxDocumentBytes), path);
  } else if (kind == FileKind::kJson) {
    read_json(whole_text(std::move(head), fd.get(), path, kMaxTableBytes), path);
  } else {
    try {
      read_csv(whole_text(std::move(head), fd.get(), path, kMaxTableBytes), path);
    } catch (const InputError& error) {
      refuse(error);
    }
  }
}

void FileImport::read_log(std::string head, int fd, const std::string& file) {
  const bool is_utf16 = head.starts_with("\xFF\xFE") || head.starts_with("\xFE\xFF");
  std::string block = is_utf16 ? whole_text(std::move(head), fd, file, kMaxDocumentBytes) : std::move(head);
  std::vector<CiJob> jobs;
  JobLog log;
  try {
    for (; !block.empty(); block = read_some(fd).value_or("")) {
      throw_if_interrupted();
      log.feed(block);
    }
    jobs = log.finish({.name = fs::path(file).filename()});
  } catch (const InputError& error) {
    throw InputError({file}, error.what());
  }
  std::erase_if(jobs, [](const CiJob& job) { return job.tests.empty(); });
  if (jobs.empty()) throw InputError({file}, "has no test's verdict and no GSM8K score");
  for (CiJob& job : jobs) {
    importer_.skip_unread_scores(job,
                                 [&](const std::string& row) { return Position{file, log.line_of(row)}; });
    if (!job.tests.empty()) add_job(std::move(job), file);
  }
}

void FileImport::add_job(CiJob job, const std::string& file) {
  if (job.base.empty()) job.base = facts_.base;
  if (job.base.empty() && job.head.empty()) {
    throw InputError({file}, "does not say which commit it ran on; give --base COMMIT");
  }
  // The same bytes on another base or configuration are another job, as with a report that has no times in
  // it.
  if (job.base == facts_.base && !facts_.base.empty())
    job.id = JobId().field(std::to_string(job.id)).field(job.base).value();
  for (const auto& [fact, target] :
       {std::pair(&facts_.config, &job.config), {&facts_.runner, &job.runner}, {&facts_.image, &job.image}}) {
    if (fact->empty()) continue;
    *target = *fact;
    job.id = JobId().field(std::to_string(job.id)).field(*fact).value();
  }
  job.may_be_shard = job.may_be_shard && facts_.config.empty();
  const auto name_nameless = [&](std::string& name) {
    if (!facts_.test.empty() && (name == "unittest" || name == "pytest" || name == "gsm8k"))
      name = facts_.test;
  };
  for (CiTest& test : job.tests) {
    name_nameless(test.name);
    name_nameless(test.suite);
    const bool is_gsm8k_score = !test.protocol.empty() && names_gsm8k(test.name);
    if (!facts_.test.empty() && (is_gsm8k_score || (test.is_excerpt && job.tests.size() == 1)))
      test.name = facts_.test;
  }
  importer_.add(std::move(job));
}

}  // namespace evalbisect
