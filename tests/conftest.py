"""Loading this file moves pytest into the closed test world. docs/testing.md describes the fixtures."""

import os
import resource

import pytest
from world.box import Box
from world.dns import Resolver
from world.enter import AS_ROOT, BUILD, REAL_ROOT, USER, enter
from world.net import Net

AUTHORITY = enter()
RESOLVER = Resolver()
resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)


@pytest.fixture
def net():
    with Net(AUTHORITY, RESOLVER) as made:
        yield made


@pytest.fixture
def box(net):
    with Box() as made:
        yield made


@pytest.fixture
def root_box(net):
    """A box whose commands run as the real root, whichever user the other tests have."""
    if not REAL_ROOT:
        pytest.skip("needs the tests to be started by root")
    with Box(as_root=not AS_ROOT) as made:
        yield made


@pytest.fixture
def traceable(box):
    """Makes the CA beforehand: its helper gets no variables, and LeakSanitizer fails under strace."""
    box.run("true").ok()


def pytest_report_header():
    return f"closed world: {BUILD} as {USER}"


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter):
    for report in terminalreporter.stats.get("skipped", []):
        verdict = "FAILED, since CI is set" if os.environ.get("CI") else "NOT TESTED"
        terminalreporter.write_line(f"{verdict}: {report.nodeid}: {report.longrepr[2]}", red=True, bold=True)
