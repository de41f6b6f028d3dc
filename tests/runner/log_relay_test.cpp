#include "runner/supervision/log_relay.h"

#include "base/pattern.h"
#include "base/secrets.h"
#include "runner/ports.h"
#include "support/property.h"

namespace evalbisect {
namespace {

TEST(StreamRedactor, RemovesASecretHoweverTheStreamIsCut) {
  register_secret("abcabca");
  register_secret("bc abc");
  EXPECT_PROPERTY([] {
    const auto pieces = *rc::gen::container<Strings>(rc::gen::element<std::string>(
        "a", "bc", "abc", "abcabca", " ", "\n", "Bearer ", "x1y2z3", "https://", "me:", "@host/"));
    StreamRedactor redactor;
    std::string log;
    for (const std::string& piece : pieces) log += redactor.feed(piece);
    // A secret that is released in two pieces gets two masks.
    static const Pattern masks(R"(\*+)");
    const std::string whole = join(pieces, "");
    RC_ASSERT(masks.replace(log + redactor.finish(), "*") ==
              masks.replace(without_parts(whole, find_in_log(whole, secrets_for_logs())), "*"));
  });
}

TEST(PortReserver, NeverGivesOutAPortTwice) {
  PortReserver one;
  PortReserver other;
  std::set<int> ports;
  for (int i = 0; i < 40; ++i) {
    const int first = (i % 2 == 0 ? one : other).reserve(8);
    for (int port = first; port < first + 8; ++port) EXPECT_TRUE(ports.insert(port).second);
  }
}

}  // namespace
}  // namespace evalbisect
