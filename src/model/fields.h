#pragma once

#include <array>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/json.h"

// JSON for the vocabulary, from one list of fields per type:
//
//   struct Point { int x = 0; std::optional<int> y; };
//   EVALBISECT_FIELDS(Point, x, y)
//
// An enum lists its spellings, in order, in `names(Enum)`. On reading, a missing or null key leaves the
// member's default and unknown keys are ignored, which is how a file outlives the version that wrote it.
namespace evalbisect {

template <class T, class Wanted>
concept Is = std::same_as<std::remove_const_t<T>, Wanted>;

#define EVALBISECT_FIELD(name) field(#name, object.name);
#define EVALBISECT_EACH_FIELD(...) NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(EVALBISECT_FIELD, __VA_ARGS__))
#define EVALBISECT_FIELDS(Type, ...) \
  void fields(auto& field, Is<Type> auto& object) { EVALBISECT_EACH_FIELD(__VA_ARGS__) }

template <class T>
concept NamedEnum = std::is_enum_v<T> && requires(T value) { names(value); };

template <NamedEnum Enum>
std::string name_of(Enum value) {
  return std::string(names(value).at(static_cast<size_t>(value)));
}

template <NamedEnum Enum>
std::optional<Enum> parse_name(std::string_view name) {
  const auto all = names(Enum{});
  for (size_t i = 0; i < all.size(); ++i) {
    if (all[i] == name) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

// Release 0.1.0 hid a secret's value even inside its own words. Gives the one of `words` that was meant.
inline std::string unmasked(const std::string& text, const auto& words) {
  const size_t mask = text.find("***");
  if (mask == std::string::npos) return text;
  std::vector<std::string_view> fits;
  for (const std::string_view word : words) {
    constexpr size_t kShortestHidden = 6;
    if (word.size() >= text.size() - 3 + kShortestHidden && word.starts_with(text.substr(0, mask)) &&
        word.ends_with(text.substr(mask + 3)))
      fits.push_back(word);
  }
  return fits.size() == 1 ? std::string(fits[0]) : text;
}

struct FieldWriter {
  Json& object;

  template <class T>
  void operator()(const char* key, const T& value) {
    object[key] = value;
  }
};

struct FieldReader {
  const Json& object;

  template <class T>
  void operator()(const char* key, T& value) {
    const auto found = object.find(key);
    if (found != object.end() && !found->is_null()) value = found->template get<T>();
  }
};

template <class T>
concept HasFields = requires(FieldReader reader, T value) { fields(reader, value); };

}  // namespace evalbisect

namespace nlohmann {

template <class T>
struct adl_serializer<std::optional<T>> {
  static void to_json(ordered_json& json, const std::optional<T>& value) {
    json = value ? ordered_json(*value) : ordered_json();
  }
  static void from_json(const ordered_json& json, std::optional<T>& value) {
    value = json.is_null() ? std::nullopt : std::optional<T>(json.get<T>());
  }
};

template <evalbisect::NamedEnum Enum>
struct adl_serializer<Enum> {
  static void to_json(ordered_json& json, Enum value) { json = evalbisect::name_of(value); }
  static void from_json(const ordered_json& json, Enum& value) {
    const auto parsed =
        evalbisect::parse_name<Enum>(evalbisect::unmasked(json.get<std::string>(), names(Enum{})));
    if (!parsed) throw ordered_json::other_error::create(501, "unknown value " + json.dump(), &json);
    value = *parsed;
  }
};

template <evalbisect::HasFields T>
struct adl_serializer<T> {
  static void to_json(ordered_json& json, const T& value) {
    json = ordered_json::object();
    evalbisect::FieldWriter writer{json};
    fields(writer, value);
  }
  static void from_json(const ordered_json& json, T& value) {
    evalbisect::FieldReader reader{json};
    fields(reader, value);
  }
};

}  // namespace nlohmann
