#include "model/experiment.h"

#include <fmt/format.h>

#include "base/hash.h"
#include "base/pattern.h"

namespace evalbisect {
namespace {

// They say nothing of what runs, or only where and how it is made. A run records what came of that.
const Strings kInNoKey = split(
    "recipe obstacle pins.repo pins.branch pins.reverted pins.machine build.fresh build.exclusive "
    "runner.evalbisect runner.pull pins.merge_base sources.repo sources.commit",
    ' ');

const Strings kNotInLaunchKey{"axes", "questions", "protocol", "rows", "gate", "expect"};

// `protocol` and `rows` stand for the datasets and the limit, so a probe that asks less is the same trial.
const Strings kNotInTrialKey = split(
    "gate expect questions.dataset questions.shots_from questions.limit questions.rows questions.api_key "
    "questions.extra_body questions.lengths questions.shuffled questions.order_seed questions.fingerprint",
    ' ');

// A baseline is there to test these.
const Strings kNotInSeriesKey = split(
    "model_path vendor engine engine_version version_conditions services.command services.layout_flags "
    "services.settings services.role_flags services.variables services.host services.ports image build "
    "services.leader_flags services.follower_flags services.follower_command services.image services.health "
    "sources packages pins.sources "
    "runner startup_timeout stall_timeout uses variables pins.commit pins.candidate pins.patch "
    "pins.image_digest pins.role_digests pins.installation questions.timeout questions.retries "
    "questions.allow_failures",
    ' ');

void erase_path(Json& value, std::string_view path) {
  const size_t dot = path.find('.');
  if (value.is_array()) {
    for (Json& item : value) erase_path(item, path);
  } else if (dot == std::string_view::npos) {
    value.erase(std::string(path));
  } else if (const auto found = value.find(path.substr(0, dot)); found != value.end()) {
    erase_path(*found, path.substr(dot + 1));
  }
}

nlohmann::json fields_without(const Experiment& experiment, std::initializer_list<Strings> lists) {
  Json value = experiment;
  for (const Strings& paths : lists) {
    for (const std::string& path : paths) erase_path(value, path);
  }
  return value;
}

std::string key_of(const std::string& text) { return sha256(text).substr(0, 16); }

bool names_axis(const std::string& key, const std::string& axis) {
  return axis == key || axis.ends_with("." + key);
}

}  // namespace

const Source* Experiment::find_source(const std::string& source) const {
  const auto found = std::ranges::find(sources, source, &Source::name);
  return found == sources.end() ? nullptr : &*found;
}

bool Experiment::builds() const {
  return !build.command.empty() || !packages.install.command.empty() ||
         std::ranges::any_of(sources, [](const Source& source) { return !source.build.command.empty(); });
}

std::string Experiment::launch_key() const {
  return key_of(dump_json(fields_without(*this, {kInNoKey, kNotInLaunchKey})));
}

std::string Experiment::trial_key() const {
  Strings unused;
  if (!uses_commit() && version_conditions.empty()) unused.emplace_back("pins.commit");
  if (!pins.image_digest.empty()) unused.emplace_back("image");  // Whatever name it went by.
  Experiment pinned = *this;
  for (Service& role : pinned.services) {
    if (pins.role_digests.contains(role.name)) role.image = {};
  }
  return key_of(dump_json(fields_without(pinned, {kInNoKey, kNotInTrialKey, unused})));
}

std::string Experiment::series_key() const {
  Json first{name, model, protocol.key(), rows, questions.concurrency, questions.warm, pins.hardware};
  for (const Service& server : servers()) {
    const Layout& size = server.layout;
    first.push_back(
        {server.name, size.tp.value_or(1), size.dcp.value_or(1), size.dp.value_or(1), size.ep.value_or(1)});
  }
  // The other axes count by what they set, so that `run --set` and a matrix's cell can meet.
  Axes labels = axes;
  std::erase_if(labels, [](const auto& axis) {
    return axis.first.starts_with("topology.") || axis.first.starts_with("eval.") ||
           axis.first == "variation";
  });
  std::ranges::sort(labels);
  first.push_back(labels);
  return extend_series_key(key_of(dump_json(first)), *this);
}

std::string extend_series_key(const std::string& key, Experiment experiment) {
  Strings hashed = split(
      "name axes model protocol rows questions.concurrency questions.warm pins.hardware services.name "
      "services.kind services.layout.tp services.layout.dcp services.layout.dp services.layout.ep",
      ' ');
  const Json protocol = ProtocolSettings();
  for (const auto& setting : protocol.items()) hashed.push_back("questions." + setting.key());
  std::erase_if(experiment.services, [](const Service& service) { return !service.is_server(); });
  for (Service& server : experiment.services) {
    Layout& layout = server.layout;
    if (layout.pp == 1) layout.pp.reset();
    if (layout.pcp == 1) layout.pcp.reset();
    if (layout.ep > 1) layout.expert_parallel = false;  // The size says so already.
  }
  const auto others = [&](const Experiment& of) {
    return fields_without(of, {kInNoKey, kNotInTrialKey, kNotInSeriesKey, hashed});
  };
  const auto changes = nlohmann::json::diff(
      others({.services = std::vector<Service>(experiment.services.size())}), others(experiment));
  return changes.empty() ? key : key_of(key + dump_json(changes));
}

std::vector<std::vector<size_t>> group_by_launch(const std::vector<Experiment>& experiments) {
  std::vector<std::vector<size_t>> launches;
  std::map<std::string, size_t> index_of;
  for (size_t index = 0; index < experiments.size(); ++index) {
    const auto [entry, fresh] = index_of.emplace(experiments[index].launch_key(), launches.size());
    if (fresh) launches.emplace_back();
    launches[entry->second].push_back(index);
  }
  return launches;
}

std::string cell_label(const std::string& name, const Axes& axes) {
  Strings terms;
  for (const auto& [key, value] : axes) {
    const std::string last = split(key, '.').back();
    const bool unique =
        std::ranges::count_if(axes, [&](const auto& axis) { return names_axis(last, axis.first); }) == 1;
    terms.push_back(key == "variant" || key == "variation" ? value : (unique ? last : key) + "=" + value);
  }
  return terms.empty() ? name : fmt::format("{} [{}]", name, join(terms, ", "));
}

bool cell_matches(const std::string& filter, const std::string& name, const Axes& axes) {
  if (filter == cell_label(name, axes)) return true;
  return std::ranges::all_of(split(filter, ','), [&](const std::string& text) {
    const std::string term = replace_all(std::string(trim(text)), "*", "**");  // A name is no path.
    const size_t equals = term.find('=');
    const bool bare = equals == std::string::npos;
    return (bare && glob_matches(term, name)) || std::ranges::any_of(axes, [&](const auto& axis) {
             return bare ? glob_matches(term, axis.second)
                         : names_axis(term.substr(0, equals), axis.first) &&
                               glob_matches(term.substr(equals + 1), axis.second);
           });
  });
}

}  // namespace evalbisect
