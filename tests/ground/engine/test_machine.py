import pytest

from flightsw_ground.engine.machine import room_in_cgroups

SECOND_VERSION = {
    "proc/self/cgroup": "0::/job/step\n",
    "sys/fs/cgroup/job/memory.max": "1000\n",
    "sys/fs/cgroup/job/memory.stat": "anon 300\nfile 650\nshmem 50\n",
    "sys/fs/cgroup/job/step/memory.max": "max\n",
    "sys/fs/cgroup/job/step/memory.stat": "anon 100\n",
}
FIRST_VERSION_IN_A_CONTAINER = {
    "proc/self/cgroup": "5:cpu,cpuacct:/docker/a\n4:memory:/docker/a\n0::/\n",
    "sys/fs/cgroup/memory/memory.limit_in_bytes": "1000\n",
    "sys/fs/cgroup/memory/memory.stat": "total_cache 650\ntotal_rss 300\ntotal_shmem 50\n",
}


@pytest.mark.parametrize(
    ("files", "room"), [(SECOND_VERSION, [650]), (FIRST_VERSION_IN_A_CONTAINER, [650]), ({}, [])]
)
def test_the_room_under_a_limit_counts_the_page_cache_as_free(tmp_path, files, room):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(room_in_cgroups(tmp_path)) == room
