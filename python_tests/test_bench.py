import json

import tilemem as tm
from tilemem.cli import bench, main


def test_bench_reports_every_size_on_the_chosen_kernel(monkeypatch, capsys):
    monkeypatch.setattr(bench, "SIZES", {"small": 1, "larger": 3})
    assert main(["bench", "--json", "--kernel", "portable"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["kernel"] == "portable"
    assert list(report["gb_per_s"]) == ["small", "larger"]
    assert list(report["gb_per_s"]["small"]) == ["memcpy", "to_tiles", "from_tiles"]
    assert main(["bench"]) == 0
    assert capsys.readouterr().out.startswith(f"kernel {tm.kernels()[-1]}")
