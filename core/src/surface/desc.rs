//! What a surface holds, and the options of its layout.

use core::fmt;

use super::{LayoutKind, Result, SurfaceError};
use crate::Format;
use crate::error::Quantity;
use crate::units::{Elements, RowBytes, Texels};

/// The most texels along a side, and the most layers.
const MAX_SIDE: u64 = 1 << 16;
const MAX_BLOCK_BYTES: u64 = 64;
const MAX_BLOCK_SIDE: u64 = 16;

/// All that a layout needs to know of a format: the size of one element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Block {
    /// Its bytes.
    pub bytes: u32,
    /// Its texels across.
    pub width: u32,
    /// Its texels down.
    pub height: u32,
}

impl Block {
    /// A block of `width` by `height` texels in `bytes`.
    pub const fn new(bytes: u32, width: u32, height: u32) -> Self {
        Self { bytes, width, height }
    }

    /// A single texel of `bytes`.
    pub const fn texel(bytes: u32) -> Self {
        Self::new(bytes, 1, 1)
    }

    pub(super) const fn shape(self) -> [u32; 2] {
        [self.width, self.height]
    }
}

impl TryFrom<Format> for Block {
    type Error = SurfaceError;

    fn try_from(format: Format) -> Result<Self> {
        let bytes = format.bytes_per_block().filter(|_| format != Format::UNKNOWN);
        let [width, height] = format.block();
        Ok(Self::new(bytes.ok_or(SurfaceError::NoBlock(format))?, width, height))
    }
}

impl fmt::Display for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self { bytes, width: 1, height: 1 } => write!(f, "{bytes}-byte texels"),
            Self { bytes, width, height } => write!(f, "{bytes}-byte blocks of {width}x{height}"),
        }
    }
}

macro_rules! options {
    ($($variant:ident, $name:literal, $values:expr, $about:literal;)*) => {
        /// A setting that some kinds of layout have.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[cfg_attr(feature = "defmt", derive(defmt::Format))]
        #[non_exhaustive]
        pub enum LayoutOption {
            $(#[doc = $about] $variant,)*
        }

        impl LayoutOption {
            /// Every option.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its name in Python and on the command line.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// What it means.
            pub const fn about(self) -> &'static str {
                match self { $(Self::$variant => $about,)* }
            }

            /// The values that it can have, or none if it is a free number.
            pub const fn values(self) -> &'static [u32] {
                match self { $(Self::$variant => &$values,)* }
            }
        }
    };
}

options! {
    Pitch, "pitch", [], "Bytes in a row of elements on the tiled side (default: the least that works)";
    BlockHeight, "block_height", [1, 2, 4, 8, 16, 32], "GOBs in a block of mip 0 (default: by the height)";
    Gpu, "gpu", [0, 1], "0 as converters store it, layer by layer (default); 1 as the GPU reads it";
    TileBytes, "tile_bytes", [65536, 4096], "The size of a tile (default: 65536)";
    Endian, "endian", [1, 2, 4], "Bytes are reversed in groups of this many (default: 1)";
    TileMode, "tile_mode", [4, 2, 7, 3], "2 micro, 4 macro (default); for volumes also 3 and 7 (default), which are thick";
    Swizzle, "swizzle", [], "As in the GX2 header; only bits 8 to 10 count (default: 0)";
    Plane, "plane", [0, 1], "0 luma or 1 chroma (default: by the size of a texel)";
    Morton, "morton", [0, 1], "1 for the order of newer cores (default: 0)";
}

impl fmt::Display for LayoutOption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A surface to lay out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SurfaceDesc {
    /// The element of its format.
    pub block: Block,
    /// The size of mip 0. It is a volume if it is more than one slice deep.
    pub size: Texels,
    /// The number of mips, or 0 for a full chain.
    pub mip_levels: u32,
    /// The number of layers. A cube has 6.
    pub array_size: u32,
    options: [Option<u32>; LayoutOption::ALL.len()],
}

impl SurfaceDesc {
    /// One mip and one layer, with every option at its default.
    pub fn new(block: Block, size: impl Into<Texels>) -> Self {
        Self { block, size: size.into(), mip_levels: 1, array_size: 1, options: [None; _] }
    }

    /// The same with this many mips, or a full chain for 0.
    pub const fn with_mip_levels(self, mip_levels: u32) -> Self {
        Self { mip_levels, ..self }
    }

    /// The same with this many layers.
    pub const fn with_array_size(self, array_size: u32) -> Self {
        Self { array_size, ..self }
    }

    /// The same with an option set.
    pub const fn with(mut self, option: LayoutOption, value: u32) -> Self {
        self.options[option as usize] = Some(value);
        self
    }

    /// The value of an option, if it has been set.
    pub const fn option(&self, option: LayoutOption) -> Option<u32> {
        self.options[option as usize]
    }

    /// Checks what holds for every kind, and counts the mips of a full chain.
    pub(super) fn checked(mut self, kind: &LayoutKind) -> Result<Self> {
        Quantity::BlockBytes.within(self.block.bytes, 1, MAX_BLOCK_BYTES)?;
        Quantity::BlockWidth.within(self.block.width, 1, MAX_BLOCK_SIDE)?;
        Quantity::BlockHeight.within(self.block.height, 1, MAX_BLOCK_SIDE)?;
        for (axis, side) in
            [Quantity::Width, Quantity::Height, Quantity::Depth].into_iter().enumerate()
        {
            side.within(self.size[axis], 1, MAX_SIDE)?;
        }
        Quantity::ArraySize.within(
            self.array_size,
            1,
            if self.is_volume() { 1 } else { MAX_SIDE },
        )?;
        Quantity::MipLevels.at_most(self.mip_levels, self.full_chain())?;
        if self.mip_levels == 0 {
            self.mip_levels = self.full_chain();
        }
        for &option in LayoutOption::ALL {
            let Some(value) = self.option(option) else { continue };
            if !kind.options().contains(&option) {
                return Err(SurfaceError::NoSuchOption {
                    layout: kind.name,
                    about: kind.about,
                    option,
                });
            } else if !option.values().is_empty() && !option.values().contains(&value) {
                return Err(SurfaceError::OptionValue { option, value });
            }
        }
        Ok(self)
    }

    pub(super) fn full_chain(&self) -> u32 {
        (self.size[0] | self.size[1] | self.size[2]).ilog2() + 1
    }

    pub(super) fn is_volume(&self) -> bool {
        self.size[2] > 1
    }

    pub(super) fn elements(&self, mip: u32) -> Elements {
        self.size.mip(mip).to_elements(self.block.shape())
    }

    pub(super) fn row_bytes(&self, mip: u32) -> RowBytes {
        self.elements(mip).to_bytes(self.block.bytes)
    }

    /// Where a mip of a layer starts in the linear form.
    pub(super) fn linear_offset(&self, mip: u32, layer: u32) -> u64 {
        let before = |mip: u32| (0..mip).map(|mip| self.row_bytes(mip).count()).sum::<u64>();
        before(mip) + if layer == 0 { 0 } else { before(self.mip_levels) * u64::from(layer) }
    }
}
