#include "report/formats/junit.h"

#include <fmt/format.h>

#include <cmath>
#include <map>
#include <pugixml.hpp>
#include <sstream>

#include "base/secrets.h"
#include "base/unicode.h"
#include "report/run_summary.h"
#include "report/verdict.h"

namespace evalbisect {
namespace {

// pugixml escapes markup, but passes on the characters that XML 1.0 forbids. printable() leaves two of them.
std::string xml_text(std::string_view text) {
  return replace_all(replace_all(redact(printable(text)), "\uFFFE", "\uFFFD"), "\uFFFF", "\uFFFD");
}

void set_attribute(pugi::xml_node node, const char* name, std::string_view value) {
  node.append_attribute(name) = xml_text(value).c_str();
}

void add_properties(pugi::xml_node test, const Run& run, const std::optional<Verdict>& verdict) {
  pugi::xml_node properties = test.append_child("properties");
  const auto add = [&](const char* name, const std::string& value) {
    if (value.empty()) return;
    const pugi::xml_node property = properties.append_child("property");
    set_attribute(property, "name", name);
    set_attribute(property, "value", value);
  };
  add("outcome", name_of(run.outcome));
  add("run", run.id);
  add("base", run.base.value_or(""));
  add("accuracy", decimals(run.tally.accuracy, 6));
  add("baseline_accuracy", decimals(run.gate.baseline_accuracy, 6));
  add("accept_length", decimals(run.accept_length, 3));
  if (verdict) add("finding", name_of(verdict->finding));
  if (verdict && verdict->blames()) add("culprit", join(verdict->suspects, " "));
}

// Counts a case in its suite and in the root.
void add_to_totals(pugi::xml_node suite, const char* counter, double amount = 1) {
  for (const pugi::xml_node node : {suite, suite.parent()}) {
    const double total = node.attribute(counter).as_double() + amount;
    node.attribute(counter) = fmt::format("{:.10g}", total).c_str();
  }
}

pugi::xml_node add_suite(pugi::xml_node parent, const char* element, const std::string& name) {
  pugi::xml_node suite = parent.append_child(element);
  set_attribute(suite, "name", name);
  for (const char* counter : {"tests", "failures", "errors", "skipped", "time"})
    suite.append_attribute(counter) = 0;
  return suite;
}

void add_test_case(pugi::xml_node suite, const Run& run, const std::optional<Verdict>& verdict) {
  double seconds = 0;
  for (const auto& [phase, taken] : run.seconds) seconds += taken;
  seconds = std::round(seconds * 1000) / 1000;
  pugi::xml_node test = suite.append_child("testcase");
  set_attribute(test, "classname", run.name);
  set_attribute(test, "name", run.cell);
  set_attribute(test, "time", decimals(seconds, 3));
  add_properties(test, run, verdict);
  add_to_totals(suite, "tests");
  add_to_totals(suite, "time", seconds);
  if (run.id.empty()) {
    set_attribute(test.append_child("skipped"), "message", run.reason);
    add_to_totals(suite, "skipped");
    return;
  }
  if (run.quarantined()) {
    set_attribute(test.append_child("skipped"), "message", describe_quarantine(run));
    add_to_totals(suite, "skipped");
  }
  const int code = run.night_exit_code();
  const pugi::xml_node body = test.append_child(code == kExitPass    ? "system-out"
                                                : code == kExitFault ? "failure"
                                                                     : "error");
  body.text() =
      xml_text((verdict ? verdict_document(*verdict) : Document()).append(summarise_run(run)).text()).c_str();
  if (code == kExitPass) return;
  set_attribute(body, "type", name_of(run.outcome));
  const std::string reason = run.quarantine ? run.reason + "; " + describe_quarantine(run) : run.reason;
  set_attribute(body, "message", verdict ? verdict->headline + ". " + reason : reason);
  add_to_totals(suite, code == kExitFault ? "failures" : "errors");
}

}  // namespace

std::string junit_xml(std::span<const Run> runs, std::span<const Triage> triages, const Strings& warnings) {
  std::map<std::string, std::optional<Verdict>> verdicts;
  for (const Triage& triage : triages) {
    for (const std::string& id : triage.runs) verdicts[id] = triage_verdict(triage);
  }
  pugi::xml_document document;
  const pugi::xml_node declaration = document.append_child(pugi::node_declaration);
  set_attribute(declaration, "version", "1.0");
  set_attribute(declaration, "encoding", "utf-8");
  const pugi::xml_node root = add_suite(document.root(), "testsuites", "evalbisect");
  std::map<std::string, pugi::xml_node> suites;
  for (const Run& run : runs) {
    pugi::xml_node& suite = suites[run.name];
    if (!suite) suite = add_suite(root, "testsuite", run.name);
    if (!suite.attribute("timestamp") && !run.started.empty()) set_attribute(suite, "timestamp", run.started);
    add_test_case(suite, run, verdicts[run.id]);
  }
  if (!warnings.empty()) {
    pugi::xml_node suite = suites.empty() ? add_suite(root, "testsuite", "evalbisect") : root.first_child();
    suite.append_child("system-err").text() = xml_text(join(warnings, "\n")).c_str();
  }
  std::ostringstream out;
  document.save(out, "  ");
  return out.str();
}

}  // namespace evalbisect
