#include "runner/log_relay.h"

#include "base/secrets.h"
#include "runner/ports.h"
#include "support/property.h"

namespace evalbisect {
namespace {

TEST(StreamRedactor, RemovesASecretHoweverTheStreamIsCut) {
  register_secret("abcabca");
  EXPECT_PROPERTY([] {
    const auto pieces =
        *rc::gen::container<Strings>(rc::gen::element<std::string>("a", "bc", "abc", "abcabca", " "));
    StreamRedactor redactor;
    std::string log;
    for (const std::string& piece : pieces) log += redactor.feed(piece);
    RC_ASSERT(log + redactor.finish() == redact(join(pieces, "")));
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
