//! Swizzling between two buffers of the caller's.

use super::view::{Memory, View};
use super::{Engine, Pattern};
use crate::bytes::{Bytes, BytesMut, Span};
use crate::error::{Quantity, Result};
use crate::layout::TexelBox;
use crate::units::{Elements, RowBytes, Tiles, volume};

/// The most rows, slices, or bytes in a row.
const MAX_SIDE: u32 = 1 << 30;

/// A swizzled image: whole tiles, across, then down, then deep.
#[derive(Clone, Copy, Debug)]
pub struct Surface<'a> {
    pattern: &'a Pattern,
    size: Elements,
    grid: Tiles,
}

/// The spacing in bytes of a linear image in the caller's memory. `None` is no padding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pitch {
    /// From one row of elements to the next.
    pub row: Option<u64>,
    /// From one slice to the next.
    pub slice: Option<u64>,
}

impl Pitch {
    /// No padding. A source must then have exactly the bytes of its box.
    pub const TIGHT: Self = Self { row: None, slice: None };

    /// Rows `row` bytes apart.
    pub const fn rows(row: u64) -> Self {
        Self { row: Some(row), slice: None }
    }

    /// The row and slice pitch of a box, and the bytes that it spans.
    #[inline]
    pub fn measure(self, size: impl Into<RowBytes>) -> Result<([u64; 2], u64)> {
        let size = size.into();
        if size.contains(&0) {
            return Ok(([0; 2], 0));
        }
        let [width, height, depth] = size.map(u64::from);
        let row = self.row.filter(|_| height > 1 || depth > 1).unwrap_or(width);
        Quantity::RowPitch.at_least(row, if height > 1 { width } else { 0 })?;
        let slice_bytes = row.saturating_mul(height - 1).saturating_add(width);
        let slice = self.slice.filter(|_| depth > 1).unwrap_or(row.saturating_mul(height));
        Quantity::SlicePitch.at_least(slice, slice_bytes)?;
        Ok(([row, slice], slice.saturating_mul(depth - 1).saturating_add(slice_bytes)))
    }

    /// The row and slice pitch of a box of `size`, if `data` is long enough to hold it.
    #[inline]
    pub(crate) fn check(self, data: Span, size: RowBytes, is_source: bool) -> Result<[u64; 2]> {
        let (pitch, needed) = self.measure(size)?;
        if is_source && self == Self::TIGHT && needed > 0 {
            Quantity::DataSize.exactly(data.len() as u64, needed)?;
        }
        Quantity::DataSize.at_least(data.len() as u64, needed).map(|()| pitch)
    }

    #[inline]
    fn view(self, data: Span<'_>, size: RowBytes, is_source: bool) -> Result<View<'_>> {
        Ok(View::linear(Memory::Flat(data), 0, self.check(data, size, is_source)?))
    }
}

impl<'a> Surface<'a> {
    /// An image of `size` elements in `pattern`.
    #[inline]
    pub fn new(pattern: &'a Pattern, size: impl Into<Elements>) -> Result<Self> {
        let size = size.into();
        Quantity::Width.at_most(size[0], MAX_SIDE >> pattern.texel_bits())?;
        Quantity::Height.at_most(size[1], MAX_SIDE)?;
        Quantity::Depth.at_most(size[2], MAX_SIDE)?;
        let grid = size.to_tiles(Elements(pattern.tile()));
        let surface = Self { pattern, size, grid };
        Quantity::ResourceSize.at_most(surface.swizzled_bytes(), crate::MAX_RESOURCE_SIZE)?;
        Ok(surface)
    }

    /// Bytes in the swizzled image, which is padded to whole tiles.
    #[inline]
    pub const fn swizzled_bytes(&self) -> u64 {
        self.grid.count().saturating_mul(self.pattern.tile_bytes() as u64)
    }

    /// Bytes in the linear image, tightly packed.
    pub const fn linear_bytes(&self) -> u64 {
        self.size.count() << self.pattern.texel_bits()
    }

    /// Where a sample of the element at `position` starts in the swizzled image.
    pub fn address(&self, position: impl Into<Elements>, sample: u32) -> Result<u64> {
        let Elements(position) = position.into();
        for (axis, quantity) in [Quantity::X, Quantity::Y, Quantity::Z].into_iter().enumerate() {
            quantity.below(position[axis], self.size[axis])?;
        }
        Quantity::Sample.below(sample, self.pattern.samples())?;
        let tile = self.pattern.tile();
        let [x, y, z] = core::array::from_fn(|axis| u64::from(position[axis] / tile[axis]));
        let tile = (z * u64::from(self.grid[1]) + y) * u64::from(self.grid[0]) + x;
        let within = self.pattern.offset(position, sample);
        Ok(tile * u64::from(self.pattern.tile_bytes()) + u64::from(within))
    }

    /// The size of a box of elements; `None` is the whole image.
    #[inline]
    pub fn measure(&self, area: Option<TexelBox>) -> Result<RowBytes> {
        Ok(self.locate(area)?.1)
    }

    #[inline]
    fn locate(&self, area: Option<TexelBox>) -> Result<(RowBytes, RowBytes)> {
        let (corner, size) = TexelBox::locate(area, self.size, [1, 1])?;
        let in_bytes = |elements: Elements| elements.to_bytes(1 << self.pattern.texel_bits());
        Ok((in_bytes(corner), in_bytes(size)))
    }

    #[inline]
    fn view(&self, tiled: Span<'a>, area: Option<TexelBox>) -> Result<(View<'a>, RowBytes)> {
        Quantity::SwizzledSize.at_least(tiled.len() as u64, self.swizzled_bytes())?;
        let (corner, size) = self.locate(area)?;
        Ok((
            View::tiled(Memory::Flat(tiled), 0, self.pattern, [self.grid[0], self.grid[1]])
                .at(corner.0),
            size,
        ))
    }
}

impl Engine<'_> {
    /// Copies `linear` into a box of a swizzled image; `None` is all of it. The first byte of
    /// `linear` is the box's first element, and a texel's samples are adjacent. The rest of
    /// `tiled`, padding included, is untouched.
    pub fn swizzle<'a>(
        &self,
        linear: impl Into<Bytes<'a>>,
        pitch: Pitch,
        tiled: impl Into<BytesMut<'a>>,
        surface: &Surface<'a>,
        area: Option<TexelBox>,
    ) -> Result {
        let (dst, size) = surface.view(tiled.into().0, area)?;
        self.copy(&dst, &pitch.view(linear.into().0, size, true)?, size);
        Ok(())
    }

    /// The inverse of [`swizzle`](Self::swizzle). Padding in `linear` is untouched.
    pub fn unswizzle<'a>(
        &self,
        tiled: impl Into<Bytes<'a>>,
        linear: impl Into<BytesMut<'a>>,
        pitch: Pitch,
        surface: &Surface<'a>,
        area: Option<TexelBox>,
    ) -> Result {
        let (src, size) = surface.view(tiled.into().0, area)?;
        self.copy(&pitch.view(linear.into().0, size, false)?, &src, size);
        Ok(())
    }

    #[allow(unsafe_code)]
    fn copy<'a>(&self, dst: &View<'a>, src: &View<'a>, RowBytes(size): RowBytes) {
        // SAFETY: `dst` views a `BytesMut`, which is ours alone, and `src` a `Bytes`, which nothing
        // writes.
        unsafe { self.run(volume(size), true, |copier| copier.copy(dst, src, size), || ()) }
    }
}

/// Swizzles a whole, tightly packed image. [`Engine::swizzle`] also takes a box and pitches.
pub fn swizzle(linear: &[u8], tiled: &mut [u8], surface: &Surface) -> Result {
    Engine::DEFAULT.swizzle(linear, Pitch::TIGHT, tiled, surface, None)
}

/// Unswizzles a whole image. [`Engine::unswizzle`] also takes a box and pitches.
pub fn unswizzle(tiled: &[u8], linear: &mut [u8], surface: &Surface) -> Result {
    Engine::DEFAULT.unswizzle(tiled, linear, Pitch::TIGHT, surface, None)
}
