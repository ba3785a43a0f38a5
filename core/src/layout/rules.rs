//! Direct3D's rules for a valid description, and the defaults that it fills in.

use super::{
    Dimension, MAX_RESOURCE_SIZE, MSAA_ALIGNMENT, ResourceDesc, ResourceFlags, ResourceLayout,
    SMALL_ALIGNMENT, TILE_SIZE, TextureLayout, small_tile_shape, tile_shape,
};
use crate::error::{Quantity, Result, Rule};
use crate::{Error, Format};

const TIGHT_BUFFER_ALIGNMENT: u32 = 8;

/// `D3D12_TILED_RESOURCES_TIER`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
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
}

impl Capabilities {
    /// Tier 4 with every option, but footprints keep the alignment that all hardware accepts.
    pub const DEFAULT: Self = Self {
        tier: Tier::Four,
        standard_swizzle: true,
        gpu_upload_heaps: true,
        extended_tiled_msaa: true,
        unrestricted_pitch: false,
    };

    /// The rules that depend on the device. All of them concern the two 64 KB layouts.
    pub(crate) fn check(&self, layout: &ResourceLayout, reserved: bool) -> Result {
        let desc = layout.desc();
        if !layout.texture_layout().is_64kb() {
            return Ok(());
        }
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

/// Checks a buffer's description, and fills in its alignment, layout and flags.
pub(super) fn resolve_buffer(desc: &ResourceDesc, reserved: bool) -> Result<ResourceDesc> {
    let layout = desc.layout.unwrap_or(TextureLayout::RowMajor);
    let flags = desc.flags.unwrap_or_default();
    let tight = check_tightness(layout, flags, reserved)?;
    check_buffer(desc, layout, flags)?;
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
    check_tightness(layout, flags, reserved)?;
    Rule::ReservedTextureLayout.broken_if(reserved && !layout.is_64kb())?;

    let mut resolved = ResourceDesc { layout: Some(layout), flags: Some(flags), ..*desc };
    resolved.mip_levels = check_texture_size(desc)?;
    check_texture_use(&resolved, flags)?;
    check_texture_layout(&resolved, layout, flags)?;
    resolved.alignment = texture_alignment(&resolved, layout, flags)? as u32;
    Ok(resolved)
}

/// Returns whether the flags ask for tight alignment.
#[inline(always)]
fn check_tightness(layout: TextureLayout, flags: ResourceFlags, reserved: bool) -> Result<bool> {
    let tight = flags.contains(ResourceFlags::USE_TIGHT_ALIGNMENT);
    Rule::TightAlignmentWithTiles.broken_if(tight && (reserved || layout.is_64kb())).map(|()| tight)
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
    let full_chain = desc.full_mip_levels();
    Quantity::MipLevels.at_most(desc.mip_levels, full_chain)?;
    let mip_levels = if desc.mip_levels == 0 { full_chain } else { desc.mip_levels };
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
    Rule::DepthStencilFlag
        .broken_if(depth_stencil && (render_target || desc.is_volume() || !holds_depth))?;

    Quantity::SampleCount.within(desc.sample_count, 1, 32)?;
    Rule::SampleCount.broken_if(!desc.sample_count.is_power_of_two())?;
    if desc.sample_count > 1 {
        Rule::MsaaShape.broken_if(!is_2d || desc.mip_levels != 1)?;
        Rule::MsaaFormat.broken_if(format.block() != [1, 1] || format.is_video())?;
        let shared =
            ResourceFlags::ALLOW_UNORDERED_ACCESS | ResourceFlags::ALLOW_SIMULTANEOUS_ACCESS;
        Rule::MsaaFlags.broken_if(!(render_target || depth_stencil) || flags.intersects(shared))?;
    }
    Ok(())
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
            desc.dimension != Dimension::Texture2D
                || (desc.mip_levels, desc.depth_or_array_size, desc.sample_count) != (1, 1, 1)
                || depth_stencil
                || desc.format.is_depth()
                || desc.format.is_video()
                || !flags.contains(ResourceFlags::ALLOW_CROSS_ADAPTER),
        ),
        _ => Ok(()),
    }
}

fn texture_alignment(
    desc: &ResourceDesc,
    layout: TextureLayout,
    flags: ResourceFlags,
) -> Result<u64> {
    let msaa = desc.sample_count > 1 && !layout.is_64kb();
    let (small, default) =
        if msaa { (TILE_SIZE, MSAA_ALIGNMENT) } else { (SMALL_ALIGNMENT, TILE_SIZE) };
    let may_be_small = || layout == TextureLayout::Unknown && is_small(desc, flags);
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
    let target = ResourceFlags::ALLOW_RENDER_TARGET | ResourceFlags::ALLOW_DEPTH_STENCIL;
    let format = desc.format.plane(0).format;
    let (shape, limit) = match desc.sample_count {
        1 if flags.intersects(target) => return false,
        1 => (small_tile_shape(format, desc.dimension), 16),
        samples => (tile_shape(format, desc.dimension, samples), 64),
    };
    shape.is_some_and(|shape| desc.mip_texels(0).to_tiles(shape).count() <= limit)
}
