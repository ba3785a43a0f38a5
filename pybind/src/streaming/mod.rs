//! `Residency` and `Streamer`.

mod arguments;
mod exit;
mod residency;
mod results;
mod source;
mod streamer;

pub use residency::Residency;
pub use streamer::Streamer;
