#include "recipe/matrix.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/secrets.h"
#include "recipe/flags.h"
#include "recipe/reader.h"
#include "recipe/yaml/yaml.h"

namespace evalbisect {
namespace {

// Long enough to cross the usual chunked-prefill size of 4,096 tokens.
constexpr const char* kLongPromptBytes = "16000";

std::string value_label(const Node& value) {
  if (value.is_scalar()) return value.text;
  const bool words =
      value.is_list() && !value.children.empty() && std::ranges::all_of(value.children, &Node::is_scalar);
  return words ? join(value.strings(), " ") : dump_json(value.to_json());
}

// A list holds values of the key; a map holds named variants, each a set of overrides.
std::vector<MatrixPoint> axis_points(const Node& axis, const std::vector<Override>& fixed) {
  if (axis.children.empty())
    axis.fail(fmt::format("the axis '{}' must be a list of values or a map of variants", axis.key));
  const auto pinned = std::ranges::find(fixed, axis.key, &Override::key);
  if (pinned != fixed.end()) return {{{{axis.key, value_label(pinned->value)}}, {}}};
  std::vector<MatrixPoint> points;
  for (const Node& value : axis.children) {
    MatrixPoint point{{{axis.key, axis.is_map() ? value.key : value_label(value)}}, {}};
    if (axis.is_map()) {
      for (const Node& change : value.entries()) point.overrides.push_back({change.key, change});
    } else {
      point.overrides.push_back({axis.key, value});
    }
    if (std::ranges::find(points, point.axes, &MatrixPoint::axes) != points.end()) {
      value.fail(fmt::format("the axis '{}' has the value '{}' twice", axis.key, point.axes[0].second));
    }
    points.push_back(std::move(point));
  }
  return points;
}

MatrixPoint combine(MatrixPoint point, const MatrixPoint& more) {
  point.axes.insert(point.axes.end(), more.axes.begin(), more.axes.end());
  point.overrides.insert(point.overrides.end(), more.overrides.begin(), more.overrides.end());
  return point;
}

bool is_axis(const Node& entry) { return entry.key != "include" && entry.key != "exclude"; }

// Refuses a rule that could never match, which is always a slip.
void apply_exclusion(std::vector<MatrixPoint>& points, const Node& rule, const Node& matrix) {
  Strings axes;
  for (const Node& entry : matrix.entries()) {
    if (is_axis(entry)) axes.push_back(entry.key);
  }
  rule.allow_keys(axes);
  Axes wanted;
  for (const Node& term : rule.entries()) {
    Strings values;
    for (const MatrixPoint& point : axis_points(matrix[term.key], {})) values.push_back(point.axes[0].second);
    wanted.emplace_back(term.key, value_label(term));
    if (std::ranges::find(values, wanted.back().second) == values.end()) {
      term.fail(fmt::format("the axis '{}' has no value '{}'{}", term.key, wanted.back().second,
                            suggest(wanted.back().second, values)));
    }
  }
  std::erase_if(points, [&](const MatrixPoint& point) {
    return std::ranges::all_of(wanted,
                               [&](const auto& term) { return std::ranges::count(point.axes, term) > 0; });
  });
}

MatrixPoint included_point(const Node& entry, const Node& matrix) {
  MatrixPoint point;
  for (const Node& change : entry.entries()) {
    const Node& axis = matrix[change.key];
    if (change.key == "name") {
      point.axes.emplace_back("variant", change.string());
    } else if (axis.is_map()) {
      const std::vector<MatrixPoint> variants = axis_points(axis, {});
      const auto found = std::ranges::find(variants, Axes{{change.key, change.string()}}, &MatrixPoint::axes);
      if (found == variants.end())
        change.fail(fmt::format("the axis '{}' has no variant '{}'", change.key, change.text));
      point = combine(std::move(point), *found);
    } else {
      const bool is_label = axis || (!entry["name"] && !change.key.starts_with("expect"));
      if (is_label) point.axes.emplace_back(change.key, value_label(change));
      point.overrides.push_back({change.key, change});
    }
  }
  return point;
}

// A label is part of the cell's name. Values that differ only in a secret are told apart by number.
void hide_secret_labels(std::vector<MatrixPoint>& points) {
  std::map<std::pair<std::string, std::string>, std::map<std::string, size_t>> numbers;
  for (MatrixPoint& point : points) {
    for (auto& [key, label] : point.axes) {
      const bool sets_key = std::ranges::count(point.overrides, key, &Override::key) > 0;
      const std::string shown = sets_key ? redact_settings({{key, label}})[key].get<std::string>() : label;
      if (shown == label) continue;
      auto& seen = numbers[{key, shown}];
      label = fmt::format("{} #{}", shown, seen.emplace(label, seen.size() + 1).first->second);
    }
  }
}

}  // namespace

Override parse_override(const std::string& text) {
  const size_t equals = text.find('=');
  const std::string key = text.substr(0, equals);
  const Strings steps = split(key, '.');
  if (equals == std::string::npos || steps.size() > kMaxYamlDepth || std::ranges::count(steps, "") > 0) {
    throw InputError(fmt::format("--set takes key.path=value, not '{}'", text));
  }
  const std::string value = text.substr(equals + 1);
  const Position where{"--set " + key};
  if (value == "null" || value == "~" || (!value.empty() && contains("[{\"'", value.substr(0, 1)))) {
    return {key, Node::from_json(parse_yaml(value, where.file).to_json(), where)};
  }
  return {key, {.kind = Node::Kind::kScalar, .text = value, .where = where}};
}

std::vector<Override> parse_overrides(const Strings& texts) {
  std::vector<Override> overrides;
  std::ranges::transform(texts, std::back_inserter(overrides), parse_override);
  return overrides;
}

void apply_override(Node& tree, const Override& change) {
  if (change.key.starts_with("engine.")) {
    Node engine = engine_entry(tree);
    if (engine.is_scalar()) engine.put("extends", std::exchange(engine, {}));
    tree.put("engine", std::move(engine));
  }
  if (!change.key.ends_with('+')) {
    tree.set(change.key, change.value);
    return;
  }
  const std::string key = change.key.substr(0, change.key.size() - 1);
  Node list{
      .kind = Node::Kind::kList, .children = split_flags(tree.at_path(key)), .where = change.value.where};
  std::ranges::copy(split_flags(change.value), std::back_inserter(list.children));
  tree.set(key, std::move(list));
}

std::vector<MatrixPoint> expand_matrix(const Node& matrix, const std::vector<Override>& fixed) {
  const auto check_size = [&](size_t cells) {
    if (cells > kMaxCells)
      matrix.fail(fmt::format("the matrix has more than the limit of {} cells", kMaxCells));
  };
  const bool only_includes = matrix["include"] && std::ranges::none_of(matrix.entries(), is_axis);
  std::vector<MatrixPoint> points(only_includes ? 0 : 1);
  for (const Node& axis : matrix.entries()) {
    if (!is_axis(axis)) continue;
    check_size(points.size() * axis.children.size());
    const std::vector<MatrixPoint> values = axis_points(axis, fixed);
    std::vector<MatrixPoint> product;
    for (const MatrixPoint& point : points) {
      for (const MatrixPoint& value : values) product.push_back(combine(point, value));
    }
    points = std::move(product);
  }
  check_size(matrix["exclude"].items().size());
  for (const Node& rule : matrix["exclude"].items()) apply_exclusion(points, rule, matrix);
  check_size(points.size() + matrix["include"].items().size());
  for (const Node& entry : matrix["include"].items()) {
    MatrixPoint point = included_point(entry, matrix);
    // An entry with the labels of a cell adds its changes to that cell.
    const auto same = std::ranges::find_if(
        points, [&](const MatrixPoint& p) { return std::ranges::is_permutation(p.axes, point.axes); });
    if (same == points.end()) {
      points.push_back(std::move(point));
    } else {
      same->overrides = std::move(point.overrides);
    }
  }
  if (points.empty()) matrix.fail("the matrix excludes every cell");
  hide_secret_labels(points);
  return points;
}

Strings variation_names() { return {"warm", "long", "concurrency", "aggregated"}; }

std::vector<MatrixPoint> vary(const MatrixPoint& point, const Node& variation) {
  const auto with = [&](const std::string& label, const std::string& key, const std::string& value) {
    MatrixPoint varied = point;
    std::erase_if(varied.axes, [&](const auto& axis) { return axis.first == key; });
    return combine(std::move(varied),
                   {{{"variation", label}}, {{key, Node::scalar(value, variation.where)}}});
  };
  Node named = variation;
  named.key = "variations";
  const std::string name = named.one_of(variation_names());
  if (name == "warm") return {with(name, "eval.warm", "true")};
  if (name == "long") return {with(name, "eval.pad_bytes", kLongPromptBytes)};
  if (name == "aggregated") return {with(name, "topology.mode", "aggregated")};
  return {with("light-load", "eval.concurrency", "4"), with("heavy-load", "eval.concurrency", "512")};
}

}  // namespace evalbisect
