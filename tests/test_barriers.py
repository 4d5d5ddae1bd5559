"""The list of barriers stays true between the slow runs that try them."""

import re

from barriers.run import ROOT, THREAT_MODEL, areas, load, table

BARRIERS = [barrier for area in areas() for barrier in load(area)]


def test_each_barrier_is_where_the_list_says():
    assert [each for each in BARRIERS if (ROOT / each.file).read_text().count(each.old) != 1] == []


def test_each_barriers_test_exists():
    for barrier in BARRIERS:
        file, _, name = barrier.test.partition("::")
        if name:
            assert f"def {re.match(r'[a-z0-9_]+', name)[0]}(" in (ROOT / file).read_text(), barrier
        else:
            assert (ROOT / f"tests/unit/{file}.c").exists(), barrier


def test_the_threat_model_lists_every_promise():
    assert THREAT_MODEL.read_text().endswith(table()), "run tests/barriers/run.py --write"
