//! Whole surfaces as game consoles and Linux drivers lay them out, with their mips and layers.
//!
//! A [`SurfaceLayout`] is a [`LayoutKind`] applied to a [`SurfaceDesc`]. It says where every byte
//! lies, and copies between that and tightly packed rows. It needs no device.
//!
//! ```
//! use tilemem::surface::{Block, LayoutKind, LayoutOption, SurfaceDesc, SurfaceLayout};
//!
//! let desc = SurfaceDesc::new(Block::new(16, 4, 4), [256, 100, 1])
//!     .with_mip_levels(3)
//!     .with(LayoutOption::BlockHeight, 2);
//! let layout = SurfaceLayout::new(LayoutKind::SWITCH, &desc)?;
//!
//! let dump: Vec<u8> = (0..layout.swizzled_bytes()).map(|at| (at / 16) as u8).collect();
//! let mut linear = vec![0; layout.linear_bytes() as usize];
//! layout.unswizzle(&dump, &mut linear)?;
//!
//! let second_mip = layout.subresource(1, 0)?;
//! assert_eq!(linear[second_mip.linear.start as usize], dump[second_mip.swizzled.start as usize]);
//! # Ok::<(), tilemem::surface::SurfaceError>(())
//! ```
//!
//! No vendor has a copy loop. Each is a function that lists the *bands* of a surface: boxes that
//! one pattern and one set of steps describe. The one engine of [`swizzle`](crate::swizzle) copies
//! them. A program links only the kinds that it names, unless it looks one up at run time.

mod consoles;
mod copy;
mod desc;
mod drm;
mod error;
mod kind;
mod length;
mod names;
mod planner;

use core::ops::Range;

pub use copy::SurfaceBox;
pub use desc::{Block, LayoutOption, SurfaceDesc};
pub use error::SurfaceError;
pub use kind::LayoutKind;
pub use length::{LikelyCause, Side, WrongLength};
use planner::{Band, Planner};

use crate::error::Quantity;
use crate::units::{Elements, Texels};

type Result<T = ()> = core::result::Result<T, SurfaceError>;

/// Where every byte of a surface lies.
///
/// Its *linear* form is tightly packed: layer by layer, each with its mips from the largest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SurfaceLayout {
    kind: LayoutKind,
    desc: SurfaceDesc,
    swizzled_bytes: u64,
    pitch: Option<u32>,
}

/// One mip of one layer of a surface.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SurfaceSubresource {
    /// Its size.
    pub texels: Texels,
    /// Its size in blocks.
    pub elements: Elements,
    /// Its bytes in the linear form.
    pub linear: Range<u64>,
    /// From its first tile to the end of its last. Other subresources may share those bytes, as the
    /// small mips in a tail do.
    pub swizzled: Range<u64>,
}

impl SurfaceLayout {
    /// Lays a surface out, or says what about it the kind does not cover.
    pub fn new(kind: LayoutKind, desc: &SurfaceDesc) -> Result<Self> {
        let desc = desc.checked(&kind)?;
        let mut ignore = |_: &Band| ();
        let mut planner = Planner::new(&kind, &desc, [0..0, 0..0], &mut ignore);
        let swizzled_bytes = (kind.plan)(&mut planner)?;
        Quantity::ResourceSize.at_most(swizzled_bytes, crate::MAX_RESOURCE_SIZE)?;
        Ok(Self { kind, desc, swizzled_bytes, pitch: planner.chosen_pitch })
    }

    /// Whose layout this is.
    pub const fn kind(&self) -> LayoutKind {
        self.kind
    }

    /// What is laid out. A full chain of mips is given by its number.
    pub const fn desc(&self) -> &SurfaceDesc {
        &self.desc
    }

    /// The bytes in one row of elements on the swizzled side, as DRM reports it. Consoles have none.
    pub const fn pitch(&self) -> Option<u32> {
        self.pitch
    }

    /// Bytes in the swizzled surface, padding included.
    pub const fn swizzled_bytes(&self) -> u64 {
        self.swizzled_bytes
    }

    /// Bytes in the linear form.
    pub fn linear_bytes(&self) -> u64 {
        self.desc.linear_offset(0, self.desc.array_size)
    }

    /// Where a mip of a layer lies.
    pub fn subresource(&self, mip: u32, layer: u32) -> Result<SurfaceSubresource> {
        let (mut start, mut end) = (u64::MAX, 0);
        self.for_each_band(self.only(mip, layer)?, &mut |band| {
            let (offset, len) = band.placement.range(band.origin, band.size);
            (start, end) = (start.min(offset), end.max(offset + len));
        });
        Ok(SurfaceSubresource {
            texels: self.desc.size.mip(mip),
            elements: self.desc.elements(mip),
            linear: self.desc.linear_offset(mip, layer)..self.desc.linear_offset(mip + 1, layer),
            swizzled: start..end,
        })
    }

    /// Where one byte of the element at `position` lies in the swizzled surface. Some layouts split
    /// elements or reverse their bytes, so the others need not follow it.
    pub fn address(
        &self,
        mip: u32,
        layer: u32,
        position: impl Into<Elements>,
        byte: u32,
    ) -> Result<u64> {
        let (wanted, position) = (self.only(mip, layer)?, position.into());
        for (axis, quantity) in [Quantity::X, Quantity::Y, Quantity::Z].into_iter().enumerate() {
            quantity.below(position[axis], self.desc.elements(mip)[axis])?;
        }
        Quantity::ByteOfElement.below(byte, self.desc.block.bytes)?;
        let [x, y, z] = position.to_bytes(self.desc.block.bytes).0;
        let mut address = 0;
        self.for_each_band(wanted, &mut |band| {
            if let Some(band) = band.clipped([x + byte, y, z], [1; 3]) {
                address = band.placement.address(band.origin);
            }
        });
        Ok(address)
    }

    /// The ranges of mips and of layers that have just one subresource, if it exists.
    fn only(&self, mip: u32, layer: u32) -> Result<[Range<u32>; 2]> {
        Quantity::Mip.below(mip, self.desc.mip_levels)?;
        Quantity::Layer.below(layer, self.desc.array_size)?;
        Ok([mip..mip + 1, layer..layer + 1])
    }

    /// Visits the bands of some mips and layers.
    fn for_each_band(&self, wanted: [Range<u32>; 2], visit: &mut dyn FnMut(&Band)) {
        let result = (self.kind.plan)(&mut Planner::new(&self.kind, &self.desc, wanted, visit));
        debug_assert_eq!(result, Ok(self.swizzled_bytes));
    }
}
