//! Direct3D's rules for a valid description, and the defaults that it fills in.

use super::{
    Dimension, MAX_RESOURCE_SIZE, MSAA_ALIGNMENT, ResourceDesc, ResourceFlags, ResourceLayout,
    SMALL_ALIGNMENT, TILE_SIZE, TextureLayout, small_tile_shape, tile_shape,
};
use crate::error::{Quantity, Result, Rule};
use crate::{Error, Format};

const TIGHT_BUFFER_ALIGNMENT: u32 = 8;
/// The full chain of the largest texture. A smaller one may have as many: its last mips repeat.
const MAX_MIP_LEVELS: u32 = 15;

/// `D3D12_TILED_RESOURCES_TIER`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Tier {
    /// Buffers and 2D textures. Touching an unmapped tile is an error.
    One = 1,
    /// Unmapped tiles read as zero, and writes to them are dropped.
    Two = 2,
    /// Adds 3D textures.
    Three = 3,
    /// Adds arrays with mips smaller than a tile.
    Four = 4,
}

/// What a device supports. Turn things off to stand in for lesser hardware.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Capabilities {
    /// The tiled resources tier.
    pub tier: Tier,
    /// Textures can have the `StandardSwizzle64Kb` layout.
    pub standard_swizzle: bool,
    /// There are `GpuUpload` heaps.
    pub gpu_upload_heaps: bool,
    /// Tiled textures can have 2, 8 or 16 samples, and 4 samples of 16 bytes.
    pub extended_tiled_msaa: bool,
    /// A footprint's offset and pitch need only be multiples of the element size.
    pub unrestricted_pitch: bool,
    /// A multisampled texture of any size can ask for 64 KB alignment.
    pub msaa_64kb_alignment: bool,
    /// A multisampled texture can allow unordered access.
    pub writable_msaa: bool,
    /// A copy can cover a part of a depth-stencil or multisampled subresource.
    pub partial_copies: bool,
    /// Not Direct3D's: a row-major texture need not be cross-adapter. Such a frame buffer has no
    /// padding, lies on any heap that holds textures, and can be mapped with a pointer.
    pub frame_buffers: bool,
}

impl Capabilities {
    /// Tier 4 with every option of Direct3D's, but footprints keep the alignment that all
    /// hardware accepts.
    pub const DEFAULT: Self = Self {
        tier: Tier::Four,
        standard_swizzle: true,
        gpu_upload_heaps: true,
        extended_tiled_msaa: true,
        unrestricted_pitch: false,
        msaa_64kb_alignment: true,
        writable_msaa: true,
        partial_copies: true,
        frame_buffers: false,
    };

    /// Checks a description as a device with these capabilities does when it creates a resource.
    pub fn layout(&self, desc: &ResourceDesc, reserved: bool) -> Result<ResourceLayout> {
        match desc.is_buffer() {
            true => buffer_layout(desc, reserved),
            false => self.texture_layout(desc, reserved),
        }
    }

    pub(crate) fn texture_layout(
        &self,
        asked: &ResourceDesc,
        reserved: bool,
    ) -> Result<ResourceLayout> {
        check_asked_alignment(asked)?;
        let is_row_major = asked.layout == Some(TextureLayout::RowMajor);
        let frame_buffer_flags = (is_row_major && self.frame_buffers).then(ResourceFlags::empty);
        let desc = ResourceDesc { flags: asked.flags.or(frame_buffer_flags), ..*asked };
        let layout = ResourceLayout::of_texture(&desc, reserved)?;
        Rule::FrameBuffersUnsupported.broken_if(layout.is_frame_buffer() && !self.frame_buffers)?;
        let is_tiled = layout.texture_layout().is_64kb();
        if desc.sample_count > 1 {
            let writable = layout.flags().contains(ResourceFlags::ALLOW_UNORDERED_ACCESS);
            Rule::WritableMsaaUnsupported.broken_if(writable && !self.writable_msaa)?;
            let must_be_small =
                u64::from(desc.alignment) == TILE_SIZE && !is_tiled && !self.msaa_64kb_alignment;
            Rule::NotSmall.broken_if(must_be_small && !is_small(&desc, layout.flags()))?;
        }
        if is_tiled {
            self.check_tiled(&layout, reserved)?;
        }
        Ok(layout)
    }

    fn check_tiled(&self, layout: &ResourceLayout, reserved: bool) -> Result {
        let desc = layout.desc();
        let standard = layout.texture_layout() == TextureLayout::StandardSwizzle64Kb;
        Rule::StandardSwizzleUnsupported.broken_if(standard && !self.standard_swizzle)?;
        let follows_tier = reserved || !standard;
        Rule::VolumeBelowTier3
            .broken_if(follows_tier && desc.is_volume() && self.tier < Tier::Three)?;
        let basic_msaa =
            desc.sample_count == 1 || desc.sample_count == 4 && desc.format.element_bytes() < 16;
        Rule::TiledMsaaUnsupported.broken_if(!basic_msaa && !self.extended_tiled_msaa)?;

        if desc.array_size() == 1 || self.tier == Tier::Four && !standard {
            return Ok(());
        }
        let tile = layout.tile_texels();
        let whole_tiles =
            |mip| (0..2).all(|axis| desc.mip_texels(mip)[axis].is_multiple_of(tile[axis]));
        let guaranteed = match self.tier {
            Tier::One => (0..desc.mip_levels).all(whole_tiles),
            _ => layout.standard_mips() == desc.mip_levels,
        };
        Rule::ArrayWithSmallMips.broken_if(!guaranteed)
    }
}

impl Default for Capabilities {
    fn default() -> Self {
        Self::DEFAULT
    }
}

/// As [`Capabilities::layout`], for a buffer, whose rules are the same on every device.
#[inline]
pub(crate) fn buffer_layout(desc: &ResourceDesc, reserved: bool) -> Result<ResourceLayout> {
    check_asked_alignment(desc)?;
    ResourceLayout::of_buffer(desc, reserved)
}

/// Only a request can break this rule: what `GetDesc` returns has both the flag and an alignment,
/// and can still be asked for its footprints.
#[inline(always)]
pub(super) fn check_asked_alignment(desc: &ResourceDesc) -> Result {
    let tight = desc.flags.unwrap_or_default().contains(ResourceFlags::USE_TIGHT_ALIGNMENT);
    Rule::TightAlignmentGiven.broken_if(tight && desc.alignment != 0)
}

/// Checks a buffer's description, and fills in its alignment, layout and flags.
pub(super) fn resolve_buffer(desc: &ResourceDesc, reserved: bool) -> Result<ResourceDesc> {
    let layout = desc.layout.unwrap_or(TextureLayout::RowMajor);
    let flags = desc.flags.unwrap_or_default();
    check_buffer(desc, layout, flags)?;
    let cross_adapter = flags.contains(ResourceFlags::ALLOW_CROSS_ADAPTER);
    Rule::CrossAdapterShape.broken_if(cross_adapter && reserved)?;
    let tight = flags.contains(ResourceFlags::USE_TIGHT_ALIGNMENT) && !reserved && !cross_adapter;
    let alignment = if tight { TIGHT_BUFFER_ALIGNMENT } else { TILE_SIZE as u32 };
    if desc.alignment != 0 {
        Quantity::Alignment.exactly(desc.alignment, alignment)?;
    }
    Ok(ResourceDesc { alignment, layout: Some(layout), flags: Some(flags), ..*desc })
}

/// Checks a texture's description, and fills in its mip count, alignment, layout and flags.
pub(super) fn resolve_texture(desc: &ResourceDesc, reserved: bool) -> Result<ResourceDesc> {
    let natural =
        if reserved { TextureLayout::UndefinedSwizzle64Kb } else { TextureLayout::Unknown };
    let layout = desc.layout.unwrap_or(natural);
    let flags = desc.flags.unwrap_or_else(|| natural_flags(desc, layout));
    let tight = flags.contains(ResourceFlags::USE_TIGHT_ALIGNMENT);
    Rule::TightAlignmentWithTiles.broken_if(tight && layout.is_64kb())?;
    Rule::ReservedTextureLayout.broken_if(reserved && !layout.is_64kb())?;

    let mut resolved = ResourceDesc { layout: Some(layout), flags: Some(flags), ..*desc };
    resolved.mip_levels = check_texture_size(desc)?;
    check_texture_use(&resolved, flags)?;
    check_texture_layout(&resolved, layout, flags)?;
    if flags.contains(ResourceFlags::ALLOW_CROSS_ADAPTER) {
        Rule::CrossAdapterShape.broken_if(reserved || !is_one_image(&resolved, flags))?;
    }
    resolved.alignment = texture_alignment(&resolved, layout, flags)? as u32;
    Ok(resolved)
}

fn natural_flags(desc: &ResourceDesc, layout: TextureLayout) -> ResourceFlags {
    match (desc.sample_count > 1, desc.format.is_depth()) {
        (true, true) => ResourceFlags::ALLOW_DEPTH_STENCIL,
        (true, false) => ResourceFlags::ALLOW_RENDER_TARGET,
        _ if layout == TextureLayout::RowMajor => ResourceFlags::ALLOW_CROSS_ADAPTER,
        _ => ResourceFlags::empty(),
    }
}

fn check_buffer(desc: &ResourceDesc, layout: TextureLayout, flags: ResourceFlags) -> Result {
    Quantity::BufferSize.within(desc.width, 1, MAX_RESOURCE_SIZE)?;
    let counts = [desc.height, desc.depth_or_array_size, desc.mip_levels, desc.sample_count];
    Rule::BufferShape
        .broken_if(!matches!(counts, [1, 1, 1, 1]) || desc.format != Format::UNKNOWN)?;
    Rule::BufferLayout.broken_if(layout != TextureLayout::RowMajor)?;
    let for_textures =
        ResourceFlags::ALLOW_DEPTH_STENCIL | ResourceFlags::ALLOW_SIMULTANEOUS_ACCESS;
    Rule::BufferFlags.broken_if(flags.intersects(for_textures))
}

/// Returns the number of mips.
fn check_texture_size(desc: &ResourceDesc) -> Result<u32> {
    let (max_width, max_height, third) = match desc.dimension {
        Dimension::Texture1D => (16384, 1, Quantity::ArraySize),
        Dimension::Texture3D => (2048, 2048, Quantity::Depth),
        _ => (16384, 16384, Quantity::ArraySize),
    };
    Quantity::Width.within(desc.width, 1, max_width)?;
    Quantity::Height.within(desc.height, 1, max_height)?;
    third.within(desc.depth_or_array_size, 1, 2048)?;
    Quantity::MipLevels.at_most(desc.mip_levels, MAX_MIP_LEVELS)?;
    let mip_levels = if desc.mip_levels == 0 { desc.full_mip_levels() } else { desc.mip_levels };
    let subresources = mip_levels * desc.array_size() * desc.format.plane_count();
    Quantity::SubresourceCount.at_most(subresources, 30720u32)?;
    Ok(mip_levels)
}

/// The rules of formats, samples and flags.
fn check_texture_use(desc: &ResourceDesc, flags: ResourceFlags) -> Result {
    let format = desc.format;
    let is_2d = desc.dimension == Dimension::Texture2D;
    Rule::TextureWithoutFormat.broken_if(format == Format::UNKNOWN)?;
    Rule::Compressed1D
        .broken_if(format.is_compressed() && desc.dimension == Dimension::Texture1D)?;
    if format.is_planar_video() {
        Rule::PlanarVideoShape.broken_if(!is_2d || desc.mip_levels != 1)?;
        Quantity::Width.aligned(desc.width, format.block()[0])?;
        Quantity::Height.aligned(desc.height, format.block()[1])?;
    }

    let render_target = flags.contains(ResourceFlags::ALLOW_RENDER_TARGET);
    let depth_stencil = flags.contains(ResourceFlags::ALLOW_DEPTH_STENCIL);
    let holds_depth =
        format.is_depth() || matches!(format.family(), Format::R16_TYPELESS | Format::R32_TYPELESS);
    let written = ResourceFlags::ALLOW_RENDER_TARGET | ResourceFlags::ALLOW_UNORDERED_ACCESS;
    let simultaneous = ResourceFlags::ALLOW_SIMULTANEOUS_ACCESS;
    Rule::DepthStencilFlag.broken_if(
        depth_stencil
            && (flags.intersects(written | simultaneous) || desc.is_volume() || !holds_depth),
    )?;
    let unsampled = ResourceFlags::ALLOW_DEPTH_STENCIL
        | ResourceFlags::VIDEO_DECODE_REFERENCE_ONLY
        | ResourceFlags::VIDEO_ENCODE_REFERENCE_ONLY;
    Rule::TextureFlags.broken_if(
        flags.contains(ResourceFlags::RAYTRACING_ACCELERATION_STRUCTURE)
            || flags.contains(ResourceFlags::DENY_SHADER_RESOURCE) && !flags.intersects(unsampled),
    )?;

    Quantity::SampleCount.within(desc.sample_count, 1, 32)?;
    Rule::SampleCount.broken_if(!desc.sample_count.is_power_of_two())?;
    if desc.sample_count > 1 {
        Rule::MsaaShape.broken_if(!is_2d || desc.mip_levels != 1)?;
        Rule::MsaaFormat.broken_if(format.block() != [1, 1] || format.is_video())?;
        Rule::MsaaFlags
            .broken_if(!(render_target || depth_stencil) || flags.contains(simultaneous))?;
    }
    let has_blocks = format.block() != [1, 1] && !format.is_video();
    Rule::WritableFormat.broken_if(flags.intersects(written) && (has_blocks || format.is_depth()))
}

fn check_texture_layout(
    desc: &ResourceDesc,
    layout: TextureLayout,
    flags: ResourceFlags,
) -> Result {
    let depth_stencil = flags.contains(ResourceFlags::ALLOW_DEPTH_STENCIL);
    if layout.is_64kb() {
        Rule::Tiled1D.broken_if(desc.dimension == Dimension::Texture1D)?;
        if !desc.format.can_be_tiled() {
            return Err(Error::FormatCannotBeTiled(desc.format));
        }
        Quantity::SampleCount.at_most(desc.sample_count, 16u32)?;
    }
    match layout {
        TextureLayout::StandardSwizzle64Kb => {
            Rule::StandardSwizzleUse.broken_if(desc.sample_count > 1 || depth_stencil)
        }
        TextureLayout::RowMajor => Rule::RowMajorTexture.broken_if(
            !is_one_image(desc, flags) || desc.format.is_depth() || desc.format.is_video(),
        ),
        _ => Ok(()),
    }
}

/// Whether a texture is 2D, with one mip, layer and sample, and is no depth buffer.
fn is_one_image(desc: &ResourceDesc, flags: ResourceFlags) -> bool {
    desc.dimension == Dimension::Texture2D
        && (desc.mip_levels, desc.depth_or_array_size, desc.sample_count) == (1, 1, 1)
        && !flags.contains(ResourceFlags::ALLOW_DEPTH_STENCIL)
}

fn texture_alignment(
    desc: &ResourceDesc,
    layout: TextureLayout,
    flags: ResourceFlags,
) -> Result<u64> {
    let msaa = desc.sample_count > 1 && !layout.is_64kb();
    let (small, default) =
        if msaa { (TILE_SIZE, MSAA_ALIGNMENT) } else { (SMALL_ALIGNMENT, TILE_SIZE) };
    // Whether a large multisampled texture may have it is for the device to say.
    let may_be_small = || layout == TextureLayout::Unknown && (msaa || is_small(desc, flags));
    match u64::from(desc.alignment) {
        0 if flags.contains(ResourceFlags::USE_TIGHT_ALIGNMENT) && may_be_small() => Ok(small),
        0 => Ok(default),
        asked if asked == small => Rule::NotSmall.broken_if(!may_be_small()).map(|()| small),
        MSAA_ALIGNMENT if !layout.is_64kb() => Ok(MSAA_ALIGNMENT),
        asked => Quantity::Alignment.exactly(asked, default).map(|()| default),
    }
}

/// Whether mip 0 of one layer takes few enough tiles of the smaller alignment.
fn is_small(desc: &ResourceDesc, flags: ResourceFlags) -> bool {
    let never_small = ResourceFlags::ALLOW_RENDER_TARGET
        | ResourceFlags::ALLOW_DEPTH_STENCIL
        | ResourceFlags::ALLOW_CROSS_ADAPTER;
    let (format, texels) = (desc.format.plane(0).format, desc.mip_texels(0));
    let (shape, tiles, tile_size) = match desc.sample_count {
        1 if flags.intersects(never_small) => return false,
        1 => (small_tile_shape(format, desc.dimension), 16, SMALL_ALIGNMENT),
        samples => (tile_shape(format, desc.dimension, samples), 64, TILE_SIZE),
    };
    match shape.filter(|_| !desc.is_volume()) {
        Some(shape) => texels.to_tiles(shape).count() <= tiles,
        // Drivers store a flat volume in flat tiles, and 96-bit texels in none, so bytes count.
        None => {
            let element_bytes = u64::from(format.element_bytes() * desc.sample_count);
            texels.to_elements(format.block()).count() * element_bytes <= tiles * tile_size
        }
    }
}
