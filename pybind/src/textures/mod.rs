//! Textures on the host, and the streamer that feeds them to a device.

mod files;
mod source;
mod streamer;
mod texture;

pub use streamer::Streamer;
pub use texture::{Texture, open_texture, save_dds};
