//! Textures on the host.

mod files;
mod format;
mod texture;

pub use files::{open_texture, parse_texture, save_dds, write_file};
pub use format::{AnyFormat, TextureFormat};
pub use texture::Texture;
