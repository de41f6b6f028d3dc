#include "base/web.h"

#include <gtest/gtest.h>

#include "base/text.h"
#include "support/property.h"

namespace evalbisect {
namespace {

TEST(RemoteWebAddress, ReadsEveryWayToWriteARemote) {
  for (const char* remote :
       {"https://github.com/a/b.c", "https://github.com/a/b.c.git/", "git@github.com:a/b.c.git",
        "github.com:a/b.c", "ssh://git@github.com:2222/a/b.c.git", "git://github.com/a/b.c",
        "https://me:p@ss@github.com/a/b.c.git", "https://github.com/a/b.c.git?token=1"})
    EXPECT_EQ(remote_web_address(remote), "https://github.com/a/b.c") << remote;
  EXPECT_EQ(remote_web_address("http://git.test:8080/a/b/c"), "http://git.test:8080/a/b/c");
  for (const char* remote : {"", "/srv/b.git", "../b", "file:///srv/b", "work:a/b", "ext::ssh a.test b",
                             "https://me:p/ss@github.com/a/b", "https://me:12/ss@github.com/a/b"})
    EXPECT_EQ(remote_web_address(remote), "") << remote;
}

TEST(RemoteWebAddress, NeverKeepsAPassword) {
  EXPECT_PROPERTY([] {
    const auto odd = rc::gen::container<std::string>(rc::gen::elementOf(std::string("a1.:/@?#% ")));
    const std::string scheme = *rc::gen::element<std::string>("https://", "ssh://");
    const std::string address =
        remote_web_address(scheme + "me:" + *odd + "hunter2" + *odd + "@git.test/a/b");
    RC_ASSERT(address.empty() || (is_web_address(address) && !contains(address, "hunter2")));
  });
}

TEST(IsWebAddress, TakesOnlyPlainHttp) {
  EXPECT_TRUE(is_web_address("https://ci.test/builds/3?a=b#job"));
  for (const char* text : {"javascript:alert(1)", " https://ci.test", "https://me:pw@ci.test/", "//ci.test",
                           "https://ci.test/a b", "https://ci.test/\n", "https://", "file:///etc"})
    EXPECT_FALSE(is_web_address(text)) << text;
}

}  // namespace
}  // namespace evalbisect
