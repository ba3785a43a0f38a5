//! `Residency` and `Streamer`.

mod arguments;
mod exit;
mod residency;
mod results;
mod source;
mod streamer;

pub use residency::Residency;
pub use source::fill_from;
pub use streamer::Streamer;
