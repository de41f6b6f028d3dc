"""A clone that belongs to another user, as in most CI containers."""

import os
import subprocess

import pytest
from harness import Evalbisect, Repo
from histories import behaving, source_recipe

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a clone away")


def test_it_is_read_whenever_git_trusts_it(evalbisect: Evalbisect, repo: Repo) -> None:
    commits = behaving(repo, 1, {})
    subprocess.run(["chown", "-R", "1234", repo.dir], check=True)
    evalbisect.env |= {"HOME": str(evalbisect.dir), "GIT_CONFIG_NOSYSTEM": "1"}
    run = ["run", source_recipe(evalbisect, eval={"limit": 1}, gate={"min_accuracy": 0}), "--repo", repo.dir]
    assert "safe.directory" in evalbisect(*run, code=2).err
    by_variables = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "safe.directory", "GIT_CONFIG_VALUE_0": "*"}
    assert evalbisect.json(*run, env=by_variables)["base"] == commits[1]
    (evalbisect.dir / ".gitconfig").write_text("[safe]\ndirectory = *\n")
    assert evalbisect.json(*run)["base"] == commits[1]
