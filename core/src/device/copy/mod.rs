//! Copies: [`rules`] turns arguments into a checked [`Shape`], and [`run`] carries one out.

mod rules;
mod run;
mod shape;

pub use rules::{CopyLocation, TileCopyFlags};
pub(super) use rules::{buffer_region, texels, texture_region, tiles, whole_resource};
pub(crate) use run::{Copy, Endpoint, run};
pub(crate) use shape::{Place, Shape};
#[cfg(feature = "debug")]
pub(crate) use {
    run::sides,
    shape::{DST, SRC},
};
