//! A streamed texture: the state of each tile, and the tree that the tiles of its mips form.

use core::ops::Range;

use super::residency::Key;
use crate::error::{Quantity, Result, Rule};
use crate::units::volume;
use crate::{Resource, ResourceKind, TileCoordinate, TileRegion, Tiling};

/// The mips of the largest texture.
pub(super) const MAX_MIPS: usize = 15;

/// A streamer's storage for one tile of a texture.
#[derive(Clone, Copy, Debug)]
pub struct TileSlot {
    /// The last frame that asked for it. A parent learns of its children's when they are evicted.
    pub(super) last_used: u64,
    pub(super) state: State,
}

impl TileSlot {
    /// A slot to fill an array with.
    pub const EMPTY: Self = Self { last_used: 0, state: State::Absent };
}

#[derive(Clone, Copy, Debug)]
pub(super) enum State {
    Absent,
    /// In this frame's list of missing tiles for its mip.
    Wanted {
        next: Option<Key>,
    },
    Resident {
        heap_tile: u32,
        children: u32,
        is_candidate: bool,
    },
}

/// A streamer's storage for one texture.
pub struct TextureSlot<'s, 'd> {
    pub(super) generation: u32,
    pub(super) texture: Option<Texture<'s, 'd>>,
}

impl TextureSlot<'_, '_> {
    /// A slot to fill an array with.
    pub const EMPTY: Self = Self { generation: 0, texture: None };
}

/// Tiles are named by their index in `tiles`, which starts at the first streamed layer.
pub(super) struct Texture<'s, 'd> {
    pub resource: Resource<'d>,
    pub layers: Range<u32>,
    pub tiling: Tiling,
    pub tiles: &'s mut [TileSlot],
    pub missing_tails: u32,
    layer_tiles: u32,
    /// For a packed mip, the tail as one row.
    mips: heapless::Vec<Mip, MAX_MIPS, u8>,
}

#[derive(Clone, Copy)]
struct Mip {
    grid: [u32; 3],
    /// Within a layer.
    first: u32,
}

impl Mip {
    #[inline]
    fn index(&self, [x, y, z]: [u32; 3]) -> u32 {
        self.first + (z * self.grid[1] + y) * self.grid[0] + x
    }

    fn position(&self, index: u32) -> [u32; 3] {
        let (index, [across, down, _]) = (index - self.first, self.grid);
        [index % across, index / across % down, index / across / down]
    }
}

impl<'s, 'd> Texture<'s, 'd> {
    pub fn new(
        resource: &Resource<'d>,
        layers: Range<u32>,
        tiles: &'s mut [TileSlot],
    ) -> Result<Self> {
        let (layout, desc) = (resource.layout(), resource.desc());
        Rule::NotReserved.broken_if(resource.kind() != ResourceKind::Reserved)?;
        Rule::NotTexture.broken_if(desc.is_buffer())?;
        Quantity::SampleCount.exactly(desc.sample_count, 1u32)?;
        Quantity::LayerEnd.at_most(layers.end, desc.array_size())?;
        Quantity::Layer.below(layers.start, layers.end)?;

        let tiling = layout.tiling()?;
        let layer_tiles = tiling.total_tiles / desc.array_size();
        let needed = layer_tiles * layers.len() as u32;
        Quantity::LentSlots.at_least(tiles.len() as u64, needed.into())?;
        tiles.fill(TileSlot::EMPTY);

        let tail = Mip { grid: [tiling.tail_tiles, 1, 1], first: tiling.tail_start };
        let mips = (0..desc.mip_levels).map(|mip| {
            let standard = layout.subresource_tiling(mip)?;
            Ok(standard.map_or(tail, |mip| Mip { grid: mip.grid.0, first: mip.first_tile }))
        });
        Ok(Self {
            resource: resource.clone(),
            missing_tails: if tiling.tail_tiles > 0 { layers.len() as u32 } else { 0 },
            mips: mips.collect::<Result<_>>()?,
            layers,
            tiling,
            tiles,
            layer_tiles,
        })
    }

    #[inline]
    pub fn index_of(&self, TileCoordinate { x, y, z, subresource }: TileCoordinate) -> Result<u32> {
        let mips = self.mips.len() as u32;
        let (mip, layer) = (&self.mips[(subresource % mips) as usize], subresource / mips);
        Quantity::TileX.below(x, mip.grid[0])?;
        Quantity::TileY.below(y, mip.grid[1])?;
        Quantity::TileZ.below(z, mip.grid[2])?;
        Ok(self.layer_start(layer)? + mip.index([x, y, z]))
    }

    pub fn indices_of(&self, region: &TileRegion) -> Result<impl Iterator<Item = u32> + use<>> {
        let runs = self.resource.layout().runs(region)?;
        if let Some(last) = runs.row_count().checked_sub(1) {
            self.layer_start(runs.row(0).start / self.layer_tiles)?;
            self.layer_start((runs.row(last).end - 1) / self.layer_tiles)?;
        }
        let first = self.tile_number(0);
        Ok(runs.tiles().map(move |tile| tile - first))
    }

    /// The number of a tile in the resource.
    pub fn tile_number(&self, tile: u32) -> u32 {
        self.layers.start * self.layer_tiles + tile
    }

    pub fn coordinate(&self, tile: u32) -> TileCoordinate {
        let (mip, layer) = (self.mip_of(tile), self.layers.start + tile / self.layer_tiles);
        let [x, y, z] = self.mips[mip as usize].position(tile % self.layer_tiles);
        TileCoordinate { x, y, z, subresource: layer * self.mips.len() as u32 + mip }
    }

    /// For a tile of a tail, the first packed mip.
    pub fn mip_of(&self, tile: u32) -> u32 {
        let coarser = self.mips[1..].iter().take(self.tiling.standard_mips as usize);
        coarser.take_while(|mip| mip.first <= tile % self.layer_tiles).count() as u32
    }

    pub fn is_in_tail(&self, tile: u32) -> bool {
        tile % self.layer_tiles >= self.layer_tiles - self.tiling.tail_tiles
    }

    /// The tile of the next mip that covers this one, or the first of the tail.
    pub fn parent(&self, tile: u32) -> Option<u32> {
        let (mip, in_layer) = (self.mip_of(tile) as usize, tile % self.layer_tiles);
        let coarser = self.mips.get(mip + 1).filter(|_| !self.is_in_tail(tile))?;
        if mip + 1 == self.tiling.standard_mips as usize {
            return Some(tile - in_layer + coarser.first);
        }
        // A mip's size is rounded down, so the last tile on an axis can have three children there.
        let position = self.mips[mip].position(in_layer);
        let position = core::array::from_fn(|i| (position[i] / 2).min(coarser.grid[i] - 1));
        Some(tile - in_layer + coarser.index(position))
    }

    pub fn is_resident(&self, tile: u32) -> bool {
        matches!(self.tiles[tile as usize].state, State::Resident { .. })
    }

    /// The tiles of the tail of a layer that is streamed.
    pub fn tail(&self, layer: u32) -> Range<u32> {
        let end = (layer - self.layers.start + 1) * self.layer_tiles;
        end - self.tiling.tail_tiles..end
    }

    pub fn pinned_tiles(&self) -> u64 {
        u64::from(self.tiling.tail_tiles) * self.layers.len() as u64
    }

    /// All its tiles.
    pub fn region(&self) -> TileRegion {
        TileRegion::run(self.coordinate(0), self.layer_tiles * self.layers.len() as u32)
    }

    /// The last frame that asked for any of its tiles.
    pub fn last_used(&self) -> u64 {
        self.tiles.iter().map(|tile| tile.last_used).max().unwrap_or(0)
    }

    pub fn min_mips(&self, layer: u32, out: &mut [u8]) -> Result {
        let start = self.layer_start(layer)?;
        let cells = if self.tiling.standard_mips == 0 { 1 } else { volume(self.mips[0].grid) };
        Quantity::DataSize.exactly(out.len() as u64, cells)?;
        for (min_mip, tile) in out.iter_mut().zip(start..) {
            let mut chain = core::iter::successors(Some(tile), |&tile| self.parent(tile));
            *min_mip =
                chain.position(|tile| self.is_resident(tile)).unwrap_or(self.mips.len()) as u8;
        }
        Ok(())
    }

    #[inline]
    fn layer_start(&self, layer: u32) -> Result<u32> {
        Quantity::Layer.at_least(layer, self.layers.start.into())?;
        Quantity::Layer.below(layer, self.layers.end)?;
        Ok((layer - self.layers.start) * self.layer_tiles)
    }
}
