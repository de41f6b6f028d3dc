#include "trial/provenance.h"

#include "base/git.h"
#include "base/hash.h"
#include "base/secrets.h"

namespace evalbisect {
namespace {

std::string first_group(const Pattern& pattern, const std::string& text) {
  const auto match = pattern.find(text);
  return match ? std::string(match->at(1)) : "";
}

}  // namespace

std::string commit_in_image(const std::string& image) {
  static const Pattern tagged(R"(^[^@]*:(?:[^/@]*[-_.]g?)?([0-9a-f]{7,40})(?:@.*)?$)");
  const std::string hash = first_group(tagged, image);
  const bool is_date = hash.size() < 40 && hash.find_first_not_of("0123456789") == std::string::npos;
  return is_date ? "" : hash;
}

std::string commit_in_version(const std::string& version) {
  static const Pattern described(R"((?:\+g|^b\d+-)([0-9a-f]{7,40})\b)");
  return first_group(described, version);
}

void record_base(Run& run, const Target& target, const std::string& image_revision) {
  const std::array<std::pair<const char*, std::string>, 4> sources{
      {{"commit", target.commit},
       {"image", commit_in_image(run.surroundings.image)},
       {"image", image_revision},
       {"version", commit_in_version(run.surroundings.engine_version)}}};
  for (const auto& [from, commit] : sources) {
    if (!is_commit_hash(commit)) continue;
    run.base = target.repo.empty() || commit.size() == 40
                   ? commit
                   : Repository(target.repo).find(commit).value_or(commit);
    run.base_from = from;
    return;
  }
}

std::string series_of(const Cell& cell, const Exam& exam) {
  return series_of(cell, exam, hardware_kind(cell.recipe));
}

std::string series_of(const Cell& cell, const Exam& exam, const std::string& hardware) {
  const Recipe& recipe = cell.recipe;
  Json identity{recipe.name,    recipe.model, exam.protocol_key(), exam.rows(), cell.eval.concurrency,
                cell.eval.warm, hardware};
  for (const std::string& role : recipe.server_roles()) {
    const Layout layout = recipe.layout(role);
    identity.push_back(
        {role, layout.tp.value_or(1), layout.dcp.value_or(1), layout.dp.value_or(1), layout.ep.value_or(1)});
  }
  // The other axes count by what they set above, so that `run --set` and a matrix's cell can meet.
  Axes axes = recipe.axes;
  std::erase_if(axes, [](const auto& axis) {
    return axis.first.starts_with("topology.") || axis.first.starts_with("eval.") ||
           axis.first == "variation";
  });
  std::ranges::sort(axes);
  identity.push_back(axes);
  return sha256(dump_json(identity)).substr(0, 16);
}

std::set<std::string> named_variables(const Node& tree) {
  static const Pattern reference(R"(\$\{([A-Za-z_]\w*))");
  const std::string text = dump_json(tree.to_json());
  std::set<std::string> names;
  for (size_t from = 0; const auto match = reference.find(text, from);) {
    names.emplace(match->at(1));
    from = match->at(1).data() - text.data();
  }
  return names;
}

namespace {

bool fills_secret(const Node& tree, const std::string& name) {
  const std::string text = replace_all(dump_json(tree.to_json()), "${" + name + "}", "stand-in");
  return contains(text, "stand-in") &&
         Pattern("stand-in").find_all(dump_json(redact_settings(Json::parse(text)))).size() <
             Pattern("stand-in").find_all(text).size();
}

}  // namespace

RunInputs record_inputs(const Cell& cell, const Target& target) {
  const Recipe& recipe = cell.recipe;
  RunInputs inputs{target.repo, recipe.vendor};
  std::set<std::string> names = named_variables(recipe.tree);
  if (!recipe.tree["model"]["path"]) names.insert("MODEL_DIR");
  for (const std::string& role : recipe.roles()) {
    for (const auto& [node, yields_to_caller] : collect_settings(recipe, role).env) {
      if (yields_to_caller) names.insert(node.key);
    }
  }
  const Variables variables = launch_variables(recipe, {.caller = current_environment()});
  for (const auto& [name, value] : variables.caller()) {
    if (!names.contains(name)) continue;
    // A value is a secret also by where the recipe puts it.
    if (!is_secret_name(name))
      inputs.variables[name] = fills_secret(recipe.tree, name) ? kRedacted : redact_variable(name, value);
  }
  if (!is_builtin_dataset(cell.eval.dataset)) inputs.datasets["dataset"] = cell.eval.dataset;
  if (!is_builtin_dataset(cell.eval.shots_from)) inputs.datasets["shots_from"] = cell.eval.shots_from;
  return inputs;
}

std::vector<ProcessRecord> record_processes(const Plan& plan) {
  std::vector<ProcessRecord> records;
  for (const PlannedProcess& process : plan.processes) {
    ProcessRecord& record = records.emplace_back(
        ProcessRecord{process.role, redact_arguments(process.argv()), process.env_changes(), process.ports});
    for (auto& [name, value] : record.env) {
      if (value) value = redact_variable(name, *value);
    }
  }
  return records;
}

Environment parse_packages(const std::string& listing) {
  static const Pattern package(R"(^([\w.-]+)==(\S+)\s*$)");
  Environment packages;
  for (const std::string& line : split(listing, '\n')) {
    if (const auto match = package.find(line)) packages.emplace(lower(match->at(1)), match->at(2));
  }
  return packages;
}

std::string engine_version(const Stack& stack) {
  const JsonEndpoint& version = stack.engine().version;
  if (version.path.empty()) return "";
  const HttpResponse response = fetch(stack.request(stack.server_roles().back(), version.path));
  return json_string(try_parse_json(response.body).value_or(Json()), version.key);
}

}  // namespace evalbisect
