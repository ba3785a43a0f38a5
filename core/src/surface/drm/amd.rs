//! AMD's modifiers, from GFX9 to GFX12.
//!
//! A pattern starts with 8 bits that depend on the mode and the chip, and goes on with y and x by
//! turns. The `_X` modes XOR higher bits of that list into bits 8 and up, to spread neighbouring
//! texels over the chip's pipes and banks.

use core::fmt;

use super::amd_rotated::{ROTATED, Rotated};
use crate::surface::names::after;
use crate::surface::planner::Planner;
use crate::surface::{LayoutKind, LayoutOption, Result, SurfaceError};
use crate::swizzle::{OffsetBits, X, Y};

/// From version 1 on.
const VERSIONS: [&str; 5] = ["GFX9", "GFX10", "GFX10_RBPLUS", "GFX11", "GFX12"];

const S: u8 = 9;
const D: u8 = 10;
const S_X: u8 = 25;
const D_X: u8 = 26;
pub(super) const R_X: u8 = 27;
pub(super) const R_X_256K: u8 = 31;
/// Each mode's number, its name, and the logarithm of the size of its tile.
const MODES: [(u8, &str, u32); 10] = [
    (1, "256B_2D", 8),
    (2, "4K_2D", 12),
    (3, "64K_2D", 16),
    (4, "256K_2D", 18),
    (S, "64K_S", 16),
    (D, "64K_D", 16),
    (S_X, "64K_S_X", 16),
    (D_X, "64K_D_X", 16),
    (R_X, "64K_R_X", 16),
    (R_X_256K, "256K_R_X", 18),
];

/// The fields of a modifier. The last three are logarithms.
#[derive(Clone, Copy, Default)]
pub(in crate::surface) struct Amd {
    version: u8,
    mode: u8,
    pipes: u8,
    banks: u8,
    packers: u8,
}

impl LayoutKind {
    /// One of AMD's modifiers, without linking the other vendors' layouts.
    pub fn amd(modifier: u64) -> Result<Self> {
        const DCC: u64 = 1 << 13;
        let amd = Amd::from_modifier(modifier);
        let refusal = match amd.refusal() {
            _ if modifier & DCC != 0 => Some("AMD's compressed layout DCC"),
            _ if amd.modifier() != modifier => Some("unknown"),
            refusal => refusal,
        };
        let about =
            "AMD; modes that end in _X take pipes=, banks= (GFX9) and packers= as logarithms";
        let kind = Self {
            name: Amd::NAME,
            about,
            modifier: Some(modifier),
            options: &[LayoutOption::Pitch],
            plan,
        };
        refusal.map_or(Ok(kind), |what| Err(SurfaceError::Modifier { modifier, what }))
    }
}

fn plan(planner: &mut Planner) -> Result<u64> {
    let (amd, element) =
        (Amd::from_modifier(planner.kind.modifier.unwrap_or(0)), planner.element()?);
    let len = MODES.iter().find(|mode| mode.0 == amd.mode).map_or(16, |mode| mode.2);
    let mut bits = OffsetBits::of(amd.first_bits(element), element);
    if let Some(rotated) = amd.rotated() {
        planner.require_block(element < 4, "1, 2, 4 or 8 bytes in an R_X mode")?;
        bits.extend(rotated.bits[usize::from(element)]);
    } else {
        bits.interleave(&[Y, X], 22);
        if matches!(amd.mode, S_X | D_X) {
            let (pipes, banks) = (u32::from(amd.pipes), u32::from(amd.banks));
            (0..pipes).for_each(|bit| bits.fold(7 + 2 * pipes - bit, 8 + bit));
            (0..banks).for_each(|bit| bits.fold(7 + pipes + 2 * banks - bit, 8 + pipes + bit));
        }
        bits.truncate(len);
    }
    // A tile is square, or twice as wide as it is high.
    let height_bits = (len - u32::from(element)) / 2;
    planner.add_grid(&bits.pattern_of([1 << (len - height_bits), 1 << height_bits, 1]))
}

impl Amd {
    pub const NAME: &str = "AMD";

    pub fn from_modifier(modifier: u64) -> Self {
        let field = |first: u32, len: u32| ((modifier >> first) % (1 << len)) as u8;
        Self {
            version: field(0, 8),
            mode: field(8, 5),
            pipes: field(21, 3),
            banks: field(24, 3),
            packers: field(27, 3),
        }
    }

    pub fn modifier(self) -> u64 {
        let fields = [
            (self.version, 0),
            (self.mode, 8),
            (self.pipes, 21),
            (self.banks, 24),
            (self.packers, 27),
        ];
        fields
            .into_iter()
            .fold(0x02 << 56, |modifier, (value, first)| modifier | u64::from(value) << first)
    }

    /// Every layout that is covered, without fields that play no part.
    pub fn all() -> impl Iterator<Item = LayoutKind> {
        let modes = (1..=5)
            .flat_map(|version| MODES.map(|(mode, ..)| Self { version, mode, ..Self::default() }));
        let with_fields = modes.flat_map(|amd| {
            let counts = match amd.mode {
                S_X | D_X => [8, 8, 1],
                R_X | R_X_256K => [8, 1, 8],
                _ => [1; 3],
            };
            let pairs = (0..counts[0])
                .flat_map(move |pipes| (0..counts[1]).map(move |banks| (pipes, banks)));
            pairs.flat_map(move |(pipes, banks)| {
                (0..counts[2]).map(move |packers| Self { pipes, banks, packers, ..amd })
            })
        });
        with_fields.filter_map(|amd| LayoutKind::amd(amd.modifier()).ok())
    }

    /// Reads what [`Display`](fmt::Display) writes.
    pub fn parse(text: &str) -> Option<Self> {
        let mut words = text.split([' ', ',', ':']).filter(|word| !word.is_empty());
        let (version, mode) = (words.next()?, words.next()?);
        let mut amd = Self {
            version: VERSIONS.iter().position(|name| name.eq_ignore_ascii_case(version))? as u8 + 1,
            mode: MODES.iter().find(|known| known.1.eq_ignore_ascii_case(mode))?.0,
            ..Self::default()
        };
        for word in words {
            let fields = [
                ("pipes=", &mut amd.pipes),
                ("banks=", &mut amd.banks),
                ("packers=", &mut amd.packers),
            ];
            let (value, field) =
                fields.into_iter().find_map(|(name, field)| Some((after(word, name)?, field)))?;
            *field = value.parse().ok().filter(|&value| value < 8)?;
        }
        Some(amd)
    }

    /// What this is, if it is not covered.
    fn refusal(self) -> Option<&'static str> {
        let Self { version, pipes, banks, packers, .. } = self;
        let has_mode = match self.mode {
            1..=4 => version == 5,
            S | S_X => (1..=3).contains(&version),
            D | D_X => (1..=4).contains(&version),
            R_X => (2..=4).contains(&version),
            mode => mode == R_X_256K && version == 4,
        };
        let has_fields = (banks == 0 || version == 1) && (packers == 0 || matches!(version, 3 | 4));
        let is_known = match self.mode {
            S_X | D_X if version == 1 => banks <= 4 && pipes + banks <= 8,
            S_X | D_X => pipes <= 5,
            R_X | R_X_256K => self.rotated().is_some(),
            _ => true,
        };
        match (has_mode, has_fields && is_known) {
            (false, _) => Some("AMD's, with a mode that is not known for its version"),
            (true, false) => {
                Some("AMD's, with numbers of pipes, banks and packers whose pattern is not known")
            }
            (true, true) => None,
        }
    }

    fn rotated(self) -> Option<&'static Rotated> {
        // Two packers give the same pattern as one.
        let fields = (self.mode, self.pipes, if self.packers == 1 { 0 } else { self.packers });
        ROTATED.iter().find(|row| {
            row.versions.contains(&self.version) && (row.mode, row.pipes, row.packers) == fields
        })
    }

    /// The first 8 bits of the pattern, for elements of `2^element` bytes.
    fn first_bits(self, element: u8) -> &'static str {
        let (is_standard, is_rotated) = (matches!(self.mode, S | S_X), self.mode == R_X);
        match (element, self.version) {
            (0, _) if is_standard => "x0 x1 x2 x3 y0 y1 y2 y3",
            (1 | 2, _) if is_standard => "x0 x1 x2 x3 y0 y1 y2 x4",
            _ if is_standard => "x0 x1 x2 x3 y0 y1 x4 x5",
            (0, 2) if is_rotated => "x0 x1 x2 y1 y0 y2 x3 y4",
            (0, 3) if is_rotated => "x0 x1 x2 x3 y0 y1 y2 y3",
            (0, ..=3) => "x0 x1 x2 y1 y0 y2 x3 y3",
            (0, _) => "x0 x1 y0 x2 y1 y2 x3 y3",
            (1, ..=3) | (2, 2) => "x0 x1 x2 x3 y0 y1 y2 x4",
            (1, _) => "x0 x1 y0 x2 y1 x3 y2 x4",
            (2, 1) => "x0 x1 x2 x3 y0 x4 y1 y2",
            (2, 3) => "x0 x1 x2 x3 y0 y1 x4 y2",
            (2, _) => "x0 x1 x2 y0 x3 y1 x4 y2",
            (3, _) => "x0 x1 x2 x3 y0 x4 x5 y1",
            _ => "x0 x1 x2 x3 x4 y0 x5 y1",
        }
    }
}

/// Such as `GFX9 64K_S_X pipes=2 banks=1`.
impl fmt::Display for Amd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mode = MODES.iter().find(|mode| mode.0 == self.mode).map_or("", |mode| mode.1);
        write!(f, "{} {mode}", VERSIONS[usize::from(self.version) - 1])?;
        let fields = [("pipes", self.pipes), ("banks", self.banks), ("packers", self.packers)];
        fields
            .iter()
            .filter(|field| field.1 > 0)
            .try_for_each(|(name, value)| write!(f, " {name}={value}"))
    }
}
