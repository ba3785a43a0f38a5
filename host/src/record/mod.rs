//! A device's calls as a JSON file, and making them again. `docs/recordings.md` has the format.
//!
//! ```
//! use tilemem::{HeapType, ResourceDesc};
//! use tilemem_host::device::{Device, Options};
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("calls.json");
//! let device = Device::with_options(Options { record: Some(path.clone()), ..Options::default() })?;
//! let buffer = device.create_committed_resource(&ResourceDesc::buffer(256), HeapType::Upload)?;
//! buffer.map(0)?.write(0, b"hello")?;
//!
//! tilemem_host::record::replay_file(&path)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A [`Recorder`] hears each call through the core's observer, and writes it as an `Op`. A
//! [`Recording`] reads the same `Op`s back, and a player makes them on another device.

mod bytes;
mod file;
mod op;
mod player;
mod recorder;
mod recording;
mod structures;
mod tilings;
mod translate;
mod version_1;
mod watch;

pub use recorder::Recorder;
pub use recording::{Recording, Replay, ReplayError, replay_file};

/// The version of the files that a recorder writes.
const VERSION: u32 = 2;
