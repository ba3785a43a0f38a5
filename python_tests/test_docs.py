"""Every Python example in the manual and in examples/ runs."""

import functools
import re
import runpy

import pytest
from conftest import ROOT

import tilemem as tm

BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))],
    ids=lambda it: it.name,
)
def test_a_page_runs_from_top_to_bottom(page):
    text, namespace = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        # Blank lines in front make tracebacks point into the page.
        source = "\n" * text.count("\n", 0, block.start(1)) + block[1]
        exec(compile(source, page, "exec"), namespace)


@pytest.mark.parametrize("debug", [False, True], ids=["plain", "debug"])
@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda it: it.name)
def test_a_script_runs_and_gives_the_debug_layer_nothing(script, debug, monkeypatch):
    devices, create = [], functools.partial(tm.Device, debug=debug)

    def device(**options):
        devices.append(create(**options))
        return devices[-1]

    monkeypatch.setattr(tm, "Device", device)
    monkeypatch.setattr("sys.argv", [str(script)])
    runpy.run_path(str(script), run_name="__main__")
    assert [finding for it in devices for finding in it.findings] == []
