//! Swizzling between two buffers of the caller's.

use super::view::{Memory, Placement, Rows, TiledView};
use super::{Direction, Engine, Pattern};
use crate::bytes::{Bytes, BytesMut, Span};
use crate::error::{Quantity, Result};
use crate::layout::TexelBox;
use crate::units::{Elements, RowBytes, Tiles};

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
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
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
        let [x, y, z] = position;
        let x = x << self.pattern.texel_bits() | sample << self.pattern.element_bits;
        Ok(self.placement().address([x, y, z]))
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
    fn placement(&self) -> Placement<'a> {
        Placement::in_grid(self.pattern, 0, [self.grid[0], self.grid[1]])
    }
}

#[allow(unsafe_code)]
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
        // SAFETY: a `BytesMut` is ours alone, and nothing writes a `Bytes`.
        unsafe {
            self.copy(Direction::ToTiles, [tiled.into().0, linear.into().0], pitch, surface, area)
        }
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
        // SAFETY: a `BytesMut` is ours alone, and nothing writes a `Bytes`.
        unsafe {
            self.copy(Direction::FromTiles, [tiled.into().0, linear.into().0], pitch, surface, area)
        }
    }

    /// # Safety
    /// The caller has sole use of the destination, and nothing writes the source.
    #[inline]
    unsafe fn copy<'a>(
        &self,
        direction: Direction,
        [tiled, linear]: [Span<'a>; 2],
        pitch: Pitch,
        surface: &Surface<'a>,
        area: Option<TexelBox>,
    ) -> Result {
        Quantity::SwizzledSize.at_least(tiled.len() as u64, surface.swizzled_bytes())?;
        let (RowBytes(corner), size) = surface.locate(area)?;
        let pitch = pitch.check(linear, size, direction == Direction::ToTiles)?;
        let tiles =
            TiledView { memory: Memory::Flat(tiled), placement: surface.placement(), corner };
        let (rows, bytes) = (Rows { span: linear, pitch }, size.count());
        if bytes > 0 {
            // SAFETY: the caller's promise.
            unsafe {
                self.run(
                    bytes,
                    true,
                    |copier| copier.swizzle(direction, &tiles, rows, size.0),
                    || (),
                )
            }
        }
        Ok(())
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
