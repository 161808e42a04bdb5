"""A pytest plugin that leaves out the tests that passed in an earlier run.

They are listed in the file that PASSED_TESTS names. `--deselect` would match by prefix.
"""

import os
from pathlib import Path

PASSED = Path(os.environ["PASSED_TESTS"])


def pytest_collection_modifyitems(items):
    passed = set(PASSED.read_text("utf-8").splitlines()) if PASSED.exists() else set()
    items[:] = [item for item in items if item.nodeid not in passed]


def pytest_runtest_logreport(report):
    if report.when == "call" and report.passed:
        with PASSED.open("a", encoding="utf-8") as file:
            print(report.nodeid, file=file)
