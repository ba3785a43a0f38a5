//! Data of the wrong length, and the search for a surface that it would fit.

use core::fmt;

use super::{Block, LayoutOption, Result, SurfaceDesc, SurfaceError, SurfaceLayout};

/// One of the two forms of a surface.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Side {
    /// Tightly packed rows.
    Linear,
    /// As the GPU has it.
    Swizzled,
}

/// One change to a surface that gives it exactly the length of the data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum LikelyCause {
    /// Another number of mips.
    MipLevels(u32),
    /// Another format.
    Block(Block),
    /// Another number of layers.
    ArraySize(u32),
    /// Another value of an option.
    Option(LayoutOption, u32),
}

/// Data that is not as long as its surface.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct WrongLength {
    /// Which form the data should be.
    pub side: Side,
    /// The bytes that it has.
    pub actual: u64,
    /// The bytes that it should have.
    pub expected: u64,
    /// The first change of each kind that fits.
    pub causes: [Option<LikelyCause>; 4],
}

impl SurfaceLayout {
    /// Checks that `actual` is the length of one side, and otherwise looks for the reason.
    pub fn check_length(&self, side: Side, actual: u64) -> Result {
        match self.length(side) {
            expected if expected == actual => Ok(()),
            expected => {
                let causes = self.likely_causes(side, actual);
                Err(SurfaceError::Length(WrongLength { side, actual, expected, causes }))
            }
        }
    }

    fn length(&self, side: Side) -> u64 {
        if side == Side::Linear { self.linear_bytes() } else { self.swizzled_bytes }
    }

    #[cold]
    fn likely_causes(&self, side: Side, actual: u64) -> [Option<LikelyCause>; 4] {
        let length = |cause: LikelyCause| {
            Self::new(self.kind, &cause.applied_to(self.desc)).map_or(0, |other| other.length(side))
        };
        let first_fit = |causes: &mut dyn Iterator<Item = LikelyCause>| {
            causes.filter(|_| actual > 0).find(|&cause| length(cause) == actual)
        };
        let share = |parts: u64| actual.checked_div(parts).unwrap_or(0) as u32;

        let shapes = [self.desc.block.shape(), [1, 1], [4, 4]].into_iter();
        let blocks = shapes.flat_map(|[width, height]| {
            let sizes = [16, 8, 4, 2, 1, 3, 6, 12].into_iter();
            let is_real = move |&bytes: &u32| width * height < 16 || bytes % 8 == 0;
            sizes.filter(is_real).map(move |bytes| Block::new(bytes, width, height))
        });
        // Layers may be padded, one by one or to a power of two, so a long array gives their size.
        let layers = [1, share(length(LikelyCause::ArraySize(64)) / 64)];
        let listed = self.kind.options().iter().flat_map(|&option| {
            option.values().iter().map(move |&value| LikelyCause::Option(option, value))
        });
        let rows = self.pitch.map_or(0, |pitch| self.swizzled_bytes / u64::from(pitch));
        let pitch = LikelyCause::Option(LayoutOption::Pitch, share(rows));
        [
            first_fit(&mut (1..=self.desc.full_chain()).map(LikelyCause::MipLevels)),
            first_fit(&mut blocks.map(LikelyCause::Block)),
            first_fit(&mut [6].into_iter().chain(layers).map(LikelyCause::ArraySize)),
            first_fit(&mut listed.chain([pitch])),
        ]
    }
}

impl LikelyCause {
    fn applied_to(self, mut desc: SurfaceDesc) -> SurfaceDesc {
        match self {
            Self::MipLevels(count) => desc.mip_levels = count,
            Self::Block(block) => desc.block = block,
            Self::ArraySize(count) => desc.array_size = count,
            Self::Option(option, value) => desc = desc.with(option, value),
        }
        desc
    }
}

impl fmt::Display for LikelyCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = |count: u32| if count == 1 { "" } else { "s" };
        match *self {
            Self::MipLevels(count) => write!(f, "{count} mip{}", plural(count)),
            Self::Block(block) => block.fmt(f),
            Self::ArraySize(count) => write!(f, "{count} layer{}", plural(count)),
            Self::Option(option, value) => write!(f, "{option}={value}"),
        }
    }
}

impl fmt::Display for WrongLength {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { actual, expected, .. } = self;
        let side = if self.side == Side::Linear { "linear" } else { "swizzled" };
        write!(f, "the {side} data has {actual} bytes, but this surface has {expected}")?;
        let mut lead = "; it would fit exactly with";
        for cause in self.causes.iter().flatten() {
            write!(f, "{} {cause}", core::mem::replace(&mut lead, ", or with"))?;
        }
        Ok(())
    }
}
