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


def test_bench_times_a_case_of_the_users_own(capsys):
    for case in ["--layout", "switch", "--mips", "0"], ["--pattern", "X0 y0 X1 y1"]:
        assert main(["bench", "--json", "--format", "BC1", "--size", "99x70", *case]) == 0
        assert min(json.loads(capsys.readouterr().out)["gb_per_s"]["your case"].values()) > 0
    assert main(["bench", "--layout", "switch"]) == 2
    assert min(tm.benchmark(tm.Pattern.standard_msaa(4, 2), size=(9, 9))) > 0
    assert min(tm.benchmark(0x0100000000000001, tm.Block(4), (9, 9))) > 0
