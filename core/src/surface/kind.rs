//! The kinds of layout.

use core::hash::{Hash, Hasher};

use super::LayoutOption::{self, *};
use super::Result;
use super::consoles::{older, playstation, switch, wii_u, xbox360};
use super::drm::{broadcom, grids};
use super::planner::Planner;

/// Whose way of laying surfaces out: a console's, Direct3D's, or that of a DRM format modifier.
///
/// Name a constant, or look one up with [`from_modifier`](Self::from_modifier) or [`str::parse`].
#[derive(Clone, Copy)]
pub struct LayoutKind {
    /// Without the parameters of a modifier.
    pub(super) name: &'static str,
    pub(super) about: &'static str,
    pub(super) modifier: Option<u64>,
    pub(super) options: &'static [LayoutOption],
    pub(super) plan: fn(&mut Planner) -> Result<u64>,
}

macro_rules! kinds {
    ($($constant:ident, $name:literal, $modifier:expr, $options:expr, $plan:path, $about:literal;)*) => {
        impl LayoutKind {
            $(
                #[doc = $about]
                pub const $constant: Self =
                    Self { name: $name, about: $about, modifier: $modifier, options: &$options, plan: $plan };
            )*

            /// Every kind that has no parameters.
            pub(super) const CONSTANTS: &[Self] = &[$(Self::$constant),*];
        }
    };
}

kinds! {
    SWITCH, "switch", None, [BlockHeight], switch::plan, "Nintendo Switch: block linear";
    PS3, "ps3", None, [], older::ps3, "PlayStation 3: Morton order, with sides that are powers of two";
    PS4, "ps4", None, [Gpu], playstation::ps4, "PlayStation 4: 1D thin; macro tiling, thick and display modes are not covered";
    PS5, "ps5", None, [TileBytes], playstation::ps5, "PlayStation 5: 64KB_S and 4KB_S; XOR modes are not covered";
    VITA, "vita", None, [], older::vita, "PlayStation Vita: twiddled, with sides that are powers of two";
    PSP, "psp", None, [], older::psp, "PlayStation Portable: tiles of 16 bytes by 8 rows";
    XBOX_360, "xbox360", None, [Endian], xbox360::plan, "Xbox 360: tiled, with packed mips";
    WII_U, "wii_u", None, [TileMode, Swizzle], wii_u::plan, "Wii U: GX2 micro and macro tiling";
    NINTENDO_3DS, "3ds", None, [], older::nintendo_3ds, "Nintendo 3DS: 8x8 Morton tiles";
    GAMECUBE, "gamecube", None, [], older::gamecube, "GameCube and Wii: 4 to 32 bits for a texel; CMPR is not covered";
    STANDARD_SWIZZLE, "standard_swizzle", None, [], grids::standard, "Direct3D 12: the 64 KB standard swizzle; packed mips are not covered";
    LINEAR, "LINEAR", Some(0), [Pitch], grids::linear, "Plain rows";
    INTEL_X, "X_TILED", Some(0x0100_0000_0000_0001), [Pitch], grids::intel_x, "Intel: tiles of 512 bytes by 8 rows";
    INTEL_Y, "Y_TILED", Some(0x0100_0000_0000_0002), [Pitch], grids::intel_y, "Intel: tiles of 128 bytes by 32 rows";
    INTEL_YF, "Yf_TILED", Some(0x0100_0000_0000_0003), [Pitch], grids::intel_yf, "Intel: the first 4 KB of the standard swizzle";
    INTEL_4, "4_TILED", Some(0x0100_0000_0000_0009), [Pitch], grids::intel_4, "Intel: Tile 4";
    NVIDIA_TEGRA, "NVIDIA_TEGRA_TILED", Some(0x0300_0000_0000_0001), [Pitch], grids::tegra, "NVIDIA Tegra 2 to 4: tiles of 16 bytes by 16 rows";
    SAMSUNG_64_32, "SAMSUNG_64_32_TILE", Some(0x0400_0000_0000_0001), [Pitch, Plane], grids::samsung_64_32, "Samsung: a plane of NV12 in Z order";
    SAMSUNG_16_16, "SAMSUNG_16_16_TILE", Some(0x0400_0000_0000_0002), [Pitch, Plane], grids::samsung_16_16, "Samsung: the luma plane of NV12; chroma is not covered";
    VIVANTE, "VIVANTE_TILED", Some(0x0600_0000_0000_0001), [Pitch], grids::vivante, "Vivante: 4x4 tiles";
    VIVANTE_SUPER, "VIVANTE_SUPER_TILED", Some(0x0600_0000_0000_0002), [Pitch, Morton], grids::vivante_super, "Vivante: 64x64 supertiles";
    BROADCOM_T, "BROADCOM_VC4_T_TILED", Some(0x0700_0000_0000_0001), [Pitch], broadcom::t_tiled, "Raspberry Pi 1 to 3: T format";
    BROADCOM_UIF, "BROADCOM_UIF", Some(0x0700_0000_0000_0006), [Pitch], broadcom::uif, "Raspberry Pi 4 and 5: UIF";
    ARM_U_INTERLEAVED, "ARM_16X16_BLOCK_U_INTERLEAVED", Some(0x0810_0000_0000_0001), [Pitch], grids::arm, "Arm Mali: 16x16 tiles in U order";
    ALLWINNER, "ALLWINNER_TILED", Some(0x0900_0000_0000_0001), [Pitch, Plane], grids::allwinner, "Allwinner: a plane of NV12 in 32x32 tiles";
    MEDIATEK, "MTK_16L_32S_TILE", Some(0x0b00_0000_0000_0001), [Pitch, Plane], grids::mediatek, "MediaTek: a plane of NV12 as MM21";
    APPLE, "APPLE_GPU_TILED", Some(0x0c00_0000_0000_0001), [Pitch], grids::apple, "Apple: twiddled tiles of up to 16 KB";
}

impl LayoutKind {
    /// One line on what it is.
    pub const fn about(&self) -> &'static str {
        self.about
    }

    /// Its DRM format modifier, if it has one.
    pub const fn modifier(&self) -> Option<u64> {
        self.modifier
    }

    /// The options that it takes.
    pub const fn options(&self) -> &'static [LayoutOption] {
        self.options
    }
}

impl PartialEq for LayoutKind {
    fn eq(&self, other: &Self) -> bool {
        (self.name, self.modifier) == (other.name, other.modifier)
    }
}

impl Eq for LayoutKind {}

impl Hash for LayoutKind {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.name, self.modifier).hash(state);
    }
}
