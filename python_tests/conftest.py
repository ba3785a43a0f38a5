import ctypes
import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

import tilemem as tm

NO_SUCH_FILE = ctypes.FormatError(2) if os.name == "nt" else "No such file or directory"
ROOT = Path(__file__).parent.parent
TILE = tm.TILE_SIZE


@pytest.fixture
def device():
    return tm.Device()


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def buffer(device, size, heap_type="DEFAULT"):
    return device.create_committed_resource(tm.ResourceDesc.buffer(size), tm.HeapType[heap_type])


def run_python(script, check=True):
    """Runs a script in an interpreter of its own, with `os`, `sys` and `tm` imported."""
    source = "import os, sys, tilemem as tm\n" + textwrap.dedent(script)
    done = subprocess.run(
        [sys.executable, "-c", source], capture_output=True, text=True, timeout=120, check=False
    )
    assert done.returncode == 0 or not check, done.stderr
    return done


def vectors(name):
    return json.loads((ROOT / f"testdata/vectors/{name}.json").read_text())["cases"]


def desc_of(case):
    """The description in a case of the vectors."""
    desc = case["desc"]
    dimension = 1 + ["buffer", "1d", "2d", "3d"].index(desc["dimension"])
    sizes = map(desc.get, ("width", "height", "depth_or_array", "mips"))
    return tm.ResourceDesc(dimension, desc["format"], *sizes)
