//! The device against recorded vectors, and against results worked out from Direct3D's rules.

#[path = "../common/mod.rs"]
mod common;
#[path = "../model/masks.rs"]
mod masks;
#[path = "../common/rig.rs"]
mod rig;

mod copy_errors;
mod copy_tiles;
mod creation;
mod creation_errors;
mod direct3d_rules;
mod dma;
mod lifetimes;
mod map;
mod packed_mips;
mod queues;
mod texture_copies;
mod tile_mappings;
mod vectors;
