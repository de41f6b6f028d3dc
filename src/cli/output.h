#pragma once

#include <string>

#include "base/json.h"
#include "cli/arguments.h"
#include "report/formats/document.h"

namespace evalbisect {

// How a command prints its result on standard output.
struct Output {
  bool json = false;
  std::string format = "text";

  void declare(Arguments& arguments);  // --json and --format.

  // Prints one of the two. Adds `schema` to the object.
  void print(const Json& object, const Document& document) const;
};

void print_json(const Json& object);
void print_text(const std::string& text);

// A piece of a JSON object that is too large to build whole. It must hold no secret, and end outside a
// string.
void print_json_piece(std::string_view text);

// Before a file that the user may have written is replaced: copies it to FILE.~N~, as `cp --backup` would.
void back_up(const std::string& file);

// --store, for Store's constructor.
void declare_store(Arguments& arguments, std::string& store);

}  // namespace evalbisect
