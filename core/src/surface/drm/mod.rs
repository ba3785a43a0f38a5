//! The layouts of Linux's DRM format modifiers. Each is one plane of one image.

pub(super) mod amd;
mod amd_rotated;
pub(super) mod broadcom;
pub(super) mod grids;
