//! Sizes and positions, `[x, y, z]`, with their unit as their type.
//!
//! A 130x70 BC1 image is `Texels([130, 70, 1])`. Its blocks are 4x4 texels of 8 bytes, so it is
//! `Elements([33, 18, 1])`, which is `RowBytes([264, 18, 1])`. The methods here are the only
//! places where one unit is rounded to another.

macro_rules! units {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        #[cfg_attr(feature = "defmt", derive(defmt::Format))]
        pub struct $name(pub [u32; 3]);

        impl $name {
            /// Width times height times depth.
            #[inline]
            pub const fn count(self) -> u64 {
                volume(self.0)
            }
        }

        impl From<[u32; 3]> for $name {
            #[inline]
            fn from(axes: [u32; 3]) -> Self {
                Self(axes)
            }
        }

        impl core::ops::Deref for $name {
            type Target = [u32; 3];

            #[inline]
            fn deref(&self) -> &[u32; 3] {
                &self.0
            }
        }

        impl PartialEq<[u32; 3]> for $name {
            fn eq(&self, axes: &[u32; 3]) -> bool {
                self.0 == *axes
            }
        }
    )*};
}

units! {
    /// Counted in texels.
    Texels;
    /// Counted in elements: blocks of a compressed or packed format, and otherwise texels.
    Elements;
    /// Counted in tiles.
    Tiles;
    /// Bytes along a row of elements, then rows, then slices: what a copy moves.
    RowBytes;
}

impl Texels {
    /// The elements that cover these texels, for a block of `[width, height]` texels.
    #[inline]
    pub const fn to_elements(self, [width, height]: [u32; 2]) -> Elements {
        Elements(cover(self.0, [width, height, 1]))
    }

    /// The tiles that cover these texels.
    #[inline]
    pub const fn to_tiles(self, tile: Texels) -> Tiles {
        Tiles(cover(self.0, tile.0))
    }

    /// The size of a mip of an image of this size.
    #[inline]
    pub fn mip(self, level: u32) -> Self {
        Self(self.0.map(|side| side.unbounded_shr(level).max(1)))
    }
}

impl Elements {
    /// The texels of these elements, for a block of `[width, height]` texels.
    #[inline]
    pub const fn to_texels(self, [width, height]: [u32; 2]) -> Texels {
        let [x, y, z] = self.0;
        Texels([x.saturating_mul(width), y.saturating_mul(height), z])
    }

    /// The tiles that cover these elements.
    #[inline]
    pub const fn to_tiles(self, tile: Elements) -> Tiles {
        Tiles(cover(self.0, tile.0))
    }

    /// The bytes of these elements.
    #[inline]
    pub const fn to_bytes(self, element_bytes: u32) -> RowBytes {
        let [x, y, z] = self.0;
        RowBytes([x.saturating_mul(element_bytes), y, z])
    }
}

#[inline]
const fn cover([x, y, z]: [u32; 3], unit: [u32; 3]) -> [u32; 3] {
    [divide_up(x, unit[0]), divide_up(y, unit[1]), divide_up(z, unit[2])]
}

/// `value / unit`, rounded up. A unit of 0 counts as 1.
#[inline]
pub(crate) const fn divide_up(value: u32, unit: u32) -> u32 {
    // Nearly every unit is a power of two, and a division would be much of a small copy's time.
    match unit {
        0 => value,
        _ if unit.is_power_of_two() => {
            (value >> unit.trailing_zeros()) + (value & (unit - 1) != 0) as u32
        }
        _ => value.div_ceil(unit),
    }
}

/// `value` rounded up to `alignment`, a power of two.
#[inline]
pub(crate) const fn align(value: u64, alignment: u64) -> u64 {
    (value + (alignment - 1)) & !(alignment - 1)
}

#[inline]
pub(crate) const fn volume([width, height, depth]: [u32; 3]) -> u64 {
    (width as u64 * height as u64).saturating_mul(depth as u64)
}
