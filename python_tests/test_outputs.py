"""What saving does to the files around it."""

import os
import struct
import subprocess
import sys
import zlib

import pytest
from conftest import noise, run_python

import tilemem as tm
from tilemem.cli import main

TEXTURE = tm.texture_from_array(noise(8, 8))
on_posix = pytest.mark.skipif(os.name != "posix", reason="needs links, signals or TMPDIR")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TEXTURE.save("in.dds")
    return tmp_path


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("command", ["bake", "unbake"])
def test_the_extension_chooses_the_container(folder, capsys, command):
    for name, start in {
        "a.PNG": b"\x89PNG",
        "a.ktx2": b"\xabKTX",
        "a.dds": b"DDS ",
        "a.tiles": b"TILE",
    }.items():
        assert main([command, "in.dds", "-o", name]) == 0
        assert (folder / name).read_bytes().startswith(start)
    assert main([command, "in.dds", "-o", "a.jpg"]) == 2
    assert "cannot write .jpg" in capsys.readouterr().err
    assert "a.jpg" not in names(folder)


def test_a_method_refuses_another_containers_name(folder, device):
    with pytest.raises(tm.InvalidArgumentError, match=r"use \.dds"):
        TEXTURE.save_dds("a.png")
    with pytest.raises(tm.InvalidArgumentError, match=r"use \.dds"):
        tm.save_dds(TEXTURE.upload(device), "a.png")
    with pytest.raises(tm.InvalidArgumentError, match="no extension"):
        TEXTURE.save("a")
    assert names(folder) == ["in.dds"]


@on_posix
def test_links_are_followed_and_permissions_kept(folder):
    (folder / "deep").mkdir()
    (folder / "link").symlink_to("deep/link")
    (folder / "deep/link").symlink_to("../target")
    TEXTURE.bake("link")
    (folder / "target").chmod(0o640)
    TEXTURE.save_dds("link")
    assert (folder / "link").is_symlink()
    assert (folder / "target").read_bytes().startswith(b"DDS ")
    assert (folder / "target").stat().st_mode & 0o777 == 0o640


def test_a_protected_file_and_a_folders_name_are_refused(folder):
    (folder / "in.dds").chmod(0o444)
    with pytest.raises(PermissionError, match="write-protected"):
        TEXTURE.save("in.dds")
    for name in ("new/", "new/."):
        with pytest.raises(IsADirectoryError):
            TEXTURE.bake(name)
    assert names(folder) == ["in.dds"]


def test_an_open_file_can_be_replaced_but_not_by_its_own_texture():
    TEXTURE.save("in.png")
    for name in ("in.dds", "in.png"):
        opened = tm.load_texture(name)
        with pytest.raises(tm.TextureFileError, match="its own input"):
            opened.with_mips().save(name)
        tm.texture_from_array(noise(3, 3)).save(name)
        assert opened.to_linear() == TEXTURE.to_linear()


@on_posix
def test_an_exit_while_a_thread_writes_leaves_nothing(folder):
    run_python("""
        import threading
        writing = threading.Event()
        def stall(done, total):
            writing.set()
            threading.Event().wait()
        bake = lambda: tm.load_texture("in.dds").bake("out", progress=stall)
        threading.Thread(target=bake, daemon=True).start()
        writing.wait()
    """)
    assert names(folder) == ["in.dds"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has files with no name")
def test_a_hang_up_leaves_nothing(folder):
    script = "tm.load_texture('in.dds').bake('out', progress=lambda *_: os.kill(os.getpid(), 1))"
    assert run_python(script, check=False).returncode == -1
    assert names(folder) == ["in.dds"]


def command(*words, **environment):
    words = [sys.executable, "-m", "tilemem", *words]
    return subprocess.run(words, capture_output=True, env=os.environ | environment, check=False)


def test_a_name_that_the_terminal_cannot_encode_is_escaped():
    done = command("bake", "in.dds", "-o", "\u65e5.tiles", PYTHONIOENCODING="cp1252")
    assert (done.returncode, done.stdout[:20]) == (0, rb"wrote '\u65e5.tiles'")


@on_posix
def test_a_missing_temporary_folder_is_named(folder):
    data = zlib.compress(bytes(1 << 25), 1)
    fields = (9, 1, 8192, 4096, 0, 0, 1, 1, 3, 0, 0, 0, 0, 0, 0, 104, len(data), 1 << 25)
    (folder / "a").write_bytes(b"\xabKTX 20\xbb\r\n\x1a\n" + struct.pack("<13I5Q", *fields) + data)
    done = command("bake", "a", "-o", "out", TMPDIR="gone")
    assert done.stderr.startswith(b"tilemem: the temporary folder 'gone'")
