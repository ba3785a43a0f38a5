"""The keywords of `Device` that turn Direct3D's options off, or frame buffers on."""

import pytest

import tilemem as tm
from tilemem import Format as F
from tilemem import ResourceDesc as D
from tilemem import ResourceFlags as RF
from tilemem.replay import replay_file


def large_msaa_at_64_kb(device):
    desc = D.texture_2d(F.R8G8B8A8_UNORM, 1024, 1024, sample_count=4, alignment=65536)
    device.create_committed_resource(desc)


def writable_msaa(device):
    flags = RF.ALLOW_RENDER_TARGET | RF.ALLOW_UNORDERED_ACCESS
    device.create_committed_resource(D.texture_2d(F.R8_UNORM, 8, 8, sample_count=4, flags=flags))


def partial_copy(device):
    desc = D.texture_2d(F.D32_FLOAT, 8, 8, flags=RF.ALLOW_DEPTH_STENCIL)
    dst, src = (device.create_committed_resource(desc) for _ in range(2))
    box = tm.Box(left=0, right=4, top=0, bottom=4, front=0, back=1)
    device.create_command_list().copy_texture_region(dst, src, src_box=box)


def frame_buffer(device):
    desc = D.texture_2d(F.B5G6R5_UNORM, 320, 240, layout=tm.TextureLayout.ROW_MAJOR)
    with device.create_committed_resource(desc, heap_type=tm.HeapType.GPU_UPLOAD).map() as mapping:
        assert len(mapping) == 153_600


@pytest.mark.parametrize(
    ("keyword", "use"),
    [
        ("msaa_64kb_alignment", large_msaa_at_64_kb),
        ("writable_msaa", writable_msaa),
        ("partial_copies", partial_copy),
        ("frame_buffers", frame_buffer),
    ],
)
def test_a_capability_decides_and_is_recorded(keyword, use, tmp_path):
    on, off = tmp_path / "on.json", tmp_path / "off.json"
    use(tm.Device(record=on, **{keyword: True}))
    with pytest.raises(tm.InvalidArgumentError):
        use(tm.Device(record=off, **{keyword: False}))
    assert replay_file(on) > 0
    assert replay_file(off) > 0


def test_every_flag_of_direct3d_reaches_the_core():
    device = tm.Device()
    flags = RF.VIDEO_DECODE_REFERENCE_ONLY | RF.VIDEO_ENCODE_REFERENCE_ONLY
    texture = device.create_committed_resource(D.texture_2d(F.NV12, 8, 8, flags=flags))
    buffer = device.create_committed_resource(D.buffer(8, flags=0x100))
    assert (texture.desc.flags, buffer.desc.flags) == (0xC0, RF.RAYTRACING_ACCELERATION_STRUCTURE)
    for flag in 0x100, 0x200, 0x400, 0x2000:
        assert device.create_heap(1, tm.HeapType.UPLOAD, flags=flag).flags.name is not None
