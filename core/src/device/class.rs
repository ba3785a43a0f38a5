//! The rules in which buffers and textures differ.
//!
//! They are reached through a pointer that is chosen in the caller's own code. So firmware that
//! only ever describes buffers links neither the texture rules nor the format table.

use super::Options;
use crate::error::{Quantity, Result, Rule};
use crate::layout::{ResourceDesc, ResourceLayout, TextureLayout};
use crate::swizzle::Pattern;

pub(super) struct Class {
    /// Checks the description of a resource that is reserved, or is not.
    pub layout: fn(&Options, &ResourceDesc, bool) -> Result<ResourceLayout>,
    /// The offset and length of a subresource that may be mapped with a pointer, or without.
    pub mappable: fn(&ResourceLayout, u32, bool) -> Result<(usize, usize)>,
}

impl Class {
    #[inline(always)]
    pub fn of(desc: &ResourceDesc) -> &'static Self {
        if desc.is_buffer() { &BUFFER } else { &TEXTURE }
    }
}

static BUFFER: Class = Class {
    layout: |_, desc, reserved| ResourceLayout::of_buffer(desc, reserved),
    mappable: |layout, subresource, _| {
        Quantity::Subresource.below(subresource, 1u32)?;
        Ok((0, layout.stored_bytes() as usize))
    },
};

static TEXTURE: Class = Class { layout: texture_layout, mappable: mappable_texels };

fn texture_layout(
    options: &Options,
    desc: &ResourceDesc,
    reserved: bool,
) -> Result<ResourceLayout> {
    let layout = ResourceLayout::of_texture(desc, reserved)?;
    options.capabilities.check(&layout, reserved)?;
    Rule::DevicePattern.broken_if(!options.patterns.iter().all(Pattern::suits_a_device))?;
    Ok(layout)
}

fn mappable_texels(
    layout: &ResourceLayout,
    index: u32,
    with_pointer: bool,
) -> Result<(usize, usize)> {
    let (subresource, desc) = (layout.subresource(index)?, layout.desc());
    if layout.texture_layout() != TextureLayout::StandardSwizzle64Kb {
        Rule::MapMippedVolume.broken_if(desc.is_volume() && desc.mip_levels > 1)?;
        Rule::MapOpaque.broken_if(with_pointer)?;
    }
    Ok((subresource.offset as usize, subresource.stored_bytes as usize))
}
