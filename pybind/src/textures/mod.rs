//! Textures on the host.

mod files;
mod texture;

pub use texture::{Texture, open_texture, save_dds};
