from cloudmanager_avail.model.hosts import HostGroups, HostSet


def test_unmatched_patterns_come_back_once_and_as_written():
    hosts = HostSet(["C1", "Typo", "c[23]", "gpu-*", "c?.org", "Typo"])
    found = hosts.unmatched(iter(["c1", "C2", "c4.org"]))
    assert found == ["Typo", "gpu-*"]


def test_unmatched_looks_at_every_group():
    groups = HostGroups((HostSet(["a*", "x"]), HostSet(["b1", "y*"])))
    assert groups.unmatched(iter(["a1", "b1"])) == ["x", "y*"]
