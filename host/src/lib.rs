//! What an operating system gives [`tilemem`]: memory on demand, threads and texture files.
//!
//! ```
//! use tilemem::{HeapType, ResourceDesc};
//!
//! let host = tilemem_host::Host::new();
//! let device = host.device();
//! let buffer = device.create_committed_resource(&ResourceDesc::buffer(256), HeapType::Upload)?;
//! buffer.map(0)?.write(0, b"no capacities to choose")?;
//! # Ok::<(), tilemem::Error>(())
//! ```

#[cfg(feature = "device")]
pub mod device;
#[cfg(feature = "files")]
pub mod files;
mod memory;
pub mod output;
mod pages;
#[cfg(feature = "device")]
pub mod record;
pub mod streaming;
mod tables;
mod threads;

pub use memory::{HostMemory, waiting};
pub use pages::{Pages, advise_huge_pages, fits_in_memory};
pub use tables::HostTables;
pub use threads::Threads;
use tilemem::swizzle::Engine;
use tilemem::{Device, Options};

/// All that one device needs from the system.
#[derive(Default)]
pub struct Host {
    /// Memory for heaps.
    pub memory: HostMemory,
    /// Memory for records.
    pub tables: HostTables,
    /// Threads for large copies.
    pub threads: Threads,
}

impl Host {
    /// A host that holds no memory yet, and uses every core for large copies.
    pub fn new() -> Self {
        Self::default()
    }

    /// The host's one device, with the default options and the host's threads.
    pub fn device(&self) -> Device<'_> {
        let engine = Engine { workers: Some(&self.threads), ..Engine::DEFAULT };
        self.device_with(Options { engine, ..Options::DEFAULT })
    }

    /// The host's one device, with other options.
    pub fn device_with<'d>(&'d self, options: Options<'d>) -> Device<'d> {
        Device::new(&self.memory, &self.tables, options)
    }
}

/// Runs the examples of the Rust guide.
#[cfg(doctest)]
#[doc = include_str!("../../docs/rust.md")]
struct Guide;

/// Runs the Rust example of the README.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;
