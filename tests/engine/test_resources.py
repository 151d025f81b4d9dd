import os

import joblib
import psutil
import pytest

from fastbow._support import resources


@pytest.mark.parametrize(
    ("line", "limiting", "unlimited"),
    [
        ("0::/", "memory.max", "other"),
        ("0::/jobs/one/step", "jobs/one/memory.max", "jobs/one/step/memory.max"),
        ("4:memory:/jobs/one", "memory/jobs/one/memory.limit_in_bytes", "memory.max"),
    ],
)
def test_default_limit_follows_any_cgroup_around(line, limiting, unlimited, tmp_path, monkeypatch):
    limit = psutil.Process().memory_info().rss + 10**8
    for name, content in {"own": f"7:cpu:/\n{line}", limiting: limit, unlimited: "max"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(resources, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(resources, "_CGROUPS", tmp_path)
    assert resources._limit_at.__wrapped__(0) == pytest.approx(5e7, rel=0.2)


def test_default_threads_follow_a_cpu_quota(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr("joblib.externals.loky.backend.context._cpu_count_cgroup", lambda _: 3)
    assert resources._cores_at.__wrapped__(0) == 3


def test_default_threads_follow_joblib_in_its_workers():
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        assert joblib.Parallel(2)([joblib.delayed(resources.default_threads)()] * 2) == [1, 1]


@pytest.mark.parametrize(
    ("size", "expected"),
    [("500MB", 5e8), ("1.5 GiB", 1.5 * 2**30), ("20m", 2e7), ("20000000", 2e7)],
)
def test_sizes(size, expected):
    assert resources.parse_size(size) == expected
