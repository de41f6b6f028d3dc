#include <fmt/format.h>

#include <set>

#include "base/secrets.h"
#include "recipe/dialects/dialects.h"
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
  CellBuilder(const fs::path& file, const RecipeOptions& options)
      : options_(options),
        overrides_(parse_overrides(options.sets)),
        root_(read_yaml(file)),
        dir_(file.parent_path()),
        models_(options.models, file) {
    register_settings(root_.to_json());
    if (!root_.is_map())
      root_.fail(root_ ? "a recipe is a map with keys such as name, model and topology"
                       : "the recipe is empty");
    if (root_["models"])
      root_["models"].fail("this is a model file; give a recipe, and this file as --models");
    if (is_vllm_gsm8k_config(root_)) {
      root_ = read_vllm_gsm8k_config(root_, options.vendor.empty() ? options.machine_vendor : options.vendor);
    } else if (is_sglang_slurm_recipe(root_)) {
      root_ = read_sglang_slurm_recipe(root_, file, current_environment());
    }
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
    is_launchers_model_ = false;
    // A variation comes after --set, since it varies whatever the cell would otherwise be.
    std::vector<Override> changes = point.overrides;
    changes.insert(changes.begin() + static_cast<ptrdiff_t>(own_overrides), overrides_.begin(),
                   overrides_.end());
    for (const Override& change : changes) {
      if (!shapes_matrix(change)) apply(tree, change);
    }
    inline_model(tree);
    inline_engine(tree);
    if (is_launchers_model_) tree = over_amd_disagg_launcher(std::move(tree), current_environment());
    Experiment cell = read_experiment(tree, {fs::absolute(dir_.empty() ? "." : dir_).lexically_normal(),
                                             point.axes, options_.machine_vendor});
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
    tree.put("model", models_.find(tree["model"], tree["engine"].text));
    is_launchers_model_ = is_amd_disagg_catalogue(models_.entries());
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
  fs::path dir_;
  ModelFile models_;
  bool is_launchers_model_ = false;  // Of the cell being built: it is from the file of vLLM's AMD launcher.
};

}  // namespace

RecipeFile load_recipe(const fs::path& file, const RecipeOptions& options) {
  const auto builder = std::make_shared<CellBuilder>(file, options);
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

}  // namespace evalbisect
