//! What a checked copy moves, and the boxes and byte ranges that it comes to.

use super::TileCopyFlags;
use crate::layout::{ResourceLayout, Subresource, TILE_SIZE, TileRuns};
use crate::swizzle::{Memory, Pattern, View};
use crate::units::{Elements, RowBytes, Texels, Tiles, volume};

/// Pairs in this module are the destination and then the source.
pub(crate) const DST: usize = 0;
pub(crate) const SRC: usize = 1;

#[derive(Clone, Copy)]
pub(crate) enum Shape {
    Bytes {
        to: u64,
        from: u64,
        len: u64,
    },
    /// A box of `[bytes, rows, slices]`.
    Image {
        to: Place,
        from: Place,
        size: RowBytes,
    },
    /// CopyTiles, with the offset on the linear side.
    Tiles {
        runs: TileRuns,
        offset: u64,
        flags: TileCopyFlags,
    },
    /// Every subresource of a plane.
    Plane(u32),
}

/// The first corner of a box, in the memory of a resource or of the caller.
#[derive(Clone, Copy)]
pub(crate) enum Place {
    Linear { offset: u64, pitch: [u64; 2] },
    Tiled { offset: u64, grid: [u16; 2], corner: RowBytes, plane: u8 },
}

impl Place {
    /// The element `[x, y, z]` of a texture's subresource.
    #[inline]
    pub fn of(layout: &ResourceLayout, subresource: &Subresource, corner: Elements) -> Self {
        let (offset, corner) = (subresource.offset, corner.to_bytes(subresource.element_bytes));
        match subresource.grid {
            Some(Tiles([across, down, _])) => {
                let (grid, plane) = ([across as u16, down as u16], subresource.plane as u8);
                Self::Tiled { offset, grid, corner, plane }
            }
            None => {
                let row_pitch = layout.row_pitch(subresource.row_bytes());
                Self::linear(offset, row_pitch, subresource.elements[1], corner)
            }
        }
    }

    /// The byte `x` of row `y` of slice `z`, in an image with `rows` to a slice.
    #[inline]
    pub fn linear(offset: u64, row_pitch: u64, rows: u32, corner: RowBytes) -> Self {
        let (pitch, [x, y, z]) = ([row_pitch, row_pitch * u64::from(rows)], corner.map(u64::from));
        Self::Linear { offset: offset + x + y * pitch[0] + z * pitch[1], pitch }
    }
}

/// What a copy needs to know of one of its ends.
#[derive(Clone, Copy)]
pub(crate) struct Side<'a> {
    pub memory: Memory<'a>,
    /// `None` for the caller's memory.
    pub layout: Option<&'a ResourceLayout>,
    /// That of the plane which is copied, if it has tiles.
    pub pattern: Option<&'a Pattern>,
}

impl<'a> Side<'a> {
    #[inline]
    fn view(&self, place: &Place) -> View<'a> {
        match (*place, self.pattern) {
            (Place::Linear { offset, pitch }, _) => View::linear(self.memory, offset, pitch),
            (Place::Tiled { offset, grid, corner, .. }, Some(pattern)) => {
                View::tiled(self.memory, offset, pattern, grid.map(u32::from)).at(corner.0)
            }
            (Place::Tiled { .. }, None) => unreachable!(),
        }
    }
}

/// One call of the copy engine.
pub(crate) enum Step<'s, 'a> {
    Bytes { offsets: [u64; 2], len: u64 },
    Box { views: [&'s View<'a>; 2], size: [u32; 3] },
}

type Visit<'v, 'a> = &'v mut dyn FnMut(Step<'_, 'a>);

impl Shape {
    /// The plane that is copied on one end, where that may be in tiles.
    #[inline]
    pub fn tiled_plane(&self, end: usize) -> Option<u32> {
        match *self {
            Self::Bytes { .. } => None,
            Self::Image { to, from, .. } => match [to, from][end] {
                Place::Tiled { plane, .. } => Some(plane.into()),
                Place::Linear { .. } => None,
            },
            Self::Tiles { .. } => Some(0),
            Self::Plane(plane) => Some(plane),
        }
    }

    /// About how many bytes it moves.
    #[inline]
    pub fn bytes(&self, dst: Option<&ResourceLayout>) -> u64 {
        match *self {
            Self::Bytes { len, .. } => len,
            Self::Image { size, .. } => size.count(),
            Self::Tiles { runs, .. } => u64::from(runs.len()) * TILE_SIZE,
            Self::Plane(_) => dst.map_or(0, ResourceLayout::stored_bytes),
        }
    }

    #[inline]
    pub fn for_each_step<'a>(&self, sides: &[Side<'a>; 2], visit: Visit<'_, 'a>) {
        match *self {
            Self::Bytes { to, from, len } => visit(Step::Bytes { offsets: [to, from], len }),
            Self::Image { ref to, ref from, size } => visit_box(sides, [to, from], size.0, visit),
            Self::Tiles { runs, offset, flags } => visit_tiles(sides, runs, offset, flags, visit),
            Self::Plane(plane) => visit_plane(sides, plane, visit),
        }
    }

    /// Calls `visit` with the offset and length of ranges that cover what it touches on one end.
    /// They are exact, but that a tile of a texture counts as a whole.
    pub fn for_each_range(&self, sides: &[Side; 2], end: usize, visit: &mut dyn FnMut(u64, u64)) {
        self.for_each_step(sides, &mut |step| match step {
            Step::Bytes { offsets, len } => visit(offsets[end], len),
            Step::Box { views, size } => views[end].for_each_range(size, visit),
        });
    }
}

// In firmware these stay apart, so that a copy's stack has the variables of only one shape.
#[cfg_attr(target_os = "none", inline(never))]
#[cfg_attr(not(target_os = "none"), inline)]
fn visit_box<'a>(sides: &[Side<'a>; 2], places: [&Place; 2], size: [u32; 3], visit: Visit<'_, 'a>) {
    visit(Step::Box {
        views: [&sides[DST].view(places[DST]), &sides[SRC].view(places[SRC])],
        size,
    });
}

#[cfg_attr(target_os = "none", inline(never))]
#[cfg_attr(not(target_os = "none"), inline)]
fn visit_tiles<'a>(
    sides: &[Side<'a>; 2],
    runs: TileRuns,
    offset: u64,
    flags: TileCopyFlags,
    visit: Visit<'_, 'a>,
) {
    let to_tiles = flags.is_to_tiles();
    let Some(layout) = sides[if to_tiles { DST } else { SRC }].layout else { return };
    for_each_tile(layout, runs, offset, |[tile, linear], size| {
        match if to_tiles { [tile, linear] } else { [linear, tile] } {
            [&Place::Linear { offset: to, .. }, &Place::Linear { offset: from, .. }] => {
                visit(Step::Bytes { offsets: [to, from], len: size[0].into() });
            }
            places => visit_box(sides, places, size, visit),
        }
    });
}

#[inline(never)]
fn visit_plane<'a>(sides: &[Side<'a>; 2], plane: u32, visit: Visit<'_, 'a>) {
    let (Some(dst), Some(src)) = (sides[DST].layout, sides[SRC].layout) else { return };
    let whole = |layout: &ResourceLayout, index| {
        let subresource = layout.subresource(index).ok()?;
        Some((Place::of(layout, &subresource, Elements::default()), subresource.size().0))
    };
    let count = dst.desc().mip_levels * dst.desc().array_size();
    for index in plane * count..(plane + 1) * count {
        if let (Some((to, size)), Some((from, _))) = (&whole(dst, index), &whole(src, index)) {
            visit_box(sides, [to, from], *size, visit);
        }
    }
}

/// Calls `visit` with each tile's place in the resource and in the buffer, and the size of the
/// part of it that lies within the resource.
#[inline]
fn for_each_tile(
    layout: &ResourceLayout,
    runs: TileRuns,
    mut offset: u64,
    mut visit: impl FnMut([&Place; 2], [u32; 3]),
) {
    let desc = layout.desc();
    let (Texels([width, height, depth]), block) = (layout.tile_texels(), desc.format.block());
    let texel_bytes = desc.format.element_bytes() * desc.sample_count;
    let shape = [width / block[0] * texel_bytes, height / block[1], depth];
    let mut current: Option<(u32, [u32; 3], [u32; 3])> = None;
    for tile in runs.tiles() {
        let start = u64::from(tile) * TILE_SIZE;
        let linear = Place::linear(offset, shape[0].into(), shape[1], RowBytes::default());
        offset += TILE_SIZE;
        if desc.is_buffer() {
            let len = TILE_SIZE.min(desc.width - start) as u32;
            visit([&Place::linear(start, 0, 0, RowBytes::default()), &linear], [len, 1, 1]);
            continue;
        }
        current = current
            .filter(|&(first, grid, _)| u64::from(tile - first) < volume(grid))
            .or_else(|| {
                let subresource = layout.subresource_of(tile).ok()?;
                let first = (subresource.offset / TILE_SIZE) as u32;
                Some((first, subresource.grid?.0, subresource.size().0))
            });
        let Some((first, [across, down, _], extent)) = current else { continue };
        let row = (tile - first) / across;
        let position = [(tile - first) % across, row % down, row / down];
        let size = core::array::from_fn(|i| shape[i].min(extent[i] - position[i] * shape[i]));
        visit(
            [
                &Place::Tiled {
                    offset: start,
                    grid: [1, 1],
                    corner: RowBytes::default(),
                    plane: 0,
                },
                &linear,
            ],
            size,
        );
    }
}
