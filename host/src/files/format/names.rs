//! The names that people give formats.

use std::str::FromStr;

use ktx2::Format as Vk;

use super::{TextureFormat, vulkan_name};
use crate::files::Problem;

/// Other names for the start of a format's name.
const ALIASES: &[(&str, &str)] = &[
    ("DXT1", "BC1"),
    ("DXT3", "BC2"),
    ("DXT5", "BC3"),
    ("ATI1", "BC4"),
    ("ATI2", "BC5"),
    ("RG8", "R8G8"),
    ("RGB8", "R8G8B8"),
    ("BGR8", "B8G8R8"),
    ("RGBA8", "R8G8B8A8"),
    ("BGRA8", "B8G8R8A8"),
    ("RG16", "R16G16"),
    ("RGBA16", "R16G16B16A16"),
    ("RGBA16F", "R16G16B16A16_FLOAT"),
    ("RGBA32F", "R32G32B32A32_FLOAT"),
    // An ETC2 decoder reads every ETC1 block.
    ("ETC1", "ETC2_R8G8B8"),
    ("ETC2", "ETC2_R8G8B8"),
    ("ETC2_RGB", "ETC2_R8G8B8"),
    ("ETC2_RGB8", "ETC2_R8G8B8"),
    ("ETC2_RGBA1", "ETC2_R8G8B8A1"),
    ("ETC2_RGBA", "ETC2_R8G8B8A8"),
    ("ETC2_RGBA8", "ETC2_R8G8B8A8"),
    ("EAC_RG11", "EAC_R11G11"),
    // DRM names channels from the highest bit, and DXGI from the lowest.
    ("GR88", "R8G8"),
    ("RGB565", "B5G6R5"),
    ("BGR565", "B5G6R5_UNORM_PACK16"),
    ("ARGB1555", "B5G5R5A1"),
    ("XRGB1555", "B5G5R5X1"),
    ("ARGB4444", "B4G4R4A4"),
    ("XRGB4444", "B4G4R4X4"),
    ("RGB888", "B8G8R8"),
    ("BGR888", "R8G8B8"),
    ("ARGB8888", "B8G8R8A8"),
    ("XRGB8888", "B8G8R8X8"),
    ("ABGR8888", "R8G8B8A8"),
    ("XBGR8888", "R8G8B8X8"),
    ("ARGB2101010", "A2R10G10B10_UNORM_PACK32"),
    ("XRGB2101010", "B10G10R10X2"),
    ("ABGR2101010", "R10G10B10A2"),
    ("XBGR2101010", "R10G10B10X2"),
    ("ABGR16161616F", "R16G16B16A16_FLOAT"),
    ("YUYV", "YUY2"),
];

/// Takes DXGI's, Vulkan's and DRM's names in any case, with or without their prefixes, and short
/// ones such as `BC7`, `RGBA8_SRGB` and `ETC1`. `UNORM` is implied.
impl FromStr for TextureFormat {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let upper = text.trim().to_ascii_uppercase().replace('-', "_");
        let name = upper.split_once("_FORMAT_").map_or(&*upper, |(_, name)| name);
        let name = name.strip_suffix("_BLOCK").unwrap_or(name);
        let srgb = || lookup(name.strip_suffix("_SRGB")?)?.srgb();
        let format = lookup(name).or_else(srgb).filter(|format| format.name() != "UNKNOWN");
        format.ok_or_else(|| Problem::UnknownFormat(text.chars().take(60).collect()))
    }
}

fn lookup(name: &str) -> Option<TextureFormat> {
    let exact = |name: &str| {
        let is_named = |format: &&Vk| vulkan_name(**format).eq_ignore_ascii_case(name);
        TextureFormat::named(name)
            .or_else(|| TextureFormat::from_vulkan(*Vk::ALL.iter().find(is_named)?))
    };
    let spelled_out = ALIASES.iter().filter_map(|(alias, start)| {
        let rest = name.strip_prefix(alias).filter(|it| it.is_empty() || it.starts_with('_'))?;
        Some(format!("{start}{rest}"))
    });
    let mut names = [name.to_owned()].into_iter().chain(spelled_out);
    names.find_map(|name| {
        ["", "_UNORM", "_UF16"].iter().find_map(|end| exact(&(name.clone() + end)))
    })
}
