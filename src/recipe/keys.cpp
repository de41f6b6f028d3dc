#include "recipe/keys.h"

#include "recipe/flags.h"
#include "recipe/services.h"
#include "recipe/starter.h"
#include "recipe/yaml/yaml.h"

namespace evalbisect {

const std::map<std::string, std::string_view>& key_files();  // Generated from recipes/.

namespace {

const Node& recipe_keys() {
  static const Node keys = [] {
    Node all = parse_yaml(std::string(key_files().at("keys.yaml")), "built-in keys.yaml");
    all.erase("_parts");
    return all;
  }();
  return keys;
}

// Empty for a path that names no key.
const Node& rule_at(std::string_view path) {
  static const Node none;
  const Node* rule = &recipe_keys();
  for (const std::string& key : path.empty() ? Strings() : split(path, '.'))
    rule = rule->is_map() ? &(*rule)[key] : &none;
  return *rule;
}

bool is_named_key(const Node& rule) { return !contains("*=?", rule.key); }

// The words of each type that a value may have.
std::vector<Strings> types_of(const Node& rule) {
  std::vector<Strings> types(1);
  for (std::string& word : split(rule.text.substr(0, rule.text.find(" | ")), ' ')) {
    if (word == "or") {
      types.emplace_back();
    } else {
      types.back().push_back(std::move(word));
    }
  }
  return types;
}

void check_value(const Node& value, const Node& rule) {
  const std::vector<Strings> types = types_of(rule);
  if (types.back()[0] == "variable" && contains(value.text, "${")) return;
  const Strings& type = types[0][0] == "boolean" && parse_double(value.text) ? types.back() : types[0];
  if (type[0] == "text") value.string();
  if (type[0] == "texts") value.strings();
  if (type[0] == "flags") split_flags(value);
  if (type[0] == "boolean") value.boolean();
  if (type[0] == "mode") read_mode(value);
  if (type[0] == "time") value.seconds(0);
  if (type[0] == "integer") value.integer(std::stoi(type[1]), std::stoi(type[2]));
  if (type[0] == "number") value.number(*parse_double(type[1]), *parse_double(type[2]));
  if (type[0] == "one") value.one_of({type.begin() + 2, type.end()});
}

void check_against(const Node& value, const Node& rule) {
  if (!value) return;
  if (rule.is_scalar()) return check_value(value, rule);
  if (rule.is_list()) {
    if (!value.is_list() && rule.children.size() > 1) return check_against(value, rule.children[1]);
    for (const Node& item : value.items()) check_against(item, rule.children[0]);
    return;
  }
  if (!value.is_map() && rule["="]) return check_against(value, rule["="]);
  Strings known;
  for (const Node& key : rule.children) {
    if (is_named_key(key)) known.push_back(key.key);
  }
  if (!rule["*"]) value.allow_keys(known);
  for (const Node& entry : value.entries()) check_against(entry, rule[rule["*"] ? "*" : entry.key]);
}

Json schema_of_type(const Strings& type) {
  const Json plain{{"type", {"string", "number", "boolean"}}};
  if (type[0] == "one") return {{"enum", Strings(type.begin() + 2, type.end())}};
  if (type.size() == 3)
    return {{"type", type[0]}, {"minimum", Json::parse(type[1])}, {"maximum", Json::parse(type[2])}};
  if (type[0] == "boolean") return {{"type", "boolean"}};
  if (type[0] == "mode")
    return {{"type", "string"}, {"pattern", "^(aggregated|[1-9][0-9]?[pP][1-9][0-9]?[dD])$"}};
  if (type[0] == "any") return Json::object();
  return type[0] == "texts" || type[0] == "flags"
             ? Json{{"anyOf", {plain, {{"type", "array"}, {"items", plain}}}}}
             : plain;
}

std::string description_of(const Node& rule) {
  if (rule.is_map()) return rule["?"].text;
  if (rule.is_list()) return description_of(rule.children[0]);
  const size_t bar = rule.text.find(" | ");
  return bar == std::string::npos ? "" : rule.text.substr(bar + 3);
}

Json schema_of(const Node& rule) {
  Json choices = Json::array({{{"$ref", "#/definitions/later"}}});
  if (rule.is_map()) {
    Json map{{"type", "object"},
             {"properties", Json::object()},
             {"additionalProperties", rule["*"] ? schema_of(rule["*"]) : Json(false)}};
    for (const Node& key : rule.children) {
      if (is_named_key(key)) map["properties"][key.key] = schema_of(key);
    }
    choices.push_back(std::move(map));
    if (rule["="]) choices.push_back(schema_of(rule["="]));
  } else if (rule.is_list()) {
    choices.push_back({{"type", "array"}, {"items", schema_of(rule.children[0])}});
    if (rule.children.size() > 1) choices.push_back(schema_of(rule.children[1]));
  } else {
    for (const Strings& type : types_of(rule)) {
      if (type[0] != "variable") choices.push_back(schema_of_type(type));
    }
  }
  Json schema{{"anyOf", choices}};
  if (const std::string text = description_of(rule); !text.empty()) schema["description"] = text;
  return schema;
}

}  // namespace

void check_keys(const Node& tree, std::string_view path) { check_against(tree, rule_at(path)); }

std::vector<RecipeKey> keys_under(const std::string& path) {
  const Node& rule = rule_at(path);
  std::vector<RecipeKey> keys;
  for (const Node& key : rule.children) {
    if (rule.is_map() && is_named_key(key)) keys.push_back({key.key, description_of(key), key.is_map()});
  }
  return keys;
}

Strings key_choices(const std::string& path) {
  const Strings type = types_of(rule_at(path))[0];
  return type.size() > 2 && type[0] == "one" ? Strings(type.begin() + 2, type.end()) : Strings();
}

std::string recipe_schema() {
  Json schema{{"$schema", "http://json-schema.org/draft-07/schema#"}, {"title", "An evalbisect recipe"}};
  schema.update(schema_of(recipe_keys())["anyOf"][1]);
  schema["patternProperties"]["^_"] = true;
  schema["definitions"]["later"] = {
      {"description", "Unset, or a text whose value is checked when the recipe is read."},
      {"type", {"null", "string"}},
      {"pattern", R"(\$\{)"}};
  return dump_json(schema) + "\n";
}

}  // namespace evalbisect
