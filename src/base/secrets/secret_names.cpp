#include "base/secrets/secret_names.h"

#include "base/pattern.h"
#include "base/text.h"

namespace evalbisect {

Secrecy secrecy_of(std::string_view name) {
  // The name becomes lower-case words with a blank on each side, whether it was snake, kebab or camel case.
  static const Pattern hump("([a-z0-9])([A-Z])");
  static const Pattern separator("[^a-z]+");
  const std::string words =
      separator.replace(" " + lower(hump.replace(name.substr(0, 200), R"(\1 \2)")) + " ", " ");

  // Where a secret is kept, or a quantity.
  static const Pattern about(
      " (?:dir|file|path|sock|name|user|type|dtype|mode|map|limit|size|budget|len|length|count|index|"
      "ratio|threshold|timeout|ttl|helper) $");
  static const Pattern anywhere(
      "passw(?:or)?d|passphrase|sshpass|secret|credential|api ?key| (?:creds|authorization|cookie|bearer) |"
      "(?:access|private|license|account) ?key|(?:hf|hub|api|access|auth|github|gh|bot|session|refresh) "
      "?tokens? ");
  // Engines use these words for the vocabulary, the KV cache and compiler passes.
  static const Pattern of_engines(
      " (?:bos|eos|pad|unk|sep|mask|start|end|stop|image|per|num|max|min|new|next|first|last|"
      "cache|cached|host|public|sort|routing|step|group|fusion|fuse) (?:token|keys?|pass) |"
      " (?:token ids?|key cache|key value|pass config) ");
  static const Pattern at_end(R"((?:token| key| keys| auth| pass| pat| pw| psw|\w pwd| sig| signature) $)");
  static const Pattern related(
      " (?:token|keys?|auth|pass|pat|jwt|headers?|dsn|webhook|login|session|licen[cs]e) ");
  static const Pattern identifier(
      " (?:ids?|uuid|sha|md|commit|rev|revision|hash|digest|checksum|ref|branch|tag|version|seed|"
      "base|good|bad|run|baseline|devices) $");
  if (about.found_in(words)) return Secrecy::kUnknown;
  if (anywhere.found_in(words)) return Secrecy::kCertain;
  if (!of_engines.found_in(words) && words != " key " && at_end.found_in(words)) return Secrecy::kCertain;
  if (identifier.found_in(words)) return Secrecy::kIdentifier;
  return !of_engines.found_in(words) && related.found_in(words) ? Secrecy::kPossible : Secrecy::kUnknown;
}

}  // namespace evalbisect
