//! What a checked copy moves: the boxes that it comes to, and the bytes that those touch.

use super::Granted;
use crate::bytes::Span;
use crate::device::Resource;
use crate::device::claim::{COMPARE_CODE, CompareCode};
use crate::layout::{ResourceLayout, Subresource, TILE_SIZE, TileRuns};
use crate::swizzle::{Memory, Pattern, View};
use crate::units::{Elements, RowBytes, Tiles};

/// Pairs in this module are the destination and then the source.
pub(crate) const DST: usize = 0;
pub(crate) const SRC: usize = 1;

#[derive(Clone, Copy)]
pub(crate) enum Shape {
    Bytes { offsets: [u64; 2], len: u64 },
    Boxes(Boxes, &'static BoxCode),
}

#[derive(Clone, Copy)]
pub(crate) enum Boxes {
    One(Step),
    /// CopyTiles: a box for each tile. The other end has them one after another from `offset`.
    Tiles {
        runs: TileRuns,
        tiled_end: usize,
        offset: u64,
    },
    /// CopyResource: a box for each subresource of a plane.
    Plane(u32),
}

/// The code for boxes. It is reached through the shape, so that firmware which copies only bytes
/// links none of it.
pub(crate) struct BoxCode {
    pub compare: &'static CompareCode,
    pub(super) move_on_cpu: fn(&Granted, &Boxes),
    for_each_range: fn(&Boxes, Ends, usize, Option<usize>, VisitRange),
}

/// The resources at the two ends of a copy. `None` is the caller's memory.
pub(crate) type Ends<'a, 'd> = [Option<&'a Resource<'d>>; 2];

type VisitRange<'v> = &'v mut dyn FnMut(u64, u64);

/// One box of a copy.
#[derive(Clone, Copy)]
pub(crate) struct Step {
    pub places: [Place; 2],
    pub size: RowBytes,
}

/// The first corner of a box, in the memory of a resource or of the caller.
#[derive(Clone, Copy)]
pub(crate) enum Place {
    /// With the pitch of a row and of a slice.
    Linear { offset: u64, pitch: [u64; 2] },
    /// In an image whose first tile is at `offset`, and that has `grid` tiles across and down.
    Tiled { offset: u64, grid: [u16; 2], corner: RowBytes, plane: u8 },
}

impl Place {
    /// An element of a texture's subresource.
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
                Self::linear(offset, row_pitch, subresource.elements[1]).at(corner)
            }
        }
    }

    /// The start of an image with `rows` to a slice.
    #[inline]
    pub fn linear(offset: u64, row_pitch: u64, rows: u32) -> Self {
        Self::Linear { offset, pitch: [row_pitch, row_pitch * u64::from(rows)] }
    }

    /// The corner that is `position` further in.
    #[inline]
    pub fn at(mut self, RowBytes(position): RowBytes) -> Self {
        match &mut self {
            Self::Linear { offset, pitch } => {
                let [x, y, z] = position.map(u64::from);
                *offset += x + y * pitch[0] + z * pitch[1];
            }
            Self::Tiled { corner, .. } => {
                corner.0 = core::array::from_fn(|axis| corner[axis] + position[axis]);
            }
        }
        self
    }

    /// The bytes from the first of a linear box that is not empty to its last.
    #[inline]
    pub fn span_of(pitch: [u64; 2], RowBytes(size): RowBytes) -> u64 {
        let [width, height, depth] = size.map(u64::from);
        width + (height - 1) * pitch[0] + (depth - 1) * pitch[1]
    }

    /// The pattern of a place in tiles of `resource`.
    #[inline]
    pub fn pattern<'d>(&self, resource: Option<&Resource<'d>>) -> Option<&'d Pattern> {
        match *self {
            Self::Linear { .. } => None,
            Self::Tiled { plane, .. } => {
                resource?.0.texel_facts.patterns[usize::from(plane.min(1))]
            }
        }
    }

    /// For a place in tiles: the offset of the tile that has the corner, and the corner within it.
    pub fn in_tile(&self, pattern: &Pattern) -> (u64, RowBytes) {
        let Self::Tiled { offset, grid: [across, down], corner, .. } = *self else {
            return (0, RowBytes::default());
        };
        let bits = tile_bits(pattern);
        let [x, y, z] = core::array::from_fn(|axis| corner[axis] >> bits[axis]);
        let tile = (z * u32::from(down) + y) * u32::from(across) + x;
        let within = core::array::from_fn(|axis| corner[axis] & ((1 << bits[axis]) - 1));
        (offset + u64::from(tile) * TILE_SIZE, RowBytes(within))
    }

    /// Cuts a box that starts here along the tiles, or if there are none, into slices.
    pub fn cuts(&self, pattern: Option<&Pattern>, size: RowBytes) -> Cuts {
        match (*self, pattern) {
            (Self::Tiled { corner, .. }, Some(pattern)) => {
                Cuts::new(corner, size, tile_bits(pattern))
            }
            _ => Cuts::new(RowBytes::default(), size, [31, 31, 0]),
        }
    }

    #[inline]
    pub fn view<'a>(&self, memory: Memory<'a>, pattern: Option<&'a Pattern>) -> View<'a> {
        match (*self, pattern) {
            (Self::Linear { offset, pitch }, _) => View::linear(memory, offset, pitch),
            (Self::Tiled { offset, grid, corner, .. }, Some(pattern)) => {
                View::tiled(memory, offset, pattern, grid.map(u32::from)).at(corner.0)
            }
            (Self::Tiled { .. }, None) => unreachable!(),
        }
    }

    /// See [`Shape::for_each_range`].
    pub fn for_each_range(
        &self,
        pattern: Option<&Pattern>,
        size: RowBytes,
        line: Option<usize>,
        visit: VisitRange,
    ) {
        for (position, part @ RowBytes([width, height, _])) in self.cuts(pattern, size) {
            match (self.at(position), pattern) {
                (Self::Linear { offset, pitch: [row, _] }, _) if row == width.into() => {
                    visit(offset, part.count());
                }
                (Self::Linear { offset, pitch: [row, _] }, _) => {
                    (0..height).for_each(|y| visit(offset + u64::from(y) * row, width.into()));
                }
                (place, Some(pattern)) => match (place.in_tile(pattern), line) {
                    // For more than half of a tile, one operation on all of it is quicker.
                    ((tile, corner), Some(line)) if part.count() <= TILE_SIZE / 2 => {
                        for_each_line(pattern, corner, part, line as u32, &mut |offset| {
                            visit(tile + u64::from(offset), line as u64);
                        });
                    }
                    ((tile, _), _) => visit(tile, TILE_SIZE),
                },
                (_, None) => {}
            }
        }
    }
}

/// The logarithms of a tile's size in bytes, rows and slices.
#[inline]
pub(crate) fn tile_bits(pattern: &Pattern) -> [u8; 3] {
    let texel_bytes = pattern.element_bytes() * pattern.samples();
    Elements::from(pattern.tile()).to_bytes(texel_bytes).map(|side| side.trailing_zeros() as u8)
}

/// Visits the offset of each cache line that a box within a tile touches.
fn for_each_line(
    pattern: &Pattern,
    corner: RowBytes,
    size: RowBytes,
    line: u32,
    visit: &mut dyn FnMut(u32),
) {
    // The low bits of each axis that only move within a line make a block which lies in one.
    let (tile, mut block) = (tile_bits(pattern), [0; 3]);
    for axis in 0..3 {
        while block[axis] < tile[axis] && pattern.contribution(axis, 1 << block[axis]) < line {
            block[axis] += 1;
        }
    }
    for (position, _) in Cuts::new(corner, size, block) {
        let along = |axis: usize| pattern.contribution(axis, corner[axis] + position[axis]);
        visit((along(0) ^ along(1) ^ along(2)) & !(line - 1));
    }
}

/// The parts of a box between the lines of a grid, each with its position in the box and its size.
#[derive(Clone, Copy)]
pub(crate) struct Cuts {
    corner: RowBytes,
    size: RowBytes,
    /// The logarithms of the grid's spacing.
    bits: [u8; 3],
    /// The position of the next part.
    pub next: RowBytes,
}

impl Cuts {
    pub fn new(corner: RowBytes, size: RowBytes, bits: [u8; 3]) -> Self {
        Self { corner, size, bits, next: RowBytes::default() }
    }
}

impl Iterator for Cuts {
    type Item = (RowBytes, RowBytes);

    fn next(&mut self) -> Option<Self::Item> {
        let (position, mut part, mut carries) = (self.next, [0; 3], true);
        for axis in 0..3 {
            let to_next_line = !(self.corner[axis] + position[axis]) & ((1 << self.bits[axis]) - 1);
            part[axis] = (self.size[axis] - position[axis]).min(to_next_line + 1);
        }
        if part.contains(&0) {
            return None;
        }
        for (axis, &step) in part.iter().enumerate() {
            if carries {
                self.next.0[axis] += step;
                carries = axis < 2 && self.next[axis] == self.size[axis];
                self.next.0[axis] *= u32::from(!carries);
            }
        }
        Some((position, RowBytes(part)))
    }
}

impl Shape {
    pub const NOTHING: Self = Self::Bytes { offsets: [0; 2], len: 0 };

    #[inline]
    pub fn boxes(boxes: Boxes) -> Self {
        static CODE: BoxCode = BoxCode {
            compare: &COMPARE_CODE,
            move_on_cpu: super::granted::move_boxes,
            for_each_range: Boxes::for_each_range,
        };
        Self::Boxes(boxes, &CODE)
    }

    /// About how many bytes it moves.
    #[inline]
    pub fn bytes(&self, dst: Option<&Resource>) -> u64 {
        match *self {
            Self::Bytes { len, .. } => len,
            Self::Boxes(Boxes::One(Step { size, .. }), _) => size.count(),
            Self::Boxes(Boxes::Tiles { runs, .. }, _) => u64::from(runs.len()) * TILE_SIZE,
            Self::Boxes(Boxes::Plane(_), _) => dst.map_or(0, |dst| dst.layout().stored_bytes()),
        }
    }

    /// Whether all that it touches of `resource`, which is at one end, is in tiles of a texture.
    #[inline]
    pub fn is_all_tiles(&self, resource: &Resource, end: usize) -> bool {
        let layout = resource.layout();
        match *self {
            Self::Bytes { .. } => false,
            Self::Boxes(Boxes::One(step), _) => matches!(step.places[end], Place::Tiled { .. }),
            Self::Boxes(Boxes::Tiles { tiled_end, .. }, _) => end == tiled_end,
            Self::Boxes(Boxes::Plane(_), _) => layout.standard_tiles() == layout.layer_tiles(),
        }
    }

    /// Visits the offset and length of ranges that cover what it touches at one end.
    /// They are exact, but that a texture's tile counts as a whole, or if the length of a
    /// cache `line` is given, each line of it.
    #[inline]
    pub fn for_each_range(&self, ends: Ends, end: usize, line: Option<usize>, visit: VisitRange) {
        match self {
            Self::Bytes { len: 0, .. } => {}
            Self::Bytes { offsets, len } => visit(offsets[end], *len),
            Self::Boxes(boxes, code) => (code.for_each_range)(boxes, ends, end, line, visit),
        }
    }

    /// As [`for_each_range`](Self::for_each_range), for the parts of `memory` behind the ranges.
    pub fn for_each_span(
        &self,
        ends: Ends,
        memory: Memory,
        end: usize,
        line: Option<usize>,
        visit: &mut dyn FnMut(Span),
    ) {
        self.for_each_range(ends, end, line, &mut |offset, len| {
            memory.for_each_span(offset, len, |_, span| span.into_iter().for_each(&mut *visit));
        });
    }
}

impl Boxes {
    /// The boxes from number `first` on.
    #[inline]
    pub fn steps<'a>(&'a self, ends: Ends<'a, '_>, first: u32) -> Steps<'a> {
        let layouts = [ends[DST].map(Resource::layout), ends[SRC].map(Resource::layout)];
        Steps { boxes: self, layouts, index: first, mip: None }
    }

    fn for_each_range(&self, ends: Ends, end: usize, line: Option<usize>, visit: VisitRange) {
        for Step { places, size } in self.steps(ends, 0) {
            places[end].for_each_range(places[end].pattern(ends[end]), size, line, visit);
        }
    }
}

pub(crate) struct Steps<'a> {
    boxes: &'a Boxes,
    layouts: [Option<&'a ResourceLayout>; 2],
    index: u32,
    /// The first tile, grid and size of the mip that the last tile was in.
    mip: Option<(u32, Tiles, RowBytes)>,
}

impl Iterator for Steps<'_> {
    type Item = Step;

    #[inline]
    fn next(&mut self) -> Option<Step> {
        let index = self.index;
        self.index += 1;
        match *self.boxes {
            Boxes::One(step) => (index == 0).then_some(step),
            Boxes::Tiles { runs, tiled_end, offset } => {
                let offset = offset + u64::from(index) * TILE_SIZE;
                self.tile(runs.get(index)?, tiled_end, offset)
            }
            Boxes::Plane(plane) => self.subresource(plane, index),
        }
    }
}

impl Steps<'_> {
    /// The part of a tile that lies within its mip, and its twin at `offset` of the other end.
    #[inline]
    fn tile(&mut self, tile: u32, tiled_end: usize, offset: u64) -> Option<Step> {
        let layout = self.layouts[tiled_end]?;
        if self.mip.is_none_or(|(first, grid, _)| u64::from(tile - first) >= grid.count()) {
            let mip = layout.subresource_of(tile).ok()?;
            self.mip = Some(((mip.offset / TILE_SIZE) as u32, mip.grid?, mip.size()));
        }
        let (first, Tiles([across, down, _]), extent) = self.mip?;
        let (desc, row) = (layout.desc(), (tile - first) / across);
        let position = [(tile - first) % across, row % down, row / down];
        let whole = (layout.tile_texels().to_elements(desc.format.block()))
            .to_bytes(desc.format.element_bytes() * desc.sample_count);
        let size = core::array::from_fn(|i| whole[i].min(extent[i] - position[i] * whole[i]));

        let (start, corner) = (u64::from(tile) * TILE_SIZE, RowBytes::default());
        let tiled = Place::Tiled { offset: start, grid: [1, 1], corner, plane: 0 };
        let linear = Place::linear(offset, whole[0].into(), whole[1]);
        let places = if tiled_end == DST { [tiled, linear] } else { [linear, tiled] };
        Some(Step { places, size: RowBytes(size) })
    }

    #[inline(never)]
    fn subresource(&self, plane: u32, index: u32) -> Option<Step> {
        let mut step = Step { places: [Place::linear(0, 0, 0); 2], size: RowBytes::default() };
        for (place, layout) in step.places.iter_mut().zip(self.layouts) {
            let count = layout?.desc().mip_levels * layout?.desc().array_size();
            let subresource =
                layout?.subresource(plane * count + index).ok().filter(|_| index < count)?;
            (*place, step.size) =
                (Place::of(layout?, &subresource, Elements::default()), subresource.size());
        }
        Some(step)
    }
}
