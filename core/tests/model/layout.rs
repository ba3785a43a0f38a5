//! Where each element of a resource lies, worked out from the published tables and nothing else.

use std::array::from_fn;

use tilemem::{Format, ResourceDesc, TileCoordinate, TileRegion, TileRegionSize};

use super::masks::Masks;

pub const TILE: u64 = 65536;

/// The formats that the model knows: the side of a block, and its bytes.
pub const FORMATS: [(Format, u32, u32); 9] = [
    (Format::R32G32B32A32_UINT, 1, 16),
    (Format::BC7_UNORM, 4, 16),
    (Format::R32G32_UINT, 1, 8),
    (Format::BC1_UNORM, 4, 8),
    (Format::R8G8B8A8_UNORM, 1, 4),
    (Format::R8G8B8A8_UINT, 1, 4),
    (Format::R32_UINT, 1, 4),
    (Format::R16_UINT, 1, 2),
    (Format::R8_UINT, 1, 1),
];

/// The side of a format's block, and its bytes.
pub fn block_of(format: Format) -> (u32, u32) {
    FORMATS.iter().find(|row| row.0 == format).map_or((1, 1), |row| (row.1, row.2))
}

/// The first six formats are three pairs that copy to each other.
pub fn are_compatible(a: Format, b: Format) -> bool {
    a == b
        || FORMATS[..6].chunks(2).any(|pair| [a, b].iter().all(|f| pair.iter().any(|r| r.0 == *f)))
}

#[derive(Clone, Copy)]
pub struct Mip {
    pub elements: [u32; 3],
    /// `None` if it is packed.
    pub grid: Option<[u32; 3]>,
    /// From the start of its layer.
    offset: u64,
}

/// A buffer, or a texture with a 64 KB layout.
pub struct Layout {
    pub desc: ResourceDesc,
    pub block: u32,
    pub bytes: u32,
    pub tile: [u32; 3],
    pub mips: Vec<Mip>,
    pub standard_tiles: u32,
    pub layer_tiles: u32,
    masks: Masks,
}

impl Layout {
    pub fn new(desc: ResourceDesc) -> Self {
        let (block, bytes) = block_of(desc.format);
        let masks = Masks::new(bytes, desc.sample_count, desc.is_volume());
        let tile = if desc.is_buffer() { [TILE as u32, 1, 1] } else { masks.tile(bytes) };
        let (mut mips, mut offset, mut standard_tiles) = (Vec::new(), 0, 0);
        for mip in 0..desc.mip_levels {
            let size = [desc.width, desc.height.into(), desc.depth().into()];
            let texels = size.map(|side| (side >> mip).max(1));
            let unit = [block, block, 1].map(u64::from);
            let span: [u64; 3] = from_fn(|i| u64::from(tile[i]) * unit[i]);
            let elements = from_fn(|i| texels[i].div_ceil(unit[i]) as u32);
            let is_standard = desc.is_buffer() || (0..3).all(|i| texels[i] >= span[i]);
            let grid = is_standard.then(|| from_fn(|i| texels[i].div_ceil(span[i]) as u32));
            mips.push(Mip { elements, grid, offset });
            let tiles: u32 = grid.map_or(0, |grid: [u32; 3]| grid.iter().product());
            standard_tiles += tiles;
            offset += match grid {
                Some(_) => u64::from(tiles) * TILE,
                None => u64::from(elements.iter().product::<u32>() * bytes * desc.sample_count),
            };
        }
        let layer_tiles = offset.div_ceil(TILE) as u32;
        Self { desc, block, bytes, tile, mips, standard_tiles, layer_tiles, masks }
    }

    pub fn tiles(&self) -> u32 {
        self.layer_tiles * self.desc.array_size()
    }

    pub fn size(&self) -> u64 {
        if self.desc.is_buffer() { self.desc.width } else { u64::from(self.tiles()) * TILE }
    }

    /// The bytes that Map shows of a mip.
    pub fn stored_bytes(&self, mip: Mip) -> u64 {
        let count = |size: [u32; 3]| size.map(u64::from).iter().product::<u64>();
        match mip.grid {
            _ if self.desc.is_buffer() => self.desc.width,
            Some(grid) => count(grid) * TILE,
            None => count(mip.elements) * u64::from(self.bytes),
        }
    }

    pub fn subresources(&self) -> u32 {
        self.desc.mip_levels * self.desc.array_size()
    }

    /// The mip of a subresource, and its layer.
    pub fn subresource(&self, index: u32) -> Option<(Mip, u32)> {
        let mips = self.desc.mip_levels;
        (index < self.subresources()).then(|| (self.mips[(index % mips) as usize], index / mips))
    }

    /// The offset in the resource of one sample of an element.
    pub fn address(&self, (mip, layer): (Mip, u32), [x, y, z]: [u32; 3], sample: u32) -> u64 {
        let start = u64::from(layer * self.layer_tiles) * TILE + mip.offset;
        let Some([across, down, _]) = mip.grid else {
            let element = (z * mip.elements[1] + y) * mip.elements[0] + x;
            return start + u64::from((element * self.desc.sample_count + sample) * self.bytes);
        };
        let tile = (z / self.tile[2] * down + y / self.tile[1]) * across + x / self.tile[0];
        start
            + u64::from(tile) * TILE
            + u64::from(self.masks.offset([x * self.bytes, y, z, sample]))
    }

    /// The subresource of a tile and its position there, unless it is in a tail.
    pub fn locate(&self, tile: u32) -> Option<((Mip, u32), [u32; 3])> {
        let (layer, in_layer) = (tile / self.layer_tiles, tile % self.layer_tiles);
        let mip = *self.mips.iter().rfind(|mip| mip.offset <= u64::from(in_layer) * TILE)?;
        let ([across, down, _], at) = (mip.grid?, in_layer - (mip.offset / TILE) as u32);
        Some(((mip, layer), [at % across, at / across % down, at / across / down]))
    }

    /// The tile numbers of a region, or `None` if it is not valid.
    pub fn region(&self, region: &TileRegion) -> Option<Vec<u32>> {
        let TileCoordinate { x, y, z, subresource } = region.start;
        let first = self.tile_number(subresource, [x, y, z])?;
        let [width, height, depth] = match region.size {
            TileRegionSize::Run(count) => {
                return (count <= self.tiles() - first).then(|| (first..first + count).collect());
            }
            TileRegionSize::Box(size) => size,
        };
        self.subresource(subresource)?.0.grid?;
        let mut tiles = Vec::new();
        for step in 0..depth {
            let (z, layers) = if self.desc.is_volume() { (z + step, 0) } else { (z, step) };
            let subresource = subresource + layers * self.desc.mip_levels;
            for y in y..y.checked_add(height)? {
                for x in x..x.checked_add(width)? {
                    tiles.push(self.tile_number(subresource, [x, y, z])?);
                }
            }
        }
        Some(tiles)
    }

    /// The tiles that a coordinate can name in a subresource.
    pub fn grid(&self, mip: Mip) -> [u32; 3] {
        mip.grid.unwrap_or([self.layer_tiles - self.standard_tiles, 1, 1])
    }

    fn tile_number(&self, subresource: u32, [x, y, z]: [u32; 3]) -> Option<u32> {
        let (mip, layer) = self.subresource(subresource)?;
        let [across, down, deep] = self.grid(mip);
        let start = mip.grid.map_or(self.standard_tiles, |_| (mip.offset / TILE) as u32);
        (x < across && y < down && z < deep)
            .then(|| layer * self.layer_tiles + start + (z * down + y) * across + x)
    }
}
