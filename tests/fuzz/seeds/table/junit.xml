<testsuite name="s"><testcase classname="c" name="a"><failure message="m">x</failure></testcase><testcase name="b"/></testsuite>
