//! The tiles of a texture as a tree, in which a tile's parent covers it in the next coarser mip.

use core::ops::{Bound, Range, RangeBounds};

use crate::error::{Quantity, Result, Rule};
use crate::layout::Grid;
use crate::units::{Tiles, volume};
use crate::{
    ResourceLayout, SubresourceTiling, TileCoordinate, TileRegion, TileRegionSize, Tiling,
};

/// The mips of a texture of 32768 texels a side, which is the most that any API allows.
pub(super) const MAX_MIPS: usize = 16;

/// All that a [`Residency`](super::Residency) needs to know of a texture: the grid of each standard
/// mip, the size of the tail, and which array layers to stream.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TileTree {
    /// The standard mips, and then the tail as one row.
    levels: heapless::Vec<Level, MAX_MIPS, u8>,
    standard_mips: u32,
    mip_levels: u32,
    layer_tiles: u32,
    array_size: u32,
    layers: Range<u32>,
    is_volume: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Level {
    pub grid: [u32; 3],
    /// The number of its first tile within a layer.
    pub first: u32,
}

impl Level {
    pub fn tile_count(&self) -> usize {
        volume(self.grid) as usize
    }

    #[inline]
    pub fn tile(&self, [x, y, z]: [u32; 3]) -> u32 {
        self.first + (z * self.grid[1] + y) * self.grid[0] + x
    }
}

/// A tile, with its place in the tree worked out.
#[derive(Clone, Copy)]
pub(super) struct Node {
    /// Its number, which counts from the first layer that is streamed.
    pub tile: u32,
    /// Counted from the first that is streamed, likewise.
    pub layer: u32,
    /// For a tile of a tail, the first packed mip.
    pub mip: u32,
    pub position: [u32; 3],
}

impl TileTree {
    /// The tree of any answer of `GetResourceTiling`, a real GPU's included.
    ///
    /// `subresources` starts at subresource 0, and has at least the standard mips of one layer.
    pub fn new(tiling: &Tiling, subresources: &[SubresourceTiling]) -> Result<Self> {
        let Tiling { total_tiles, standard_mips, packed_mips, tail_tiles, .. } = *tiling;
        let mip_levels = standard_mips.saturating_add(packed_mips);
        Rule::NotTexture.broken_if(mip_levels == 0)?;
        Quantity::MipLevels.at_most(mip_levels, MAX_MIPS as u32)?;
        Quantity::SubresourceCount.at_least(subresources.len() as u64, standard_mips.into())?;
        let most_tail_tiles = if packed_mips == 0 { 0 } else { total_tiles };
        Quantity::TailTiles.within(tail_tiles, (packed_mips > 0).into(), most_tail_tiles.into())?;

        let (mut levels, mut standard_tiles) = (heapless::Vec::new(), 0);
        for &SubresourceTiling { grid, .. } in &subresources[..standard_mips as usize] {
            Quantity::GridTiles.at_least(grid.count(), 1)?;
            let end =
                grid.count().saturating_add(u64::from(standard_tiles) + u64::from(tail_tiles));
            Quantity::TileCount.at_least(total_tiles, end)?;
            levels.extend([Level { grid: grid.0, first: standard_tiles }]);
            standard_tiles += grid.count() as u32;
        }

        // Direct3D reports one layer's tail. vkd3d-proton reports the tails of all layers as one,
        // which starts after the standard tiles of all layers.
        let array_size = (total_tiles / (standard_tiles + tail_tiles))
            .max(tiling.tail_start.checked_div(standard_tiles).unwrap_or(0))
            .max(u32::try_from(subresources.len()).unwrap_or(u32::MAX).div_ceil(mip_levels));
        Quantity::ArraySize.at_most(array_size, u16::MAX)?;
        let is_joint = total_tiles / array_size < standard_tiles + tail_tiles;
        let tail_tiles = if is_joint { tail_tiles.div_ceil(array_size) } else { tail_tiles };
        let layer_tiles = standard_tiles + tail_tiles;
        Quantity::TileCount.exactly(total_tiles, u64::from(layer_tiles) * u64::from(array_size))?;

        let tail = Level { grid: [tail_tiles, 1, 1], first: standard_tiles };
        levels.extend((packed_mips > 0).then_some(tail));
        let is_volume = tiling.tile_shape[2] > 1 || levels[0].grid[2] > 1;
        let layers = 0..array_size;
        Ok(Self { levels, standard_mips, mip_levels, layer_tiles, array_size, layers, is_volume })
    }

    /// The tree of a texture as this library tiles it.
    pub fn of(layout: &ResourceLayout) -> Result<Self> {
        let tiling = layout.tiling()?;
        let mut mips = heapless::Vec::<_, MAX_MIPS, u8>::new();
        for mip in 0..tiling.standard_mips {
            mips.extend(layout.subresource_tiling(mip)?);
        }
        Self::new(&tiling, &mips)
    }

    /// The same with only some array layers, so that the others' tails take no room in the pool.
    pub fn with_layers(self, layers: impl RangeBounds<u32>) -> Result<Self> {
        let start = match layers.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&start) => start.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match layers.end_bound() {
            Bound::Included(&end) => end.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.array_size,
        };
        Quantity::LayerEnd.at_most(end, self.array_size)?;
        Quantity::Layer.below(start, end)?;
        Ok(Self { layers: start..end, ..self })
    }

    /// The array layers that are streamed.
    pub fn layers(&self) -> Range<u32> {
        self.layers.clone()
    }

    /// Whether it is a 3D texture.
    pub const fn is_volume(&self) -> bool {
        self.is_volume
    }

    /// The tiles of the layers that are streamed. Each needs a [`TileSlot`](super::TileSlot).
    pub const fn tile_count(&self) -> u32 {
        self.layer_tiles * self.layer_count()
    }

    /// The size of a layer's feedback and residency maps: the grid of mip 0, or one entry if the
    /// texture is all tail.
    pub fn map_size(&self) -> Tiles {
        Tiles(if self.standard_mips == 0 { [1; 3] } else { self.levels[0].grid })
    }

    /// All the tiles that are streamed.
    pub fn region(&self) -> TileRegion {
        TileRegion::run(self.coordinate(self.node(0)), self.tile_count())
    }

    /// `D3D12CalcSubresource`, for a layer that is streamed.
    pub fn subresource_index(&self, mip: u32, layer: u32) -> Result<u32> {
        Quantity::Mip.below(mip, self.mip_levels)?;
        self.streamed_layer(layer).map(|_| layer * self.mip_levels + mip)
    }

    /// The tile that has this number in the whole resource, where each layer ends with its tail.
    pub fn tile_coordinate(&self, number: u32) -> Result<TileCoordinate> {
        Quantity::Tile.below(number, self.array_size * self.layer_tiles)?;
        self.streamed_layer(number / self.layer_tiles)?;
        Ok(self.coordinate(self.node(number - self.number_in_resource(0))))
    }

    pub(super) const fn layer_count(&self) -> u32 {
        self.layers.end - self.layers.start
    }

    pub(super) const fn mip_levels(&self) -> u32 {
        self.mip_levels
    }

    pub(super) const fn layer_tiles(&self) -> u32 {
        self.layer_tiles
    }

    pub(super) const fn standard_mips(&self) -> u32 {
        self.standard_mips
    }

    #[inline]
    pub(super) fn level(&self, mip: u32) -> &Level {
        &self.levels[mip as usize]
    }

    #[inline]
    pub(super) fn is_in_tail(&self, node: Node) -> bool {
        node.mip == self.standard_mips
    }

    /// The tiles of a layer's tail.
    pub(super) fn tail(&self, layer: u32) -> Range<u32> {
        let len = self.levels.get(self.standard_mips as usize).map_or(0, |tail| tail.grid[0]);
        let end = (layer + 1) * self.layer_tiles;
        end - len..end
    }

    /// The tiles of all tails.
    pub(super) fn pinned_tiles(&self) -> u32 {
        self.tail(0).len() as u32 * self.layer_count()
    }

    /// The number that a tile has in the whole resource.
    pub(super) const fn number_in_resource(&self, tile: u32) -> u32 {
        self.layers.start * self.layer_tiles + tile
    }

    /// Checks a layer of the resource, and counts it from the first that is streamed.
    #[inline]
    pub(super) fn streamed_layer(&self, layer: u32) -> Result<u32> {
        Quantity::Layer.at_least(layer, self.layers.start.into())?;
        Quantity::Layer.below(layer, self.layers.end)?;
        Ok(layer - self.layers.start)
    }

    #[inline]
    pub(super) fn node_at(&self, layer: u32, mip: u32, position: [u32; 3]) -> Node {
        let tile = layer * self.layer_tiles + self.level(mip).tile(position);
        Node { tile, layer, mip, position }
    }

    pub(super) fn node(&self, tile: u32) -> Node {
        let (layer, in_layer) = (tile / self.layer_tiles, tile % self.layer_tiles);
        let mip = self.levels[1..].iter().take_while(|level| level.first <= in_layer).count();
        let Level { grid: [across, down, _], first } = self.levels[mip];
        let (row, x) = ((in_layer - first) / across, (in_layer - first) % across);
        Node { tile, layer, mip: mip as u32, position: [x, row % down, row / down] }
    }

    /// Checks a coordinate. Any place in a packed mip is the first tile of the tail.
    #[inline]
    pub(super) fn find(&self, at: TileCoordinate) -> Result<Node> {
        let layer = self.streamed_layer(at.subresource / self.mip_levels)?;
        let mip = at.subresource % self.mip_levels;
        if mip >= self.standard_mips {
            return Ok(self.node_at(layer, self.standard_mips, [0; 3]));
        }
        let grid = self.level(mip).grid;
        Quantity::TileX.below(at.x, grid[0])?;
        Quantity::TileY.below(at.y, grid[1])?;
        Quantity::TileZ.below(at.z, grid[2])?;
        Ok(self.node_at(layer, mip, [at.x, at.y, at.z]))
    }

    pub(super) fn coordinate(&self, Node { layer, mip, position, .. }: Node) -> TileCoordinate {
        let [x, y, z] = position;
        TileCoordinate { x, y, z, subresource: (self.layers.start + layer) * self.mip_levels + mip }
    }

    /// Checks a region, and lists its tiles. A box in a packed mip is the tail of its layers.
    pub(super) fn tiles_of(
        &self,
        region: &TileRegion,
    ) -> Result<impl Iterator<Item = u32> + use<>> {
        let start = self.find(region.start)?;
        let size = self.level(start.mip).grid;
        let region = match region.size {
            TileRegionSize::Box([.., depth]) if self.is_in_tail(start) => {
                let layers = if self.is_volume { 1 } else { depth };
                let layers = if region.tile_count() == 0 { 0 } else { layers };
                TileRegion::boxed(self.coordinate(start), [size[0], 1, layers])
            }
            _ => *region,
        };
        let (slices, slice_step) = match self.is_volume {
            true => (size[2], size[0] * size[1]),
            false => (self.layer_count() - start.layer, self.layer_tiles),
        };
        let grid = Grid {
            subresource: region.start.subresource,
            first: self.node_at(start.layer, start.mip, [0; 3]).tile,
            size,
            is_tail: false,
            slices,
            slice_step,
            resource_tiles: self.tile_count(),
        };
        Ok(grid.runs(&region)?.tiles())
    }

    /// The tile of the next mip that covers this one, or the first of the tail.
    pub(super) fn parent(&self, Node { layer, mip, position, .. }: Node) -> Option<Node> {
        let grid = self.levels.get(mip as usize + 1)?.grid;
        let position = match mip + 1 == self.standard_mips {
            true => [0; 3],
            // A mip's size is rounded down, so the last tile on an axis can have three children there.
            false => core::array::from_fn(|axis| (position[axis] / 2).min(grid[axis] - 1)),
        };
        Some(self.node_at(layer, mip + 1, position))
    }

    /// The inverse of [`parent`](Self::parent) along one axis: the places in `mip - 1` that `places`
    /// of a standard `mip` cover.
    #[inline]
    pub(super) fn finer(&self, mip: u32, axis: usize, places: Range<u32>) -> Range<u32> {
        let (side, finer_side) = (self.level(mip).grid[axis], self.level(mip - 1).grid[axis]);
        let edge =
            |at: u32| if at == side { finer_side } else { at.saturating_mul(2).min(finer_side) };
        edge(places.start)..edge(places.end)
    }

    /// The tiles whose parent this is. All of the coarsest standard mip belongs to the tail.
    #[inline(always)]
    pub(super) fn children(&self, node: Node) -> Nodes {
        match node.mip {
            0 => Nodes::NONE,
            mip if self.is_in_tail(node) => self.whole_mip(node.layer, mip - 1),
            mip => {
                let along =
                    |axis| self.finer(mip, axis, node.position[axis]..node.position[axis] + 1);
                self.nodes(node.layer, mip - 1, [along(0), along(1), along(2)])
            }
        }
    }

    #[inline(always)]
    pub(super) fn whole_mip(&self, layer: u32, mip: u32) -> Nodes {
        self.nodes(layer, mip, self.level(mip).grid.map(|side| 0..side))
    }

    /// The entries of the layer's maps that a tile covers.
    pub(super) fn footprint(&self, node: Node) -> [Range<u32>; 3] {
        if self.is_in_tail(node) {
            return self.map_size().map(|side| 0..side);
        }
        core::array::from_fn(|axis| {
            let own = node.position[axis]..node.position[axis] + 1;
            (1..node.mip + 1).rev().fold(own, |places, mip| self.finer(mip, axis, places))
        })
    }

    #[inline(always)]
    fn nodes(&self, layer: u32, mip: u32, [xs, ys, zs]: [Range<u32>; 3]) -> Nodes {
        let (start, end) = ([xs.start, ys.start, zs.start], [xs.end, ys.end, zs.end]);
        let Level { grid, first } = *self.level(mip);
        Nodes {
            level: Level { grid, first: layer * self.layer_tiles + first },
            layer,
            mip,
            start,
            end,
            next: start,
            left: volume([xs, ys, zs].map(|places| places.end - places.start)) as u32,
        }
    }
}

/// A box of tiles in one mip, row by row. It does not borrow its tree.
pub(super) struct Nodes {
    /// With `first` counted from the first layer.
    level: Level,
    layer: u32,
    mip: u32,
    start: [u32; 3],
    end: [u32; 3],
    next: [u32; 3],
    left: u32,
}

impl Nodes {
    const NONE: Self = Self {
        level: Level { grid: [0; 3], first: 0 },
        layer: 0,
        mip: 0,
        start: [0; 3],
        end: [0; 3],
        next: [0; 3],
        left: 0,
    };
}

impl Iterator for Nodes {
    type Item = Node;

    #[inline]
    fn next(&mut self) -> Option<Node> {
        self.left = self.left.checked_sub(1)?;
        let position @ [x, y, z] = self.next;
        self.next = match (x + 1 < self.end[0], y + 1 < self.end[1]) {
            (true, _) => [x + 1, y, z],
            (false, true) => [self.start[0], y + 1, z],
            (false, false) => [self.start[0], self.start[1], z + 1],
        };
        Some(Node { tile: self.level.tile(position), layer: self.layer, mip: self.mip, position })
    }
}
