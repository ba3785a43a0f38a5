//! Where an uncompressed texel has its channels, and what kind of number they are.

use half::f16;

/// Some bits of a little-endian texel: 1 to 32 of them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::files) struct Field {
    pub shift: u32,
    pub bits: u32,
    /// Whether it is a two's-complement integer.
    pub is_signed: bool,
}

impl Field {
    pub const fn unsigned(shift: u32, bits: u32) -> Self {
        Self { shift, bits, is_signed: false }
    }

    /// All its bits set.
    pub const fn ones(self) -> u32 {
        u32::MAX >> (32 - self.bits)
    }

    pub const fn get(self, texel: u128) -> u32 {
        (texel >> self.shift) as u32 & self.ones()
    }

    /// A texel with nothing but this value.
    pub const fn place(self, value: u32) -> u128 {
        ((value & self.ones()) as u128) << self.shift
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::files) enum Number {
    Unorm,
    /// `Unorm`, with colours that are sRGB-encoded.
    Srgb,
    Snorm,
    Uint,
    Sint,
    Float,
    Typeless,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::files) struct Packing {
    /// At most 16.
    pub bytes: usize,
    /// Red, green, blue and alpha. In a grey texel the first three are the same field.
    pub channels: [Option<Field>; 4],
    pub number: Number,
}

impl Packing {
    /// From a name such as DXGI's `B5G6R5_UNORM`, whose channels start at the lowest bit, or
    /// Vulkan's `R5G6B5_UNORM_PACK16`, whose channels start at the highest. Depth counts as red.
    pub fn from_name(name: &str) -> Option<Self> {
        let (name, is_reversed) = name.split_once("_PACK").map_or((name, false), |it| (it.0, true));
        let (layout, number) = name.split_once('_')?;
        let number = match number {
            "UNORM" => Number::Unorm,
            "UNORM_SRGB" | "SRGB" => Number::Srgb,
            "SNORM" => Number::Snorm,
            "UINT" => Number::Uint,
            "SINT" => Number::Sint,
            "FLOAT" | "SFLOAT" => Number::Float,
            "TYPELESS" => Number::Typeless,
            _ => return None,
        };
        let widths = layout.split(char::is_alphabetic).skip(1);
        let mut fields: Vec<_> = layout.matches(char::is_alphabetic).zip(widths).collect();
        if is_reversed {
            fields.reverse();
        }
        let (mut channels, mut shift) = ([None; 4], 0);
        for (letter, bits) in fields {
            let bits = bits.parse().ok().filter(|bits| (1..=32).contains(bits))?;
            if letter != "X" {
                let channel = if letter == "D" { 0 } else { "RGBA".find(letter)? };
                channels[channel] = Some(number.field(shift, bits));
            }
            shift += bits;
        }
        shift.is_multiple_of(8).then_some(Self { bytes: shift as usize / 8, channels, number })
    }

    /// Samples of equal size as images have them: grey, grey and alpha, RGB or RGBA.
    pub fn of_samples(count: usize, sample_bytes: usize, number: Number) -> Self {
        let samples = match count {
            1 => [Some(0), None, None, None],
            2 => [Some(0), Some(0), Some(0), Some(1)],
            _ => [Some(0), Some(1), Some(2), (count > 3).then_some(3)],
        };
        let bits = 8 * sample_bytes as u32;
        let channels = samples.map(|index| Some(number.field(index? * bits, bits)));
        Self { bytes: count * sample_bytes, channels, number }
    }

    /// Whether every texel of `other` can be told from every other in this packing.
    pub fn holds(&self, other: &Self) -> bool {
        let is_wide_enough = |own, needed| own == needed || own > needed && self.is_unorm();
        self.number == other.number && self.all_widths(other, is_wide_enough)
    }

    /// Whether it has each channel of `other`, with as many bits.
    pub fn has_widths_of(&self, other: &Self) -> bool {
        self.all_widths(other, |own, needed| own == needed)
    }

    fn all_widths(&self, other: &Self, suits: impl Fn(u32, u32) -> bool) -> bool {
        self.channels.iter().zip(other.channels).all(|(own, needed)| {
            needed.is_none_or(|needed| own.is_some_and(|own| suits(own.bits, needed.bits)))
        })
    }

    pub const fn is_unorm(&self) -> bool {
        matches!(self.number, Number::Unorm | Number::Srgb)
    }

    /// The bits that stand for 1 in a field.
    pub fn one(&self, field: Field) -> u32 {
        match self.number {
            Number::Uint | Number::Sint | Number::Float => self.bits_of(field, 1.0),
            _ => field.ones() >> u32::from(field.is_signed),
        }
    }

    /// The float in a field, or else its integer, not normalised.
    #[inline]
    pub fn value_of(&self, field: Field, bits: u32) -> f64 {
        let unused = 32 - field.bits;
        match (self.number, field.bits) {
            (Number::Float, 32) => f32::from_bits(bits).into(),
            (Number::Float, _) => f16::from_bits((bits << dropped_bits(field)) as u16).into(),
            _ if field.is_signed => ((bits << unused).cast_signed() >> unused).into(),
            _ => bits.into(),
        }
    }

    /// The inverse of [`value_of`](Self::value_of), which rounds to the nearest.
    #[inline]
    pub fn bits_of(&self, field: Field, value: f64) -> u32 {
        match (self.number, field.bits) {
            (Number::Float, 32) => (value as f32).to_bits(),
            (Number::Float, _) => {
                let half = u32::from(f16::from_f64(value).to_bits());
                (half + (1 << dropped_bits(field) >> 1)) >> dropped_bits(field)
            }
            _ if field.is_signed => (value.round_ties_even() as i32).cast_unsigned(),
            _ => value.round_ties_even() as u32,
        }
    }
}

impl Number {
    const fn field(self, shift: u32, bits: u32) -> Field {
        Field { shift, bits, is_signed: matches!(self, Self::Snorm | Self::Sint) }
    }
}

/// Floats of 10 and 11 bits are halves without the sign, and without so many of the lowest bits.
const fn dropped_bits(field: Field) -> u32 {
    15u32.saturating_sub(field.bits)
}

#[inline]
pub(in crate::files) fn load(texel: &[u8]) -> u128 {
    match *texel {
        [a] => a.into(),
        [a, b] => u16::from_le_bytes([a, b]).into(),
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        _ => texel.iter().rev().fold(0, |value, &byte| value << 8 | u128::from(byte)),
    }
}

#[inline]
pub(in crate::files) fn store(value: u128, texel: &mut [u8]) {
    match texel.len() {
        4 => texel.copy_from_slice(&(value as u32).to_le_bytes()),
        len => texel.copy_from_slice(&value.to_le_bytes()[..len]),
    }
}
