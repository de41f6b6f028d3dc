#include <fmt/format.h>

#include <map>
#include <set>

#include "base/secrets.h"
#include "base/unicode.h"
#include "recipe/dialects/dialects.h"
#include "recipe/dialects/translation.h"
#include "recipe/flags.h"
#include "recipe/matrix.h"
#include "recipe/models.h"
#include "recipe/reader.h"
#include "recipe/recipe.h"
#include "recipe/yaml/yaml.h"

namespace evalbisect {
namespace {

// Turns the file's tree into one cell's: applies overrides, and replaces references to other files by
// content.
class CellBuilder {
 public:
  CellBuilder(Job job, const fs::path& file, const RecipeOptions& options, Axes axes = {})
      : options_(options),
        overrides_(parse_overrides(options.sets)),
        root_(std::move(job.recipe)),
        axes_(std::move(axes)),
        dir_(file.parent_path()),
        models_(options.models.empty() ? job.models : options.models, file),
        job_dialect_(job.dialect),
        inputs_{std::move(job.variables), current_environment(), options.pins.repo, options.pins.candidate} {
    std::erase_if(root_.children,
                  [](const Node& entry) { return entry.key.starts_with('_'); });  // They hold anchors.
    if (!root_["name"]) root_.put("name", Node::scalar(file.stem(), root_.where));
    if (!options.vendor.empty()) root_.put("vendor", Node::scalar(options.vendor, {"--vendor"}));
    for (const Override& change : overrides_) {
      if (shapes_matrix(change)) apply_to_matrix(change);
    }
    matrix_ = root_["matrix"];
    variations_ = root_["variations"];
    root_.erase("matrix");
    root_.erase("variations");
  }

  std::vector<MatrixPoint> points() const { return expand_matrix(matrix_, overrides_); }
  const Node& variations() const { return variations_; }

  Experiment build(const MatrixPoint& point, size_t own_overrides) {
    Node tree = root_;
    dialect_ = job_dialect_;
    // A variation comes after --set, since it varies whatever the cell would otherwise be.
    std::vector<Override> changes = point.overrides;
    changes.insert(changes.begin() + static_cast<ptrdiff_t>(own_overrides), overrides_.begin(),
                   overrides_.end());
    for (const Override& change : changes) {
      if (!shapes_matrix(change)) apply(tree, change);
    }
    inline_model(tree);
    inline_engine(tree);
    if (dialect_ != nullptr) tree = over_launcher(*dialect_, std::move(tree), inputs_);
    Axes axes = axes_;
    axes.insert(axes.end(), point.axes.begin(), point.axes.end());
    Experiment cell = read_experiment(
        tree, {fs::absolute(dir_.empty() ? "." : dir_).lexically_normal(), axes, options_.machine_vendor});
    cell.recipe.matrix_names_commit =
        std::ranges::count(point.overrides, "source.commit", &Override::key) > 0;
    const Pins& given = options_.pins;
    cell.pins = {given.repo.empty() ? cell.pins.repo : given.repo,
                 given.commit.empty() || cell.recipe.matrix_names_commit ? cell.pins.commit : given.commit,
                 given.candidate, given.patch};
    return cell;
  }

 private:
  static bool shapes_matrix(const Override& change) {
    return change.key == "variations" || split(change.key, '.')[0] == "matrix";
  }

  void apply_to_matrix(const Override& change) {
    const size_t dot = change.key.find('.');
    if (dot == std::string::npos) {
      root_.put(change.key, change.value);
      return;
    }
    Node matrix = root_["matrix"];
    matrix.put(change.key.substr(dot + 1), change.value);  // An axis's name has dots of its own.
    root_.put("matrix", std::move(matrix));
  }

  void apply(Node& tree, const Override& change) {
    if (change.key.starts_with("model.") || change.key.starts_with("engine.")) inline_model(tree);
    if (change.key.starts_with("engine.")) inline_engine(tree);
    apply_override(tree, change);
  }

  void inline_model(Node& tree) {
    if (!tree["model"].is_scalar()) return;
    const Node name = tree["model"];
    const std::string engine = (tree["engine"].is_map() ? tree["engine"]["extends"] : tree["engine"]).text;
    if (job_dialect_ == nullptr) dialect_ = dialect_of_models(models_.entries(name), engine);
    tree.put("model", models_.find(name, tree["engine"].text, entry_suffix(dialect_, inputs_)));
  }

  // A profile's path is relative to the file that names it.
  static void inline_engine(Node& tree) {
    const Node& engine = engine_entry(tree);
    if (!engine.text.ends_with(".yaml") && !engine.text.ends_with(".yml")) return;
    const fs::path path =
        (engine.where.line > 0 ? fs::path(engine.where.file).parent_path() : fs::path()) / engine.text;
    if (!fs::exists(path)) engine.fail(fmt::format("the engine profile {} does not exist", path.string()));
    tree.put("engine", read_yaml(path));
  }

  RecipeOptions options_;
  std::vector<Override> overrides_;
  Node root_, matrix_, variations_;
  Axes axes_;  // Of the job, among those of its name.
  fs::path dir_;
  ModelFile models_;
  const Dialect* job_dialect_;
  const Dialect* dialect_ = nullptr;  // Of the cell being built.
  LauncherInputs inputs_;
};

RecipeFile build_cells(const std::shared_ptr<CellBuilder>& builder, const RecipeOptions& options) {
  const std::vector<MatrixPoint> points = builder->points();
  std::vector<Node> variations = split_flags(builder->variations());
  for (const std::string& name : options.variations) variations.push_back(Node::scalar(name, {"--vary"}));

  const auto content = [&](const Experiment& cell) {
    return variations.empty() ? "" : cell.launch_key() + dump_json(cell.questions);
  };
  std::vector<Experiment> plain;
  std::set<std::string> seen;
  for (const MatrixPoint& point : points)
    seen.insert(content(plain.emplace_back(builder->build(point, point.overrides.size()))));
  RecipeFile loaded{.plain = [builder] { return builder->build({}, 0); }};
  for (size_t i = 0; i < points.size(); ++i) {
    const bool disaggregated = plain[i].disaggregated();
    const bool expects_failure = plain[i].expect.has_value();
    loaded.cells.push_back(std::move(plain[i]));
    for (const Node& variation : variations) {
      for (const MatrixPoint& varied : vary(points[i], variation)) {
        Experiment cell = builder->build(varied, points[i].overrides.size());
        const bool is_same_stack = lower(variation.text) == "aggregated" && !disaggregated;
        if (!expects_failure && !is_same_stack && seen.insert(content(cell)).second)
          loaded.cells.push_back(std::move(cell));
      }
    }
  }
  return loaded;
}

Axes axes_of_job(const ListedJob& job) {
  return job.variant.empty() ? Axes() : Axes{{"variant", job.variant}};
}

// What a report on a whole file must say of the jobs that are not in it.
Strings describe_left_out(const std::vector<ListedJob>& jobs) {
  std::map<std::string, Strings> by_cause;
  for (const ListedJob& job : jobs) {
    if (!job.left_out.empty()) by_cause[job.left_out].push_back(cell_label(job.name, axes_of_job(job)));
  }
  Strings lines;
  for (const auto& [cause, names] : by_cause) {
    lines.push_back(fmt::format("{} left out ({}): {}", count_of(names.size(), "job is", "jobs are"), cause,
                                one_line(join(names, ", "), 200)));
  }
  return lines;
}

// Reports go by the job's name, so they must say if it was changed.
void note_overrides(Node& recipe, const Strings& sets) {
  static const Strings elsewhere{"runner", "timeouts", "source", "build", "matrix", "variations", "name"};
  for (const Override& change : parse_overrides(sets)) {
    if (std::ranges::count(elsewhere, split(change.key, '.')[0]) == 0)
      add_caveat(recipe, change.value.where, "the job is not as its file has it");
  }
}

RecipeFile load_jobs(const std::vector<ListedJob>& jobs, const fs::path& file, const RecipeOptions& options) {
  const Strings left_out = describe_left_out(jobs);
  RecipeFile loaded{.lists_jobs = true};
  for (const ListedJob& listed : jobs) {
    const std::string label = cell_label(listed.name, axes_of_job(listed));
    const auto is_named = [&](const std::string& filter) { return filter == listed.name || filter == label; };
    if (!listed.left_out.empty()) {
      if (std::ranges::none_of(options.cells, is_named)) continue;
      throw InputError(listed.where, fmt::format("the job '{}' cannot be run: {}", label, listed.left_out));
    }
    try {
      Job job = listed.read();
      job.recipe.put("name", Node::scalar(listed.name, listed.where));
      for (const std::string& line : options.cells.empty() ? left_out : Strings())
        add_caveat(job.recipe, {file.filename()}, line);
      note_overrides(job.recipe, options.sets);
      RecipeFile part = build_cells(
          std::make_shared<CellBuilder>(std::move(job), file, options, axes_of_job(listed)), options);
      std::ranges::move(part.cells, std::back_inserter(loaded.cells));
      if (!loaded.plain) loaded.plain = std::move(part.plain);
    } catch (const InputError& error) {
      const auto matches = [&](const std::string& filter) {
        return cell_matches(filter, listed.name, axes_of_job(listed));
      };
      if (options.cells.empty() || std::ranges::any_of(options.cells, matches))
        throw InputError(fmt::format("{} (in the job '{}')", error.what(), label));
    }
  }
  if (loaded.cells.empty()) {
    throw InputError({file}, left_out.empty()
                                 ? "no job matches"
                                 : "has no job that evalbisect can run: " + join(left_out, "; "));
  }
  return loaded;
}

}  // namespace

RecipeFile load_recipe(const fs::path& file, const RecipeOptions& options) {
  const Node root = read_yaml(file);
  register_settings(root.to_json());
  if (!root.is_map())
    root.fail(root ? "a recipe is a map with keys such as name, model and topology" : "the recipe is empty");
  const Environment caller = current_environment();
  if (const std::vector<ListedJob> jobs = list_jobs(root, file, caller); !jobs.empty())
    return load_jobs(jobs, file, options);
  Job job = read_job(root, file, options.vendor.empty() ? options.machine_vendor : options.vendor, caller);
  return build_cells(std::make_shared<CellBuilder>(std::move(job), file, options), options);
}

}  // namespace evalbisect
