"""A 1 GiB texture in 256 KiB of memory: map the tiles that matter, and the rest reads as zero."""

import numpy as np

import tilemem as tm

device = tm.Device()
desc = tm.ResourceDesc.texture_2d(tm.Format.R8G8B8A8_UNORM, 16384, 16384)
texture = device.create_reserved_resource(desc, label="world")
heap = device.create_heap(4 * tm.TILE_SIZE)

# A tile of this format is 128x128 texels.
tiles = [(10, 20), (11, 20), (100, 3), (127, 127)]
device.queue.map_tiles(texture, tiles, heap, range(len(tiles)))
for shade, (x, y) in enumerate(tiles, start=1):
    texture.write_tiles(tm.TileRegion.box(x=x, y=y), np.full((128, 128, 4), shade, np.uint8))

# One texel from each of four tiles in a row, of which the middle two are mapped.
row = texture.read_array(box=tm.Box(x=9 * 128, y=20 * 128, width=4 * 128))
assert row[0, ::128, 0].tolist() == [0, 1, 2, 0]
print(texture, "uses", device.statistics().used_bytes, "bytes")
