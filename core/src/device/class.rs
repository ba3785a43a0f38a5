//! The code in which buffers and textures differ.
//!
//! It is reached through a pointer that is chosen in the caller's own code. So firmware that only
//! ever describes buffers links neither the texture rules nor the format table, and firmware with
//! only plain 2D textures links only their patterns.

use core::mem::MaybeUninit;
use core::ops::Range;

use super::Options;
use crate::Format;
use crate::error::{Quantity, Result, Rule};
use crate::layout::{ResourceDesc, ResourceLayout, buffer_layout};
use crate::swizzle::{Pattern, standard};

type Room<'a> = &'a mut MaybeUninit<ResourceLayout>;

pub(super) struct Class {
    /// Checks the description of a resource that is reserved, or is not, and puts its layout in the
    /// room that it is given. Returned by value, the layout would be copied byte by byte.
    pub layout: for<'a> fn(&Options, &ResourceDesc, bool, Room<'a>) -> Result<&'a ResourceLayout>,
    /// The bytes of a subresource that may be mapped with a pointer, or without.
    pub mappable: fn(&ResourceLayout, u32, bool) -> Result<Range<usize>>,
    pub texel_facts: for<'d> fn(&Options<'d>, &ResourceLayout) -> TexelFacts<'d>,
}

/// What each copy needs to know of a texture, worked out when it is made.
#[derive(Clone, Copy, Default)]
pub(crate) struct TexelFacts<'d> {
    /// That of the first plane and that of the others, for those that can have tiles.
    pub patterns: [Option<&'d Pattern>; 2],
    pub has_24_bit_depth: bool,
}

impl Class {
    #[inline(always)]
    pub fn of(desc: &ResourceDesc) -> &'static Self {
        match desc.is_buffer() {
            true => &BUFFER,
            false if desc.sample_count == 1 && !desc.is_volume() => &PLAIN_TEXTURE,
            false => &ANY_TEXTURE,
        }
    }
}

static BUFFER: Class = Class {
    layout: |_, desc, reserved, room| Ok(room.write(buffer_layout(desc, reserved)?)),
    mappable: |layout, subresource, _| {
        Quantity::Subresource.below(subresource, 1u32)?;
        Ok(0..layout.stored_bytes() as usize)
    },
    texel_facts: |_, _| TexelFacts::default(),
};

static PLAIN_TEXTURE: Class = Class {
    layout: texture_layout,
    mappable: mappable_texels,
    texel_facts: |options, layout| {
        texel_facts(options, layout, |element, _, _| standard(element, 0, false))
    },
};

static ANY_TEXTURE: Class = Class {
    layout: texture_layout,
    mappable: mappable_texels,
    texel_facts: |options, layout| texel_facts(options, layout, standard),
};

fn texture_layout<'a>(
    options: &Options,
    desc: &ResourceDesc,
    reserved: bool,
    room: Room<'a>,
) -> Result<&'a ResourceLayout> {
    let layout = room.write(options.capabilities.texture_layout(desc, reserved)?);
    Rule::DevicePattern.broken_if(!options.patterns.iter().all(Pattern::suits_a_device))?;
    Ok(layout)
}

fn mappable_texels(layout: &ResourceLayout, index: u32, has_pointer: bool) -> Result<Range<usize>> {
    let (subresource, desc) = (layout.subresource(index)?, layout.desc());
    if layout.is_opaque() {
        Rule::MapMippedVolume.broken_if(desc.is_volume() && desc.mip_levels > 1)?;
        Rule::MapOpaque.broken_if(has_pointer)?;
    }
    Ok(subresource.offset as usize..(subresource.offset + subresource.stored_bytes) as usize)
}

fn texel_facts<'d>(
    options: &Options<'d>,
    layout: &ResourceLayout,
    standard: fn(u8, u8, bool) -> &'static Pattern,
) -> TexelFacts<'d> {
    let desc = layout.desc();
    let is_opaque = layout.is_opaque();
    let pattern = |plane| {
        let kind @ (bytes, samples, is_volume) =
            (desc.format.plane(plane).format.element_bytes(), desc.sample_count, desc.is_volume());
        let own = options.patterns.iter().find(|pattern| {
            is_opaque && kind == (pattern.element_bytes(), pattern.samples(), pattern.tile()[2] > 1)
        });
        let [element_bits, sample_bits] = [bytes, samples].map(|it| it.trailing_zeros() as u8);
        (bytes.is_power_of_two() && samples <= 16)
            .then(|| own.unwrap_or_else(|| standard(element_bits, sample_bits, is_volume)))
    };
    let has_24_bit_depth = desc.format.family() == Format::R24G8_TYPELESS;
    TexelFacts { patterns: [0, 1].map(pattern), has_24_bit_depth }
}
