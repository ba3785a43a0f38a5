//! `CheckFeatureSupport`. What concerns memory comes from the core's rules. Of the rest, nothing
//! optional is supported.

use std::ffi::c_void;

use tilemem::{
    Capabilities, Format, MAX_RESOURCE_SIZE, ResourceDesc, ResourceFlags, TextureLayout,
};

use crate::com::In;
use crate::convert;
use crate::error::{Error, Result, require};
use crate::list::check_list_type;
use crate::sys::*;

const FEATURE_LEVEL: D3D_FEATURE_LEVEL = D3D_FEATURE_LEVEL_12_1;
const ADDRESS_BITS: u32 = 48;
const YES: BOOL = 1;

pub fn check_feature_level(level: D3D_FEATURE_LEVEL) -> Result {
    match level {
        D3D_FEATURE_LEVEL_1_0_GENERIC | D3D_FEATURE_LEVEL_1_0_CORE => Ok(()),
        D3D_FEATURE_LEVEL_11_0
        | D3D_FEATURE_LEVEL_11_1
        | D3D_FEATURE_LEVEL_12_0
        | FEATURE_LEVEL => Ok(()),
        D3D_FEATURE_LEVEL_12_2 => Err(Error::Answer(DXGI_ERROR_UNSUPPORTED)),
        _ => Err(Error::Invalid("the feature level is not one of Direct3D 12")),
    }
}

/// The caller's structure, of a type that the feature decides.
pub struct Query {
    data: *mut c_void,
    size: u32,
}

impl Query {
    /// # Safety
    /// `data` is null, or is the structure of the feature, or at least `size` bytes.
    pub unsafe fn new(data: *mut c_void, size: u32) -> Self {
        Self { data, size }
    }

    /// For a structure that has inputs.
    fn edit<T>(self, edit: impl FnOnce(&mut T) -> Result) -> Result {
        require(self.size as usize == size_of::<T>(), "the size is not that of the structure")?;
        // SAFETY: promised when it was made.
        edit(unsafe { self.data.cast::<T>().as_mut() }.ok_or(Error::NULL)?)
    }

    /// For one that has none. It starts as zeros.
    fn fill<T: Default>(self, fill: impl FnOnce(&mut T)) -> Result {
        self.edit(|data| {
            *data = T::default();
            fill(data);
            Ok(())
        })
    }

    fn zero<T: Default>(self) -> Result {
        self.fill::<T>(|_| ())
    }

    /// The same for one whose only input is a node's index, which comes first.
    fn zero_for_node<T: Default>(self) -> Result {
        // SAFETY: each of these structures starts with the index.
        let node = |data: &T| unsafe { std::ptr::from_ref(data).cast::<u32>().read() };
        self.edit(|data: &mut T| {
            require(node(data) == 0, "the device has one node").map(|()| *data = T::default())
        })
    }
}

#[rustfmt::skip]
pub fn answer(device: &Capabilities, feature: D3D12_FEATURE, query: Query) -> Result {
    match feature {
        D3D12_FEATURE_D3D12_OPTIONS => query.fill(|it: &mut D3D12_FEATURE_DATA_D3D12_OPTIONS| {
            it.TiledResourcesTier = device.tier as _;
            it.StandardSwizzle64KBSupported = device.standard_swizzle.into();
            it.MaxGPUVirtualAddressBitsPerResource = MAX_RESOURCE_SIZE.ilog2();
            it.CrossAdapterRowMajorTextureSupported = YES;
            (it.ResourceHeapTier, it.ResourceBindingTier) = (2, 2);
        }),
        D3D12_FEATURE_D3D12_OPTIONS2 => query.fill(|it: &mut D3D12_FEATURE_DATA_D3D12_OPTIONS2| {
            // This tier is how Direct3D says that a part of a depth buffer can be copied.
            it.ProgrammableSamplePositionsTier = device.partial_copies.into();
        }),
        D3D12_FEATURE_D3D12_OPTIONS3 => query.fill(|it: &mut D3D12_FEATURE_DATA_D3D12_OPTIONS3| {
            it.CastingFullyTypedFormatSupported = YES;
            it.WriteBufferImmediateSupportFlags = D3D12_COMMAND_LIST_SUPPORT_FLAG_DIRECT
                | D3D12_COMMAND_LIST_SUPPORT_FLAG_COMPUTE
                | D3D12_COMMAND_LIST_SUPPORT_FLAG_COPY;
        }),
        D3D12_FEATURE_D3D12_OPTIONS4 => query.fill(|it: &mut D3D12_FEATURE_DATA_D3D12_OPTIONS4| {
            it.MSAA64KBAlignedTextureSupported = device.msaa_64kb_alignment.into();
        }),
        D3D12_FEATURE_D3D12_OPTIONS5 => query.fill(|it: &mut D3D12_FEATURE_DATA_D3D12_OPTIONS5| {
            it.SRVOnlyTiledResourceTier3 = (device.tier >= tilemem::Tier::Three).into();
        }),
        D3D12_FEATURE_D3D12_OPTIONS8 => query.fill(|it: &mut D3D12_FEATURE_DATA_D3D12_OPTIONS8| {
            it.UnalignedBlockTexturesSupported = YES;
        }),
        D3D12_FEATURE_D3D12_OPTIONS12 => query.fill(|it: &mut D3D12_FEATURE_DATA_D3D12_OPTIONS12| {
            (it.EnhancedBarriersSupported, it.RelaxedFormatCastingSupported) = (YES, YES);
        }),
        D3D12_FEATURE_D3D12_OPTIONS13 => query.fill(|it: &mut D3D12_FEATURE_DATA_D3D12_OPTIONS13| {
            it.UnrestrictedBufferTextureCopyPitchSupported = device.unrestricted_pitch.into();
            it.TextureCopyBetweenDimensionsSupported = YES;
        }),
        D3D12_FEATURE_D3D12_OPTIONS14 => query.fill(|it: &mut D3D12_FEATURE_DATA_D3D12_OPTIONS14| {
            it.WriteableMSAATexturesSupported = device.writable_msaa.into();
        }),
        D3D12_FEATURE_D3D12_OPTIONS16 => query.fill(|it: &mut D3D12_FEATURE_DATA_D3D12_OPTIONS16| {
            it.GPUUploadHeapSupported = device.gpu_upload_heaps.into();
        }),
        D3D12_FEATURE_D3D12_OPTIONS19 => query.fill(|it: &mut D3D12_FEATURE_DATA_D3D12_OPTIONS19| {
            // The least that a device may report.
            (it.SupportedSampleCountsWithNoOutputs, it.MaxViewDescriptorHeapSize) = (1, 1_000_000);
            it.MaxSamplerDescriptorHeapSize = 2048;
            it.MaxSamplerDescriptorHeapSizeWithStaticSamplers = 2048;
        }),
        D3D12_FEATURE_D3D12_TIGHT_ALIGNMENT => {
            query.fill(|it: &mut D3D12_FEATURE_DATA_TIGHT_ALIGNMENT| it.SupportTier = 1)
        }
        D3D12_FEATURE_EXISTING_HEAPS => {
            query.fill(|it: &mut D3D12_FEATURE_DATA_EXISTING_HEAPS| it.Supported = YES)
        }
        D3D12_FEATURE_GPU_VIRTUAL_ADDRESS_SUPPORT => {
            query.fill(|it: &mut D3D12_FEATURE_DATA_GPU_VIRTUAL_ADDRESS_SUPPORT| {
                it.MaxGPUVirtualAddressBitsPerResource = MAX_RESOURCE_SIZE.ilog2();
                it.MaxGPUVirtualAddressBitsPerProcess = ADDRESS_BITS;
            })
        }
        D3D12_FEATURE_FEATURE_LEVELS => query.edit(feature_levels),
        D3D12_FEATURE_FORMAT_INFO => query.edit(format_info),
        D3D12_FEATURE_FORMAT_SUPPORT => query.edit(|it| format_support(device, it)),
        D3D12_FEATURE_MULTISAMPLE_QUALITY_LEVELS => query.edit(|it| quality_levels(device, it)),
        D3D12_FEATURE_SHADER_MODEL => query.edit(|it: &mut D3D12_FEATURE_DATA_SHADER_MODEL| {
            let is_known = it.HighestShaderModel >= D3D_SHADER_MODEL_5_1;
            is_known.then(|| it.HighestShaderModel = D3D_SHADER_MODEL_5_1).ok_or(UNKNOWN)
        }),
        D3D12_FEATURE_ROOT_SIGNATURE => query.edit(|it: &mut D3D12_FEATURE_DATA_ROOT_SIGNATURE| {
            let known = D3D_ROOT_SIGNATURE_VERSION_1_0..=D3D_ROOT_SIGNATURE_VERSION_1_2;
            known.contains(&it.HighestVersion).then_some(()).ok_or(UNKNOWN)
        }),
        D3D12_FEATURE_COMMAND_QUEUE_PRIORITY => {
            query.edit(|it: &mut D3D12_FEATURE_DATA_COMMAND_QUEUE_PRIORITY| {
                it.PriorityForTypeIsSupported = check_list_type(it.CommandListType).is_ok().into();
                Ok(())
            })
        }

        // Zeros here describe a discrete adapter.
        D3D12_FEATURE_ARCHITECTURE => query.zero_for_node::<D3D12_FEATURE_DATA_ARCHITECTURE>(),
        D3D12_FEATURE_ARCHITECTURE1 => query.zero_for_node::<D3D12_FEATURE_DATA_ARCHITECTURE1>(),
        D3D12_FEATURE_SERIALIZATION => query.zero_for_node::<D3D12_FEATURE_DATA_SERIALIZATION>(),
        D3D12_FEATURE_PROTECTED_RESOURCE_SESSION_SUPPORT => query.zero_for_node::<D3D12_FEATURE_DATA_PROTECTED_RESOURCE_SESSION_SUPPORT>(),
        D3D12_FEATURE_PROTECTED_RESOURCE_SESSION_TYPE_COUNT => query.zero_for_node::<D3D12_FEATURE_DATA_PROTECTED_RESOURCE_SESSION_TYPE_COUNT>(),
        D3D12_FEATURE_PROTECTED_RESOURCE_SESSION_TYPES => query.zero_for_node::<D3D12_FEATURE_DATA_PROTECTED_RESOURCE_SESSION_TYPES>(),
        D3D12_FEATURE_D3D12_OPTIONS1 => query.zero::<D3D12_FEATURE_DATA_D3D12_OPTIONS1>(),
        D3D12_FEATURE_D3D12_OPTIONS6 => query.zero::<D3D12_FEATURE_DATA_D3D12_OPTIONS6>(),
        D3D12_FEATURE_D3D12_OPTIONS7 => query.zero::<D3D12_FEATURE_DATA_D3D12_OPTIONS7>(),
        D3D12_FEATURE_D3D12_OPTIONS9 => query.zero::<D3D12_FEATURE_DATA_D3D12_OPTIONS9>(),
        D3D12_FEATURE_D3D12_OPTIONS10 => query.zero::<D3D12_FEATURE_DATA_D3D12_OPTIONS10>(),
        D3D12_FEATURE_D3D12_OPTIONS11 => query.zero::<D3D12_FEATURE_DATA_D3D12_OPTIONS11>(),
        D3D12_FEATURE_D3D12_OPTIONS15 => query.zero::<D3D12_FEATURE_DATA_D3D12_OPTIONS15>(),
        D3D12_FEATURE_D3D12_OPTIONS17 => query.zero::<D3D12_FEATURE_DATA_D3D12_OPTIONS17>(),
        D3D12_FEATURE_D3D12_OPTIONS18 => query.zero::<D3D12_FEATURE_DATA_D3D12_OPTIONS18>(),
        D3D12_FEATURE_D3D12_OPTIONS20 => query.zero::<D3D12_FEATURE_DATA_D3D12_OPTIONS20>(),
        D3D12_FEATURE_D3D12_OPTIONS21 => query.zero::<D3D12_FEATURE_DATA_D3D12_OPTIONS21>(),
        D3D12_FEATURE_CROSS_NODE => query.zero::<D3D12_FEATURE_DATA_CROSS_NODE>(),
        D3D12_FEATURE_DISPLAYABLE => query.zero::<D3D12_FEATURE_DATA_DISPLAYABLE>(),
        D3D12_FEATURE_HARDWARE_COPY => query.zero::<D3D12_FEATURE_DATA_HARDWARE_COPY>(),
        D3D12_FEATURE_PREDICATION => query.zero::<D3D12_FEATURE_DATA_PREDICATION>(),
        D3D12_FEATURE_SHADER_CACHE => query.zero::<D3D12_FEATURE_DATA_SHADER_CACHE>(),
        _ => Err(UNKNOWN),
    }
}

/// Programs ask for the newest features and versions first, and take this to mean "too new".
const UNKNOWN: Error = Error::Answer(E_INVALIDARG);

fn feature_levels(query: &mut D3D12_FEATURE_DATA_FEATURE_LEVELS) -> Result {
    // SAFETY: the structure has the array's count.
    let asked = unsafe { In::new(query.pFeatureLevelsRequested).array(query.NumFeatureLevels) }?;
    require(!asked.is_empty(), "there must be a feature level to choose")?;
    let highest = asked.iter().copied().filter(|&level| level <= FEATURE_LEVEL).max();
    query.MaxSupportedFeatureLevel = highest.ok_or(Error::Answer(DXGI_ERROR_UNSUPPORTED))?;
    Ok(())
}

/// Direct3D 12 has no `R1_UNORM`, though DXGI has.
fn known_format(number: DXGI_FORMAT) -> Option<Format> {
    convert::format(number).ok().filter(|&format| format != Format::R1_UNORM)
}

fn format_info(query: &mut D3D12_FEATURE_DATA_FORMAT_INFO) -> Result {
    query.PlaneCount = known_format(query.Format).ok_or(UNKNOWN)?.plane_count() as u8;
    Ok(())
}

/// Says which resources can be created with the format.
fn format_support(device: &Capabilities, query: &mut D3D12_FEATURE_DATA_FORMAT_SUPPORT) -> Result {
    (query.Support1, query.Support2) = (0, 0);
    let format = known_format(query.Format).ok_or(Error::Answer(E_FAIL))?;
    let image = ResourceDesc::texture_2d(format, 8, 8);
    let uses = [
        (D3D12_FORMAT_SUPPORT1_BUFFER, ResourceDesc { format, ..ResourceDesc::buffer(8) }),
        (D3D12_FORMAT_SUPPORT1_TEXTURE1D, ResourceDesc::texture_1d(format, 8)),
        (D3D12_FORMAT_SUPPORT1_TEXTURE2D, image),
        (D3D12_FORMAT_SUPPORT1_TEXTURE3D, ResourceDesc::texture_3d(format, 8, 8, 8)),
        (D3D12_FORMAT_SUPPORT1_TEXTURECUBE, image.with_array_size(6)),
        (D3D12_FORMAT_SUPPORT1_MIP, image.with_mip_levels(2)),
        (D3D12_FORMAT_SUPPORT1_RENDER_TARGET, image.with_flags(ResourceFlags::ALLOW_RENDER_TARGET)),
        (D3D12_FORMAT_SUPPORT1_DEPTH_STENCIL, image.with_flags(ResourceFlags::ALLOW_DEPTH_STENCIL)),
        (D3D12_FORMAT_SUPPORT1_MULTISAMPLE_RENDERTARGET, image.with_sample_count(4)),
        (
            D3D12_FORMAT_SUPPORT1_TYPED_UNORDERED_ACCESS_VIEW,
            image.with_flags(ResourceFlags::ALLOW_UNORDERED_ACCESS),
        ),
    ];
    let possible = uses.into_iter().filter(|(_, desc)| device.layout(desc, false).is_ok());
    query.Support1 = possible.map(|(flag, _)| flag).sum();
    query.Support2 = if format.can_be_tiled() { D3D12_FORMAT_SUPPORT2_TILED } else { 0 };
    Ok(())
}

fn quality_levels(
    device: &Capabilities,
    query: &mut D3D12_FEATURE_DATA_MULTISAMPLE_QUALITY_LEVELS,
) -> Result {
    query.NumQualityLevels = 0;
    let format = known_format(query.Format).filter(|_| query.SampleCount != 0);
    let layout = match query.Flags & D3D12_MULTISAMPLE_QUALITY_LEVELS_FLAG_TILED_RESOURCE {
        0 => TextureLayout::Unknown,
        _ => TextureLayout::UndefinedSwizzle64Kb,
    };
    let desc = ResourceDesc::texture_2d(format.ok_or(Error::Answer(E_FAIL))?, 8, 8)
        .with_sample_count(query.SampleCount)
        .with_layout(layout);
    query.NumQualityLevels = (query.SampleCount == 1 || device.layout(&desc, false).is_ok()).into();
    Ok(())
}
