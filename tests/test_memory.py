import subprocess
import sys
from pathlib import Path

import pytest

import advord
from advord._utils import memory as _memory
from advord.exceptions import ProblemTooLargeError
from tests.data import ratings

MB = 10**6
V2 = ("memory.max", "memory.current", "")
V1 = ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_")


@pytest.fixture
def cgroup(tmp_path, monkeypatch):
    """Writes a control group's files, with sizes in MB, into a tree of the test's own."""
    monkeypatch.setattr(_memory, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(_memory, "_OWN_CGROUPS", tmp_path / "own")
    (tmp_path / "own").write_text("4:memory:/jobs/one\n3:cpu,cpuacct:/other\n0::/jobs/one\n")

    def write(files, name, limit, used, cached=0):
        (folder := tmp_path / ("memory" if files is V1 else "") / name).mkdir(
            parents=True, exist_ok=True
        )
        (folder / files[0]).write_text(f"{limit * MB if limit else 'max'}\n")
        (folder / files[1]).write_text(f"{used * MB}\n")
        halves = [f"{files[2]}{age}_file {cached * MB // 2}\n" for age in ("active", "inactive")]
        (folder / "memory.stat").write_text("".join(["anon 1\n", *halves]))

    return write


@pytest.mark.parametrize("files", [V1, V2])
def test_the_tightest_of_the_nested_groups_decides(cgroup, files):
    cgroup(files, "jobs/one", None, 20)
    cgroup(files, "jobs", 150, 70)
    cgroup(files, "other", 1, 0)
    assert _memory.available_bytes() == 80 * MB
    with pytest.raises(ProblemTooLargeError, match=r"144 MB.*80 MB.*n_landmarks"):
        advord.AdversarialOrdinalClassifier(kernel="rbf", temperature=0).fit(*ratings(n=3000))
    cgroup(files, "jobs/one", 50, 20)
    assert _memory.available_bytes() == 30 * MB


@pytest.mark.parametrize("files", [V1, V2])
def test_a_memory_map_that_was_read_leaves_its_room(cgroup, files):
    cgroup(files, "", 200, 198, cached=180)  # a container sees its own group at the root
    assert _memory.available_bytes() == 182 * MB


def test_an_allocation_that_no_estimate_foresaw_fails_in_the_same_way(monkeypatch):
    def refuse(*_):
        raise MemoryError("Unable to allocate 3 GiB")

    model = advord.AdversarialOrdinalClassifier()
    monkeypatch.setattr("advord._training.path.solve", refuse)
    with pytest.raises(ProblemTooLargeError, match=r"3 GiB.*fewer rows"):
        model.fit(*ratings())
    assert not hasattr(model, "n_features_in_")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces these limits")
@pytest.mark.parametrize(("limit", "used"), [("RLIMIT_AS", "vms"), ("RLIMIT_DATA", "data")])
def test_under_a_ulimit_work_is_refused_just_when_it_cannot_be_allocated(limit, used):
    code = f"""
import resource, numpy, psutil
from advord._utils.memory import require_memory
limit = psutil.Process().memory_info().{used} + 200_000_000
resource.setrlimit(resource.{limit}, (limit, limit))
for size in 170_000_000, 230_000_000:
    for attempt in lambda: require_memory(size, "", ""), lambda: numpy.empty(size, "u1"):
        try: attempt()
        except MemoryError: print("no")
        else: print("yes")
"""
    root = Path(advord.__file__).parents[1]
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=root)
    assert done.stdout.split() == ["yes", "yes", "no", "no"], done.stderr


def test_the_automatic_model_gives_advice_that_it_can_follow(monkeypatch):
    monkeypatch.setattr(_memory, "_ALWAYS_FITS", 2**20)
    monkeypatch.setattr(_memory, "available_bytes", lambda: 0)
    with pytest.raises(ProblemTooLargeError, match=r"(fewer|a sample of the) rows"):
        advord.AutoOrdinalClassifier().fit(*ratings(n=6000))
