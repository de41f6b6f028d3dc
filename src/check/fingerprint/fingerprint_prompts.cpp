#include "check/fingerprint/fingerprint_prompts.h"

#include <fmt/format.h>

#include "check/questions/python_random.h"

namespace evalbisect {
namespace {

// A list of facts, and the start of one of them again. `recalled` is how far down the list that one is.
std::string ledger_prompt(uint32_t seed, size_t entries, size_t recalled) {
  static const Strings owners{"Ada",   "Bruno", "Chen", "Dara", "Emil", "Farah",
                              "Goran", "Hana",  "Ivo",  "Jun",  "Kemal"};
  static const Strings goods{"lamps",   "ropes",  "kettles", "maps",  "chairs",
                             "barrels", "clocks", "boots",   "plates"};
  static const Strings places{"cellar", "attic", "barn", "shed", "garage", "hall", "tower"};
  PythonRandom random(seed);
  std::string text = "Inventory of the estate.\n";
  std::string question;
  for (size_t entry = 0; entry < entries; ++entry) {
    const std::string start =
        fmt::format("In the {}, {} keeps", places[entry % places.size()], owners[entry % owners.size()]);
    const uint32_t count = 10 + random.below(90);
    text += fmt::format("{} {} {}.\n", start, count, goods[random.below(goods.size())]);
    if (entry == recalled) question = start;
  }
  return text + "To repeat one entry: " + question;
}

}  // namespace

// Each stops in mid-sentence, so that no model ends its reply at once, and what follows depends on words far
// back, so that a damaged KV cache shows.
const Strings& fingerprint_prompts() {
  // NOLINTBEGIN(bugprone-suspicious-missing-comma): long prompts continue over lines.
  static const Strings prompts{
      "A crate holds 24 lemons and a sack holds 9. A cook takes two crates and one sack, so the number of "
      "lemons that the cook has is",
      "The red key opens the garden gate, the green key opens the boat house, and the iron key opens the "
      "mill. To get into the boat house you need",
      "def mean(values):\n    total = 0\n    for value in values:\n        total += value\n    return",
      "The train left Lyon at nine, stopped in Dijon for twenty minutes, and reached Paris at noon. The city "
      "where it waited on the way was",
      "Water boils at a lower temperature on a high mountain than at sea level. The reason for this is that",
      "French: le chat noir. English: the black cat.\nFrench: la maison blanche. English: the white "
      "house.\nFrench: le livre vert. English:",
      "The sequence starts 3, 7, 15, 31, and each term is one more than twice the term before it. It goes on "
      "with",
      "SELECT name, price FROM products WHERE price > 100 AND category = 'tools' ORDER BY",
      "The owl is older than the fox, and the fox is older than the hare. Put in order from youngest to "
      "oldest, they are the",
      "Dear customer, your parcel with two blue teapots could not be delivered on Tuesday because nobody was "
      "at home. We will",
      "{\"city\": \"Oslo\", \"country\": \"Norway\"},\n{\"city\": \"Lima\", \"country\": "
      "\"Peru\"},\n{\"city\": \"Nairobi\", \"",
      "To make the dough, mix the flour with warm water and yeast, knead it for ten minutes, cover the bowl, "
      "and then",
      ledger_prompt(1, 21, 3),
      ledger_prompt(2, 25, 22),
      ledger_prompt(3, 77, 40)};
  // NOLINTEND(bugprone-suspicious-missing-comma)
  return prompts;
}

}  // namespace evalbisect
