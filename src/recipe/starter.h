#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// What someone needs to write a first recipe.
namespace evalbisect {

inline constexpr const char* kSchemaFile = "recipe.schema.json";

std::string recipe_schema();  // Made from the description that recipes are checked against.

struct RecipeKey {
  std::string name, description;
  bool is_section = false;
};
std::vector<RecipeKey> keys_under(const std::string& path);     // A dotted path; empty for the top level.
std::vector<std::string> key_choices(const std::string& path);  // Its values, if it takes one of a few.

struct Starter {
  std::string engine;  // A built-in one, or "custom".
  std::string model;   // Its path, or any name that the engine understands.
  std::string mode;
  std::optional<int> tp;
};

// A commented recipe that names kSchemaFile, in its own folder, for editors.
std::string starter_recipe(const Starter& starter);

}  // namespace evalbisect
