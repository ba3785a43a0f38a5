//! Kinds of layout by name and by modifier.

use core::fmt;
use core::str::FromStr;

use super::drm::amd::Amd;
use super::drm::{broadcom, grids};
use super::{LayoutKind, Result, SurfaceError};

/// `drm_fourcc.h` also has a name for each block height of NVIDIA's.
const GOBS: [&str; 6] = ["ONE", "TWO", "FOUR", "EIGHT", "SIXTEEN", "THIRTYTWO"];

impl LayoutKind {
    /// Every kind. SAND is listed without a column height, and AMD's without the parameters that play
    /// no part.
    pub fn all() -> impl Iterator<Item = Self> {
        let nvidia = (0..6).map(Self::nvidia_block_linear);
        let sand = [32, 64, 128, 256].map(|width| Self::broadcom_sand(width, 0));
        let with_parameters = nvidia.chain(sand).flatten().chain(Amd::all());
        Self::CONSTANTS.iter().copied().chain(with_parameters)
    }

    /// The kind that a DRM format modifier names, or what it is that is not covered.
    pub fn from_modifier(modifier: u64) -> Result<Self> {
        if let Some(kind) = Self::CONSTANTS.iter().find(|kind| kind.modifier == Some(modifier)) {
            return Ok(*kind);
        }
        let (vendor, code) = (modifier >> 56, modifier % (1 << 56));
        let what = match (vendor, code) {
            (0x02, _) => return Self::amd(modifier),
            // The second range adds a page kind that changes nothing.
            (0x03, 0x10..=0x15 | 0xfe010..=0xfe015) => {
                return Self::nvidia_block_linear(code as u32 % 16);
            }
            (0x07, ..0x1_0000_0000) if matches!(code % 256, 2..=5) => {
                return Self::broadcom_sand(8 << (code % 256), code as u32 >> 8);
            }
            (0x00, 0xff_ffff_ffff_ffff) => "DRM_FORMAT_MOD_INVALID, which names no layout",
            (0x01, 4..=17) => "one of Intel's compressed layouts (CCS)",
            (0x03, _) if code & 0x10 != 0 && code >> 23 & 7 != 0 => {
                "NVIDIA's compressed block linear"
            }
            (0x03, _) if code & 0x10 != 0 => {
                "NVIDIA's block linear with another page kind or sector layout"
            }
            (0x05, 1) => "Qualcomm's compressed layout (UBWC)",
            (0x05, _) => "one of Qualcomm's layouts",
            (0x06, 3 | 4) => "one of Vivante's split layouts",
            (0x06, 0x1_0000_0000_0000..) => {
                "one of Vivante's layouts with tile status or compression"
            }
            (0x08, _) if code >> 52 == 0 => "Arm's compressed layout AFBC",
            (0x08, _) if code >> 52 == 2 => "Arm's compressed layout AFRC",
            (0x0a, _) => "Amlogic's compressed layout",
            (0x0b, _) if code >> 8 & 0xff != 0 => "MediaTek's compressed layout",
            (0x0b, _) if code >> 16 & 0xff != 0 => "one of MediaTek's 10-bit layouts",
            (0x0c, 2) => "Apple's compressed layout",
            _ => "unknown",
        };
        Err(SurfaceError::Modifier { modifier, what })
    }
}

/// Reads a name in any case, with or without the prefix of its macro, or a modifier as a number.
impl FromStr for LayoutKind {
    type Err = SurfaceError;

    fn from_str(text: &str) -> Result<Self> {
        let prefixes = ["DRM_FORMAT_MOD_", "I915_FORMAT_MOD_", "INTEL_"];
        let text = text.trim();
        let name = prefixes.iter().find_map(|prefix| after(text, prefix)).unwrap_or(text);
        if let Some(kind) = Self::CONSTANTS.iter().find(|kind| kind.name.eq_ignore_ascii_case(name))
        {
            return Ok(*kind);
        }
        let has = |word: &str| {
            name.as_bytes()
                .windows(word.len())
                .any(|part| part.eq_ignore_ascii_case(word.as_bytes()))
        };
        if ["CCS", "DCC", "FBC", "AFRC", "COMPRESSED"].into_iter().any(has) {
            return Err(SurfaceError::CompressedName);
        }
        with_parameters(name).unwrap_or(Err(SurfaceError::UnknownName))
    }
}

fn with_parameters(name: &str) -> Option<Result<LayoutKind>> {
    let argument = |rest: &str| rest.strip_prefix('(')?.strip_suffix(')')?.trim().parse().ok();
    if let Some(rest) = after(name, grids::NVIDIA_NAME) {
        let is_named =
            |word| after(rest, "_").and_then(|rest| after(after(rest, word)?, "_GOB")) == Some("");
        let named = || GOBS.into_iter().position(is_named).map(|bits| bits as u32);
        return argument(rest).or_else(named).map(LayoutKind::nvidia_block_linear);
    }
    if let Some(rest) = after(name, broadcom::SAND_NAME) {
        let (width, rest) = rest.split_at(rest.find('_').unwrap_or(rest.len()));
        let height = if rest.is_empty() { 0 } else { argument(after(rest, "_COL_HEIGHT")?)? };
        return Some(LayoutKind::broadcom_sand(width.parse().ok()?, height));
    }
    let modifier = match (after(name, "AMD"), after(name, "0x")) {
        (Some(rest), _) => Amd::parse(rest)?.modifier(),
        (_, Some(digits)) => u64::from_str_radix(digits, 16).ok()?,
        _ => name.parse().ok()?,
    };
    Some(LayoutKind::from_modifier(modifier))
}

/// The rest of `text`, if it starts with `prefix` in any case.
pub(super) fn after<'t>(text: &'t str, prefix: &str) -> Option<&'t str> {
    let (start, rest) = text.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix).then_some(rest)
}

/// Writes a name that [`str::parse`] reads.
impl fmt::Display for LayoutKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let modifier = self.modifier.unwrap_or(0);
        f.write_str(self.name)?;
        match self.name {
            grids::NVIDIA_NAME => write!(f, "({})", modifier % 16),
            broadcom::SAND_NAME => match broadcom::sand_columns(modifier) {
                [width, 0] => write!(f, "{width}"),
                [width, height] => write!(f, "{width}_COL_HEIGHT({height})"),
            },
            Amd::NAME => write!(f, " {}", Amd::from_modifier(modifier)),
            _ => Ok(()),
        }
    }
}

impl fmt::Debug for LayoutKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
