#include "runner/providers/node_list.h"

#include <gmock/gmock.h>

namespace evalbisect {
namespace {

TEST(NodeLists, ExpandAsSlurmExpandsThem) {
  EXPECT_EQ(expand_node_list("a.example,b"), (Strings{"a.example", "b"}));
  EXPECT_EQ(expand_node_list("login,gpu[08-10,12]-ib"),
            (Strings{"login", "gpu08-ib", "gpu09-ib", "gpu10-ib", "gpu12-ib"}));
  EXPECT_EQ(expand_node_list("r[1-2]n[9-10]"), (Strings{"r1n9", "r1n10", "r2n9", "r2n10"}));
  for (const char* bad : {"n[1-", "n[a]", "n1]", "n[0-99999999]"})
    EXPECT_THROW(expand_node_list(bad), std::runtime_error) << bad;
}

}  // namespace
}  // namespace evalbisect
