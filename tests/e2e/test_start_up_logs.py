"""Which line of a log explains a failed start, and whose fault it is."""

import pytest
from harness import Evalbisect

ABI = "libibverbs: Warning: Driver ionic does not support the kernel ABI of 4 (supports 1 to 1) for device ionic_0"
RETRY = "WARNING 01-02 03:04:05 [network_utils.py:9] Address already in use. Retrying with a new port."
LOCK = "[aiter] waiting for baton release at aiter/jit/build/lock_module_norm"
TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 1\n'
LOADING = "".join(f"(EngineCore pid=7) INFO 01-02 03:04:05 [loader.py:1] Loading shard {n}\n" for n in range(3))


@pytest.mark.parametrize(
    ("log", "code", "quote"),
    [
        (f"{ABI}\n{TRACEBACK}KeyError: 'q_proj'", 1, "KeyError: 'q_proj'"),
        (f"{RETRY}\nValueError: no such head size", 1, "no such head size"),
        (f"{LOCK}\n{ABI}\nloaded the weights", 1, "its last line: loaded the weights"),
        (f"(EngineCore pid=7) bind: Address already in use\n{LOADING}Segmentation fault", 1, "Segmentation fault"),
        (f"(Worker_TP1 pid=8) bind: Address already in use\n{LOADING}Segmentation fault", 125, "already in use"),
        (f"{RETRY}\n{TRACEBACK}OSError: [Errno 98] Address already in use", 125, "Errno 98"),
        (f"{ABI}\nAssertion `availDevices.size() > 0' failed.", 125, "availDevices"),
        (f"starting\n{ABI}", 125, "kernel ABI"),
        (f"{LOCK}\n{TRACEBACK}TimeoutError: Timed out waiting for engine core processes", 125, "lock_module_norm"),
    ],
)
def test_a_signature_explains_a_failure_only_if_the_server_did_not_get_past_it(
    evalbisect: Evalbisect, log: str, code: int, quote: str
) -> None:
    assert quote in evalbisect.json("run", evalbisect.recipe({"start_log": log, "start_exit": 1}), code=code)["reason"]


def test_a_left_over_build_lock_is_the_machines_fault_but_ends_no_start_early(evalbisect: Evalbisect) -> None:
    stuck = evalbisect.recipe({"start_log": f"{LOCK}\n{LOCK}", "start_delay": 60}, timeouts={"startup": 2})
    run = evalbisect.json("run", stuck, code=125)
    assert "lock_module_norm" in run["reason"]
    evalbisect("run", evalbisect.recipe({"start_log": LOCK, "start_delay": 1.5}, eval={"limit": 1}), code=0)


def test_a_silent_compile_is_no_hang_until_it_ends_or_outlasts_a_start_up(evalbisect: Evalbisect) -> None:
    def outcome(log: str, delay: float, startup: float) -> str:
        behaviour = {"start_log": log, "delay": delay}
        recipe = evalbisect.recipe(behaviour, eval={"limit": 1}, timeouts={"stall": 0.5, "startup": startup})
        return str(evalbisect("run", recipe, "--json").json["outcome"])

    started = "[aiter] start build [module_moe] under aiter/jit/build/module_moe\n[aiter] start build [module_norm]"
    finished = "\n[aiter] \033[32mfinish build [module_{}], cost 363.2s\033[0m".format
    assert outcome(started + finished("norm"), 1.5, 60) == "pass"
    assert outcome(started + finished("norm") + finished("moe"), 30, 60) == "hung"
    assert outcome(started, 30, 3) == "hung"
