//! The formats that a texture file can have: DXGI's, and those that only other APIs know.

mod names;
mod packing;
mod repack;
mod vulkan;

use std::fmt;
use std::sync::LazyLock;

use ktx2::Format as Vk;
pub(super) use packing::{Field, Number, Packing, load, store};
pub(super) use repack::Repack;
use tilemem::Format;

use super::Swizzle;

/// A DXGI format, or one that Direct3D lacks, such as ASTC, ETC or 24-bit RGB.
///
/// ```
/// use tilemem_host::files::TextureFormat;
///
/// let astc: TextureFormat = "astc_10x8".parse()?;
/// assert_eq!((astc.name(), astc.block(), astc.dxgi()), ("ASTC_10x8_UNORM", [10, 8], None));
/// assert_eq!("XRGB8888".parse::<TextureFormat>()?, tilemem::Format::B8G8R8X8_UNORM.into());
/// # Ok::<(), tilemem_host::files::Problem>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct TextureFormat(u16);

struct Row {
    name: String,
    dxgi: Option<Format>,
    vulkan: Option<Vk>,
    block: [u32; 2],
    bytes: Option<u32>,
    packing: Option<Packing>,
}

/// Formats of Linux framebuffers that neither DXGI nor Vulkan has, named as DXGI would.
const PADDED: [&str; 5] = [
    "R8G8B8X8_UNORM",
    "B5G5R5X1_UNORM",
    "B4G4R4X4_UNORM",
    "R10G10B10X2_UNORM",
    "B10G10R10X2_UNORM",
];

/// DXGI's formats come first, in the order of [`Format::ALL`].
static ROWS: LazyLock<Vec<Row>> = LazyLock::new(|| {
    let dxgi = Format::ALL.iter().map(|&format| {
        let name = format!("{format:?}");
        Row {
            dxgi: Some(format),
            vulkan: vulkan::EQUALS.iter().find(|pair| pair.1 == format).map(|pair| pair.0),
            block: format.block(),
            bytes: format.bytes_per_block(),
            packing: Packing::from_name(&name).filter(|_| !format.has_stencil()),
            name,
        }
    });
    let vulkan = Vk::ALL.iter().filter(|&&format| dxgi_equal(format).is_none());
    let vulkan = vulkan.filter_map(|&format| Row::named(vulkan_name(format), Some(format)));
    let padded = PADDED.iter().filter_map(|&name| Row::named(name.into(), None));
    dxgi.chain(vulkan).chain(padded).collect()
});

impl Row {
    /// `None` unless the name is that of a 2D ASTC, an ETC or a plain format.
    fn named(name: String, vulkan: Option<Vk>) -> Option<Self> {
        let packing = Packing::from_name(&name);
        let (block, bytes) = match name.split('_').collect::<Vec<_>>()[..] {
            ["ASTC", block, _] => {
                let (width, height) = block.split_once('x')?;
                ([width.parse().ok()?, height.parse().ok()?], 16)
            }
            ["ETC2", "R8G8B8A8", _] | ["EAC", "R11G11", _] => ([4, 4], 16),
            ["ETC2" | "EAC", ..] => ([4, 4], 8),
            _ => ([1, 1], packing?.bytes as u32),
        };
        Some(Self { name, dxgi: None, vulkan, block, bytes: Some(bytes), packing })
    }
}

fn dxgi_equal(format: Vk) -> Option<Format> {
    vulkan::EQUALS.iter().find(|pair| pair.0 == format).map(|pair| pair.1)
}

/// Without `VK_FORMAT_` and `_BLOCK`.
pub(super) fn vulkan_name(format: Vk) -> String {
    match Vk::ALL.contains(&format) {
        true => format!("{format:?}").replace("_BLOCK", ""),
        false => format!("VkFormat {}", format.value()),
    }
}

impl TextureFormat {
    /// Every format.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..ROWS.len() as u16).map(Self)
    }

    /// DXGI's name for it, or else Vulkan's.
    pub fn name(self) -> &'static str {
        &self.row().name
    }

    /// The DXGI format with the same bytes.
    pub fn dxgi(self) -> Option<Format> {
        self.row().dxgi
    }

    /// Width and height of a block in texels.
    pub fn block(self) -> [u32; 2] {
        self.row().block
    }

    /// Bytes in a block, which for most formats is a texel. Planar formats have none.
    pub fn bytes_per_block(self) -> Option<u32> {
        self.row().bytes
    }

    /// Whether it is a BC, ASTC, ETC or EAC format.
    pub fn is_compressed(self) -> bool {
        self.block()[1] >= 4
    }

    /// The format with the same bytes whose colours are sRGB-encoded, which may be this one.
    pub fn srgb(self) -> Option<Self> {
        let name = self.name();
        let names = [name.into(), format!("{name}_SRGB"), name.replace("_UNORM", "_SRGB")];
        names.iter().filter(|name| name.contains("_SRGB")).find_map(|name| Self::named(name))
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        Self::all().find(|format| format.name().eq_ignore_ascii_case(name))
    }

    pub(super) fn from_vulkan(format: Vk) -> Option<Self> {
        let own_row = || Self::all().find(|it| it.vulkan() == Some(format));
        dxgi_equal(format).map(Self::from).or_else(own_row)
    }

    pub(super) fn vulkan(self) -> Option<Vk> {
        self.row().vulkan
    }

    /// Where a texel has its channels, unless the format is compressed, planar or YUV.
    pub(super) fn packing(self) -> Option<Packing> {
        self.row().packing
    }

    /// Whether it has red, green, blue and alpha.
    pub(super) fn channels(self) -> [bool; 4] {
        let first = |count| std::array::from_fn(|channel| channel < count);
        if let Some(packing) = self.packing() {
            return packing.channels.map(|field| field.is_some());
        }
        match self.name().split('_').collect::<Vec<_>>()[..] {
            ["BC4", ..] | ["EAC", "R11", _] | ["R1", _] => first(1),
            ["BC5", ..] | ["EAC", ..] => first(2),
            ["BC6H", ..] | ["ETC2", "R8G8B8", _] | ["R9G9B9E5", _] => first(3),
            ["AYUV" | "Y410" | "Y416"] => first(4),
            // The other video formats have names of one word.
            [_] | ["R8G8" | "G8R8", ..] => first(3),
            _ => first(4),
        }
    }

    /// The DXGI format for texels of this packing, and how to get there if it is not theirs.
    ///
    /// It is the smallest one that can be tiled and loses no bit, with channels of the same widths
    /// if there is one.
    pub(super) fn holding(packing: &Packing) -> Option<(Self, Option<Repack>)> {
        let is_colour = |format: &Self| !format.name().starts_with('D');
        let tiled = Self::all().filter(|it| it.dxgi().is_some_and(Format::can_be_tiled));
        let (format, to) = tiled
            .filter(is_colour)
            .filter_map(|format| Some((format, format.packing()?)))
            .filter(|(_, to)| to.holds(packing))
            .min_by_key(|(_, to)| (to != packing, !to.has_widths_of(packing), to.bytes))?;
        Some((format, (to != *packing).then(|| Repack::new(packing, &to, Swizzle::IDENTITY))))
    }

    /// The format that a texture has for data in this one: itself, or a DXGI format that holds it.
    pub(super) fn widened(self) -> (Self, Option<Repack>) {
        let packing = self.packing().filter(|_| self.dxgi().is_none());
        packing.and_then(|packing| Self::holding(&packing)).unwrap_or((self, None))
    }

    fn row(self) -> &'static Row {
        &ROWS[usize::from(self.0)]
    }
}

impl From<Format> for TextureFormat {
    fn from(format: Format) -> Self {
        Self(Format::ALL.iter().take_while(|&&other| other != format).count() as u16)
    }
}

impl fmt::Display for TextureFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Debug for TextureFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
