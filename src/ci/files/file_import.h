#pragma once

#include <optional>
#include <string>

#include "base/json.h"
#include "check/row_fields.h"
#include "ci/importer.h"

// Each reader takes a file's text, as decode_text() gives it, and throws InputError if it can use none of it.
namespace evalbisect {

inline constexpr size_t kMaxTableBytes = size_t{1} << 30;  // CSV and JSON Lines.

// What the user says of the files, for those that do not say it themselves.
struct FileFacts {
  std::string base;  // From Importer::commit_named().
  std::string test;  // Names a score or suite that has no name.
  std::string config, runner, image;
};

class FileImport {
 public:
  FileImport(Importer& importer, FileFacts facts) : importer_(importer), facts_(std::move(facts)) {}

  // A file of any supported kind, told by its content; a store; a run; or a folder of these. What cannot be
  // read is reported to the importer, and the rest is kept.
  void import(const fs::path& path);

  // The first fault that is the user's to mend: a missing file, or a bad row in a table.
  const std::string& usage_error() const { return usage_error_; }

  // A share, or a percentage with its sign. Nothing for an empty cell and the like. Throws InputError.
  static std::optional<double> parse_accuracy(std::string_view text, const Position& where);

  static bool has_table_header(std::string_view text);
  void read_csv(std::string_view text, const std::string& file);
  void read_json(std::string_view text, const std::string& file);
  void read_junit(const std::string& text, const std::string& file);
  void read_lm_eval_results(const Json& results, const std::string& file);
  void read_lm_eval_samples(std::string_view text, const std::string& file);

 private:
  class Rows;

  void import_file(const fs::path& path);
  void import_folder(const fs::path& path);
  void read_log(std::string head, int fd, const std::string& file);
  void copy_run(const fs::path& dir);
  void add_job(CiJob job,
               const std::string& file);  // Applies the facts. Throws InputError if it has no base.
  void refuse(const InputError& error);

  Importer& importer_;
  FileFacts facts_;
  std::string usage_error_;
};

}  // namespace evalbisect
