//! The layouts of game consoles. Tables of patterns are indexed by the logarithm of the element size.

pub(super) mod older;
pub(super) mod playstation;
pub(super) mod switch;
pub(super) mod wii_u;
pub(super) mod xbox360;

/// Tiles of 8x8 elements in Morton order.
const MORTON_8X8: &str = "X0 y0 X1 y1 X2 y2";
