//! Direct3D 12's resource memory model over raw memory: heaps, counted Map and Unmap, tiled
//! resources and the copies between them. It needs no GPU, no `std` and no allocator.
//!
//! ```
//! use tilemem::platform::{Coherent, CpuPage};
//! use tilemem::*;
//!
//! // The caller lends all storage: tables for the records, and memory for the heaps.
//! let tables = Tables::<4, 4, 4, 4, 1>::new();
//! let mut memory = vec![0; 1 << 20];
//! let device = Device::new(&Coherent, &tables, Options::DEFAULT);
//! device.add_region(&mut memory, CpuPage::WriteBack)?;
//!
//! // A texture of 1 GiB, with one tile of memory behind it.
//! let desc = ResourceDesc::texture_2d(Format::R8G8B8A8_UNORM, 16384, 16384);
//! let texture = device.create_reserved_resource(&desc)?;
//! let heap = device.create_heap(TILE_SIZE, HeapType::Default)?;
//! let queue = device.create_queue()?;
//! let region = TileRegion::run(TileCoordinate::new(3, 5), 1);
//! queue.update_tile_mappings(&texture, &TileUpdate::new(&[region], &heap))?;
//!
//! let upload = device.create_committed_resource(&ResourceDesc::buffer(TILE_SIZE), HeapType::Upload)?;
//! upload.map(0)?.write(0, b"RGBA")?;
//!
//! let mut commands = device.create_command_list();
//! let to_tiles = TileCopyFlags::LINEAR_BUFFER_TO_SWIZZLED_TILED_RESOURCE;
//! commands.copy_tiles(&texture, &region, &upload, 0, to_tiles)?;
//! queue.execute(&commands)?;
//! queue.wait_idle()?;
//!
//! let mut texel = [0; 4];
//! texture.read(0, Some(TexelBox::rect(3 * 128, 5 * 128, 1, 1)), &mut texel, Pitch::TIGHT)?;
//! assert_eq!(&texel, b"RGBA");
//! # Ok::<(), Error>(())
//! ```
//!
//! # Layers
//!
//! Each uses only those above it, and the first four work without a device.
//!
//! | Module | Its job |
//! |---|---|
//! | [`mod@format`] | the DXGI table |
//! | [`layout`] | arithmetic on a description: validity, tile grids, packed mips, footprints |
//! | [`swizzle`] | patterns, and the kernels that move a box between linear and tiled bytes |
//! | [`surface`] | whole surfaces as consoles and Linux drivers lay them out |
//! | [`platform`] | the one trait to the machine: address ranges, caches, barriers |
//! | [`memory`] | regions, heaps and tables, and the argument for why safe code is safe |
//! | `page_table` | from a resource's tiles to a heap's |
//! | [`device`] | resources, mappings, command lists, queues and fences, and the seams [`dma`] and [`observer`] |
//! | `debug` | with the feature of that name: reports misuse that real hardware hides |
//! | [`streaming`] | keeps the tiles that are asked for resident, out of a fixed pool |
//!
//! A call that fails changes nothing, and its [`Error`] names the cause.
#![no_std]
#![deny(unsafe_code)]
#![warn(missing_debug_implementations)]

mod bytes;
#[cfg(feature = "debug")]
pub mod debug;
#[cfg(feature = "defmt")]
mod defmt_flags;
pub mod device;
mod error;
pub mod format;
pub mod layout;
pub mod memory;
mod page_table;
pub mod platform;
pub mod streaming;
pub mod surface;
pub mod swizzle;
mod sync;
mod tuning;
mod units;

pub use bytes::{Bytes, BytesMut, Span};
#[doc(no_inline)]
pub use device::{
    CommandList, CopyLocation, Device, Event, Fence, FenceId, ListId, Mapping, MappingId,
    NULL_TILE, NoPointer, Options, Queue, QueueId, Readable, Resource, ResourceId, ResourceKind,
    Statistics, Tables, TileCopyFlags, TileMappingFlags, TileMappings, TileRange, TileRangeKind,
    TileUpdate, Writable, WriteOnly, dma, observer,
};
pub use error::{Error, Quantity, Result, Rule};
#[doc(no_inline)]
pub use format::{Format, Plane};
#[doc(no_inline)]
pub use layout::{
    AllocationInfo, Capabilities, CopyableFootprint, CopyableFootprints, Dimension, Footprint,
    MAX_RESOURCE_SIZE, MSAA_ALIGNMENT, ResourceDesc, ResourceFlags, ResourceLayout,
    SMALL_ALIGNMENT, Subresource, SubresourceTiling, TILE_SIZE, TexelBox, TextureLayout, Tier,
    TileCoordinate, TileRegion, TileRegionSize, Tiling, small_tile_shape, tile_shape,
};
#[doc(no_inline)]
pub use memory::{
    GpuAddress, Heap, HeapDesc, HeapFlags, HeapId, HeapType, MAX_REGIONS, MemoryPool, OnRelease,
    RegionDesc, RegionId, SLOT_ALIGNMENT, Storage, Table,
};
pub use page_table::HeapTile;
#[doc(no_inline)]
pub use platform::BusAddress;
#[doc(no_inline)]
pub use swizzle::{Pattern, Pitch};
pub use units::{Elements, RowBytes, Texels, Tiles};
