import json

import pytest
from conftest import NO_SUCH_FILE, ROOT

import tilemem as tm
from tilemem.cli import main
from tilemem.replay import replay_file

RECORDINGS = ROOT / "testdata/recordings"
FILES = sorted(RECORDINGS.glob("*.json"))


def test_all_recordings_are_there():
    assert len(FILES) == 83


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_results_match_the_gpu(path):
    for kernel in tm.kernels():
        assert replay_file(path, kernel=kernel) > 0


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_results_match_the_gpu_under_a_cache_that_is_not_coherent(path):
    ops = json.loads(path.read_text()).get("ops", [])
    size = sum(op.get("SizeInBytes", 0) + op.get("Width", 0) + 64 for op in ops) // 64 * 64 + 64
    assert replay_file(path, cache=tm.SimulatedCache(size, 1 << 20, seed=len(ops))) > 0


def run_changed(tmp_path, capsys, change, name="map_persistent.json"):
    document = json.loads((RECORDINGS / name).read_text())
    change(document)
    path = tmp_path / name
    path.write_text(json.dumps(document))
    status = main(["replay", str(path), str(RECORDINGS / "remap_2d.json")])
    output = "".join(capsys.readouterr())
    assert "1 passed, 1 failed" in output
    return status, output


@pytest.mark.parametrize(
    ("op", "changes", "message"),
    [
        (9, {"seed": 101}, "op 13 (check): the hash of span 0 (offset 0) is"),
        (15, {"offset": 65536}, "op 19 (check): the hash of span 0"),
        (5, {"result": "E_INVALIDARG"}, "op 5 (map): the result is S_OK"),
        (10, {"BufferStartOffsetInBytes": 1}, "op 10 (copy_tiles): the result is 'buffer offset"),
    ],
)
def test_a_difference_is_named(tmp_path, capsys, op, changes, message):
    status, output = run_changed(tmp_path, capsys, lambda file: file["ops"][op].update(changes))
    assert status == 1
    assert message in output


@pytest.mark.parametrize(
    ("op", "changes", "message"),
    [
        (0, {"op": "draw"}, "op 0 (draw): key 'op' names no known op"),
        (0, {"pDesc": {}}, "key 'pDesc.Width' is missing"),
        (0, {"pDesc": 3}, "key 'pDesc' must be an object"),
        (1, {"SizeInBytes": "big"}, "op 1 (create_heap): key 'SizeInBytes' has 'big'"),
        (1, {"SizeInBytes": -1}, "key 'SizeInBytes' has -1"),
        (2, {"pHeap": "a"}, "key 'pHeap' has 'a', which is no known heap"),
        (2, {"NumRanges": 2}, "key 'pHeapRangeStartOffsets' has 1 items"),
        (2, {"NumResourceRegions": 2**40}, "key 'NumResourceRegions' must be 1"),
        (9, {"size": 2**50}, "key 'size' reaches past"),
        (10, {"Flags": ["UP"]}, "key 'Flags' has 'UP'"),
        (13, {"spans": [{"offset": 0, "size": 0, "rows": 2**60, "row_pitch": 0}]}, "spans[0].size"),
    ],
)
def test_a_malformed_op_is_named_with_its_key(tmp_path, capsys, op, changes, message):
    status, output = run_changed(tmp_path, capsys, lambda file: file["ops"][op].update(changes))
    assert status == 2
    assert message in output


def test_a_tiling_that_direct3d_fixes_is_checked(tmp_path, capsys):
    def change(file):
        file["cases"][1]["pNumTilesForEntireResource"] += 1

    status, output = run_changed(tmp_path, capsys, change, "tiling.json")
    assert status == 1
    assert "case 1 (buffer_65536x1x1_m1): the number of tiles is 1" in output


def test_a_vendors_packing_is_not_checked(tmp_path):
    document = json.loads((RECORDINGS / "tiling.json").read_text())
    for case in document["cases"]:
        case["pNumTilesForEntireResource"] += case["vendor_choice"]
    (path := tmp_path / "tiling.json").write_text(json.dumps(document))
    assert replay_file(path) == len(document["cases"])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_gives_the_same_result(tmp_path, encoding):
    original = RECORDINGS / "remap_2d.json"
    (path := tmp_path / "saved.json").write_text(original.read_text(), encoding, newline="\r\n")
    assert replay_file(path) == replay_file(original)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, NO_SUCH_FILE),
        (b"", "not a JSON object"),
        (b'{"ops": [', "not a JSON object"),
        (b"[]", "must be an object"),
        (b"{}", "key 'ops' is missing"),
        (b'{"version": 3, "ops": []}', "needs a newer tilemem"),
    ],
)
def test_a_file_that_is_no_recording_gets_one_line(tmp_path, capsys, content, message):
    path = tmp_path / "file.json"
    if content is not None:
        path.write_bytes(content)
    assert main(["replay", str(path)]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
