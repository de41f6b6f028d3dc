#pragma once

#include <span>
#include <string>

#include "cli/arguments.h"
#include "model/findings/triage.h"
#include "report/formats/document.h"
#include "store/store.h"

namespace evalbisect {

// The reports that a command leaves besides what it prints.
struct ReportFiles {
  std::string markdown, junit, html;
  bool copy_logs = false;

  void declare(Arguments& arguments);       // --markdown, --junit, and:
  void declare_page(Arguments& arguments);  // --html and --copy-logs.

  // Writes the files that were asked for, and hands the Markdown to the CI service that this runs in, if any.
  // `instead` takes the summary's place. Whatever fails is a warning, so that a report never
  // changes a verdict. False if a file that was asked for is missing. `stored` is as for html_from_store().
  bool publish(const Store& store, std::span<const Run> runs, std::span<const Triage> triages,
               const std::optional<Document>& instead = {}, const Strings& warnings = {},
               std::span<const Run> stored = {}) const;

  void publish_page(const Store& store, const BisectResult& search) const;
};

}  // namespace evalbisect
