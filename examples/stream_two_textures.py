"""Two textures share a pool of 2 MiB: one from a baked file, and one that is made up on demand."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import tilemem as tm

ENDLESS = tm.ResourceDesc.texture_2d(tm.Format.R8G8B8A8_UNORM, 16384, 16384, mip_levels=0)


def grey_by_mip(subresource: int, tile: tuple[int, int, int] | None) -> bytes:
    """A source: one tile, or for `None` a whole packed mip."""
    size = tm.TILE_SIZE if tile else ENDLESS.subresource_info(subresource).packed_bytes
    return bytes([16 * subresource]) * size


def pan_over(baked: tm.Texture) -> None:
    """Moves a view across both textures, and prints what each frame costs."""
    device = tm.Device()
    streamer = tm.Streamer(device, pool=2 << 20, loads_per_frame=16)
    photo, endless = (device.create_reserved_resource(desc) for desc in (baked.desc, ENDLESS))
    streamer.add(photo, baked)
    streamer.add(endless, grey_by_mip)

    for x in range(7):
        for texture in (photo, endless):
            streamer.request(texture, tm.TileRegion.box(x=x, y=2, width=2, height=2))
        print(streamer.update())

    print(streamer.counts)
    print("The finest resident mip over each tile of the photo:")
    print(streamer.residency_map(photo))


with TemporaryDirectory() as folder:
    path = Path(folder, "noise.tiles")
    texels = np.random.default_rng(0).integers(0, 256, (1024, 1024, 4), np.uint8)
    tm.texture_from_array(texels, mips=True).bake(path)
    pan_over(tm.load_texture(path))
