//! The peers. Those in C are libraries that `make bench` builds where their packages are installed.

pub mod page_tables;

use std::ffi::{c_int, c_void};
use std::sync::LazyLock;

use libloading::Library;

/// Looks up a function of `target/peers/NAME.so`, which stays loaded.
///
/// # Safety
/// `F` is the function's type.
unsafe fn function<F: Copy>(library: &str, name: &str) -> Option<F> {
    let path = format!("{}/../target/peers/{library}.so", env!("CARGO_MANIFEST_DIR"));
    // SAFETY: the caller's promise.
    unsafe { symbol(&path, name) }
}

/// The same for any library.
unsafe fn symbol<F: Copy>(path: &str, name: &str) -> Option<F> {
    // SAFETY: the peers are safe to load, and the caller knows the type.
    unsafe {
        Box::leak(Box::new(Library::new(path).ok()?))
            .get::<F>(name.as_bytes())
            .ok()
            .map(|symbol| *symbol)
    }
}

/// `struct copy` of `gmmlib.c`.
#[repr(C)]
pub struct GmmCopy {
    pub tiled: *mut u8,
    pub linear: *mut u8,
    pub to_tiles: u32,
    /// 0 for the standard swizzle, and 1, 2 or 3 for TileX, TileY or Tile4.
    pub small_tile: u32,
    pub element_bits: u32,
    pub tile_depth: u32,
    pub images: u32,
    pub surface: [u32; 3],
    pub corner: [u32; 3],
    pub size: [u32; 3],
}

/// gmmlib with streaming stores, and with plain ones.
pub static GMMLIB: LazyLock<Option<[unsafe extern "C" fn(&GmmCopy); 2]>> =
    // SAFETY: this is the signature in `gmmlib.c`.
    LazyLock::new(|| unsafe {
            Some([function("gmmlib_streaming", "copy")?, function("gmmlib_plain", "copy")?])
        });

type DetilePlane = unsafe extern "C" fn(*const u8, c_int, *mut u8, c_int, c_int, c_int, c_int);

/// libyuv's `DetilePlane`: source and pitch, destination and pitch, width, height and tile height.
pub static LIBYUV_DETILE: LazyLock<Option<DetilePlane>> =
    // SAFETY: this is the signature in `planar_functions.h`.
    LazyLock::new(|| unsafe { symbol("libyuv.so.0", "DetilePlane") });

/// An upload buffer of vkd3d's.
pub struct Vkd3dBuffer {
    buffer: *mut c_void,
    map: unsafe extern "C" fn(*mut c_void, c_int, c_int) -> *mut c_void,
}

impl Vkd3dBuffer {
    pub fn new() -> Option<Self> {
        // SAFETY: these are the signatures in `vkd3d.c`.
        let (buffer, map) = unsafe {
            let create: unsafe extern "C" fn() -> *mut c_void = function("vkd3d", "create_buffer")?;
            (create(), function("vkd3d", "map")?)
        };
        (!buffer.is_null()).then_some(Self { buffer, map })
    }

    /// Maps it `count` times, each with its Unmap or without.
    pub fn map(&self, count: u16, unmap: bool) {
        // SAFETY: the buffer is never released.
        assert!(!unsafe { (self.map)(self.buffer, count.into(), unmap.into()) }.is_null());
    }
}
