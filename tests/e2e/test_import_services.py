"""`import github` and `import buildkite`, against local servers that follow the services' documents."""

import time
from collections.abc import Iterator
from typing import Any

import pytest
from ci_service import Reply, Request, Service, github_log, suite_output
from harness import Evalbisect, Repo, Result

TOKEN = "token-for-the-api-only"
ACTIONS = "/repos/acme/engine/actions"
BUILDS = "/organizations/acme/pipelines/ci/builds"


@pytest.fixture
def api() -> Iterator[Service]:
    service = Service()
    yield service
    service.close()


class Github:
    """Two runs or jobs to a page, and logs on another host."""

    def __init__(self, evalbisect: Evalbisect, api: Service, blobs: Service) -> None:
        self.evalbisect, self.api, self.blobs = evalbisect, api, blobs
        self.runs: dict[int, dict[str, Any]] = {}
        self.jobs: dict[int, list[dict[str, Any]]] = {}
        self.page_size = 2
        api.routes[f"{ACTIONS}/runs"] = self.list_runs

    def list_runs(self, request: Request) -> Reply:
        start, end = request.query["created"].split("..")
        runs = [run for run in reversed(self.runs.values()) if start <= run["created_at"] <= end]
        return self.api.page(request, runs[:1000], self.page_size, "workflow_runs", min(len(runs), 1000))

    def list_jobs(self, request: Request) -> Reply:
        assert request.query["filter"] == "all"
        return self.api.page(request, self.jobs[int(request.path.split("/")[-2])], 2, "jobs")

    def add_run(self, number: int, **changes: Any) -> None:
        created = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - 600 * number))
        self.runs[number] = {
            "id": number, "run_attempt": 1, "status": "completed", "event": "pull_request", "created_at": created,
            "path": ".github/workflows/amd.yml", "head_sha": f"{number:040x}",
            "pull_requests": [{"base": {"sha": "8" * 40}}], **changes,
        }  # fmt: skip
        self.jobs.setdefault(number, [])
        self.api.routes[f"{ACTIONS}/runs/{number}/jobs"] = self.list_jobs

    def add_job(self, run: int, log: str, **changes: Any) -> str:
        """Gives the path of its log."""
        if run not in self.runs:
            self.add_run(run)
        number = 2**40 + run * 10 + len(self.jobs[run])
        job = {"id": number, "name": "pd", "status": "completed", "conclusion": "failure", "runner_name": f"r{run}"}
        self.jobs[run].append(job | {"started_at": f"2026-10-27T08:0{len(self.jobs[run])}:00Z"} | changes)
        self.blobs.routes[f"/{number}"] = Reply(log)
        path = f"{ACTIONS}/jobs/{number}/logs"
        self.api.routes[path] = Reply(status=302, headers={"Location": f"{self.blobs.url}/{number}?sig=signature"})
        return path

    def fetch(self, *args: str, code: int = 0) -> Result:
        self.api.requests.clear()
        command = ["import", "github", "acme/engine", "--api-url", self.api.url, "--json", *args]
        return self.evalbisect(*command, env={"GITHUB_TOKEN": TOKEN}, code=code)


@pytest.fixture
def github(evalbisect: Evalbisect, api: Service) -> Iterator[Github]:
    blobs = Service()
    yield Github(evalbisect, api, blobs)
    blobs.close()


def log_of(base: str, number: int, score: float = 0.9) -> str:
    return github_log(base, number, suite_output({"test_pd.py": score}))


def counts(evalbisect: Evalbisect, repo: Repo) -> list[tuple[str, int, int]]:
    (test,) = evalbisect.json("group", "--repo", repo.dir)["tests"]
    return [(base["base"], base["passed"], base["failed"]) for base in test["bases"]]


def test_github_pages_reruns_and_only_what_is_new(evalbisect: Evalbisect, github: Github, repo: Repo) -> None:
    old, new = repo.commit("old"), repo.commit("new")
    for run in (1, 2, 3):
        github.add_job(run, log_of(old, run, 0.1 if run == 3 else 0.9))
    github.add_job(1, "", name="lint", conclusion="skipped")
    github.add_job(1, "nothing of note", name="build")
    github.add_run(4, event="schedule", head_sha=new)
    github.add_job(4, suite_output({"test_pd.py": 0.1}))
    assert github.fetch().json["results"] == 4
    assert counts(evalbisect, repo) == [(old, 2, 1), (new, 0, 1)]

    assert github.fetch().json["results"] == 0
    assert {request.path for request in github.api.requests} == {f"{ACTIONS}/runs"}

    github.add_run(3, run_attempt=2)
    github.add_job(3, log_of(old, 3, 0.1), started_at=github.jobs[3][0]["started_at"])  # Listed again, not run again.
    rerun = github.add_job(3, log_of(old, 3))
    assert github.fetch().json["results"] == 1
    assert [request.path for request in github.api.requests if request.path.endswith("logs")] == [rerun]

    (evalbisect.dir / "saved.log").write_text(log_of(old, 1))
    assert evalbisect.json("import", "saved.log")["results"] == 0
    assert counts(evalbisect, repo) == [(old, 3, 1), (new, 0, 1)]


def test_the_token_stays_with_its_host(evalbisect: Evalbisect, github: Github) -> None:
    github.add_job(1, github_log("a" * 40, 1, f"Accuracy: 0.1\nAssertionError: 0.1 not greater than 0.7 {TOKEN}"))
    moved = f"{ACTIONS}/runs/1/jobs"
    github.api.routes["/repositories/7/runs/1/jobs"] = github.list_jobs
    github.api.routes[moved] = Reply(status=301, headers={"Location": "/repositories/7/runs/1/jobs?filter=all"})
    elsewhere = {"Link": f'<{github.blobs.url}/more>; rel="next"'}
    github.api.routes[f"{ACTIONS}/runs"] = Reply({"workflow_runs": [github.runs[1]]}, headers=elsewhere)
    github.blobs.routes["/more"] = Reply({"workflow_runs": []})
    assert github.fetch().json["results"] == 1
    assert {request.headers["authorization"] for request in github.api.requests} == {f"Bearer {TOKEN}"}
    assert [request.headers.get("authorization") for request in github.blobs.requests] == [None, None]
    stored = "".join(path.read_text() for path in evalbisect.store.rglob("*.tsv"))
    assert "0.7 ***" in stored and TOKEN not in stored and "signature" not in stored


def test_limits_and_faults_pass_and_bad_jobs_are_reported(github: Github) -> None:
    limited, cut, expired, missing = (github.add_job(run, log_of("a" * 40, run)) for run in range(1, 5))
    github.add_job(5, suite_output({"test_pd.py": 0.9}))
    spent = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(time.time()))}
    github.api.faults = {
        f"{ACTIONS}/runs": [Reply(status=502)],
        limited: [Reply(status=403, headers=spent), Reply(status=429, headers={"Retry-After": "0"})],
        cut: [Reply(github_log("b" * 40, 2, suite_output({"test_other.py": 0.9})), cut=True)],
        expired: [Reply({"message": "Server Error"}, 410)],
        missing: [Reply({"message": "Not Found"}, 404)],
    }
    first = github.fetch()
    assert (first.json["results"], first.json["skipped"]) == (2, 3)
    for words in ("has expired", "HTTP 404", "which commit it checked out", "for the API's rate limit"):
        assert words in first.err
    assert github.fetch().json["results"] == 1
    assert [request.path for request in github.api.requests if request.path.endswith("logs")] == [missing]


def test_a_long_limit_stops_the_import_and_keeps_its_work(github: Github) -> None:
    last = github.add_job(1, log_of("a" * 40, 1))
    github.add_job(2, log_of("a" * 40, 2))
    github.api.faults[last] = [Reply({"message": "You have exceeded a secondary rate limit."}, 403)]
    assert "rate limit lifts in 60 s" in github.fetch("--max-wait", "5s", code=125).err
    assert github.fetch().json["results"] == 1


def test_more_runs_than_one_query_returns(github: Github) -> None:
    github.page_size = 100
    for run in range(1, 1051):
        github.add_run(run)
    github.add_job(1, log_of("a" * 40, 1))
    assert github.fetch().json["results"] == 1
    assert sum(request.path.endswith("jobs") for request in github.api.requests) == 1050


@pytest.mark.parametrize(("status", "words"), [(401, "refused the token"), (404, "check the names")])
def test_a_wrong_token_or_name_is_a_usage_error(github: Github, status: int, words: str) -> None:
    github.api.faults[f"{ACTIONS}/runs"] = [Reply({"message": "no"}, status)]
    assert words in github.fetch(code=2).err


def test_buildkite_retries_and_merge_bases(evalbisect: Evalbisect, api: Service, repo: Repo) -> None:
    fork = repo.commit("fork")
    repo.git("checkout", "-qb", "topic")
    head = repo.commit("topic")
    repo.git("checkout", "-q", "main")
    later = repo.commit("later")
    repo.git("merge", "-q", "--no-ff", "topic", "-m", "Merge pull request #5 from a/topic")

    def job(build: int, name: str, state: str) -> dict[str, Any]:
        line = f"tests/test_gsm8k.py::test_accuracy \x1b[32m{state.upper()}\x1b[0m [100%]"
        api.routes[f"{BUILDS}/{build}/jobs/{name}/log.txt"] = Reply(f"\x1b_bk;t=1\x07{line}\r\n{name}")
        return {"type": "script", "id": name, "name": ":amd: evals", "state": state, "agent": {"name": name}}

    builds = [
        {"number": 3, "commit": "HEAD", "pull_request": None, "jobs": [job(3, "d", "running"), {"type": "waiter"}]},
        {"number": 2, "commit": later, "pull_request": {}, "jobs": [job(2, "c", "passed")]},
        {
            "number": 1,
            "commit": head,
            "pull_request": {"id": "5"},
            "jobs": [job(1, "a", "failed"), job(1, "b", "passed")],
        },
    ]
    api.routes[BUILDS] = lambda request: api.page(request, builds, 2)
    api.faults[f"{BUILDS}/2/jobs/c/log.txt"] = [Reply({"scope": "rest_user", "reset": 0}, 429)]
    command, env = ["import", "buildkite", "acme/ci", "--api-url", api.url], {"BUILDKITE_API_TOKEN": TOKEN}
    assert evalbisect.json(*command, env=env)["results"] == 3
    assert api.requests[0].query["include_retried_jobs"] == "true"
    assert api.requests[0].headers["authorization"] == f"Bearer {TOKEN}"
    assert counts(evalbisect, repo) == [(fork, 1, 1), (later, 1, 0)]
    api.requests.clear()
    assert evalbisect.json(*command, env=env)["known"] == 3
    assert {request.path for request in api.requests} == {BUILDS}
