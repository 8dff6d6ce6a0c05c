"""Which prices rank, and what a result records of the machine for that."""

import pytest

from dawnbench.config import entries, groups
from dawnbench.config.composition import harness_settings
from dawnbench.config.overrides import route
from dawnbench.machine import description, instances
from dawnbench.results.schema import GpuRecord, Price, System
from dawnbench.system import UserError


def c7i(**changes):
    facts = {
        "cpu": "Intel(R) Xeon(R) Platinum 8488C",
        "cores": 16,
        "vcpus": 16,
        "memory_bytes": 31 * 2**30,
        "instance": "c7i.4xlarge",
        "price": instances.find("c7i.4xlarge").price,
    }
    return System(**facts | changes)


def test_the_tables_price_ranks_on_the_machine_that_it_is_for():
    assert instances.why_own_price(c7i()) is None


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"cpu": "AMD EPYC 9R14"}, "the machine has 16 of AMD"),
        ({"vcpus": 192}, "the machine has 192"),
        ({"cores": 2, "vcpus": 2}, "the machine has 2"),
        ({"memory_bytes": 62 * 2**30}, "and 62 GiB"),
        ({"memory_bytes": 16 * 2**30}, "and 16 GiB"),
        ({"gpus": [GpuRecord(name="Tesla T4")]}, "1 x Tesla T4"),
        ({"price": Price(usd_per_hour=0.1, source="x", as_of="2026-01-01")}, "has another"),
        ({"instance": None}, "names no instance"),
        ({"instance": "mine"}, "has no mine"),
    ],
)
def test_any_other_price_is_the_submitters_own(changes, cause):
    assert cause in instances.why_own_price(c7i(**changes))


@pytest.mark.parametrize("name", groups.names("instance"))
def test_each_instance_says_what_machine_it_is(name):
    instance = instances.find(name)
    assert instance.vcpus and instance.memory_gib and instance.cpu_maker in ("Intel", "AMD")


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("price_per_hour=0", "price_per_hour.*greater than 0"),
        ("price_per_hour=-1", "price_per_hour.*greater than 0"),
        ("price_date=2999-01-01", "price_date.*in the future"),
    ],
)
def test_an_impossible_price_is_refused(override, cause):
    with pytest.raises(UserError, match=cause):
        harness_settings(route([override], entries.find("digits-mlp")))


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "150000 100000"}, 1.5),
        ("0::/", {"cpu.max": "max 100000"}, None),
        ("2:cpu,cpuacct:/a", {"cpu,cpuacct/a/cpu.cfs_quota_us": "50000"}, 0.5),
        ("2:cpu,cpuacct:/a", {"cpu,cpuacct/a/cpu.cfs_quota_us": "-1"}, None),
    ],
)
def test_a_cpu_quota_is_read_from_either_version_of_cgroups(tmp_path, groups, files, cores):
    files = files | {"cpu,cpuacct/a/cpu.cfs_period_us": "100000"}
    tree = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    tree["proc/self/cgroup"] = groups
    entries.write_tree({name: f"{text}\n".encode() for name, text in tree.items()}, tmp_path)
    assert description.cpu_quota(tmp_path) == cores
