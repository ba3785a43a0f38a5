//! The seam to a DMA controller, and the pieces of work that it is given.
#![allow(unsafe_code)]

use crate::device::copy::{Cursor, Cuts, Granted, tile_bits};
use crate::device::queue::{Ended, run_on_engine};
use crate::device::{Device, Queue};
use crate::platform::BusAddress;
use crate::swizzle::Pattern;
use crate::units::RowBytes;

/// A DMA controller that runs the copies of a device's queues, one piece at a time.
///
/// While a piece is pending, its queue keeps its claims and waits. It goes on in the next
/// [`Device::poll`](crate::Device::poll) that finds the piece done. So the controller's interrupt
/// handler calls that, or [`Device::wake_engine`](crate::Device::wake_engine) to leave the work to
/// whoever waits for a fence. The device does all cache work and barriers, before and after.
///
/// # Safety
/// The engine writes only the destination of a piece, and touches its memory only between `start`
/// and the first answer that is not [`Progress::Pending`]. A device has no destructor that could wait
/// for it, so an engine that works in the background serves only devices whose memory is `'static`.
pub unsafe trait CopyEngine: Sync {
    /// Starts to move `piece`.
    ///
    /// # Safety
    /// No other piece is pending, and the engine may use this one's memory until it is done.
    unsafe fn start(&self, piece: &Piece) -> Progress;

    /// Says how the pending `piece` is doing. It may start the next part of it.
    ///
    /// # Safety
    /// It is the piece that is pending.
    unsafe fn poll(&self, piece: &Piece) -> Progress;

    /// Links the code that cuts copies into pieces only into programs that have an engine.
    #[doc(hidden)]
    fn driver(&self) -> Driver {
        Driver {
            run: run_on_engine,
            wake_user: |device| _ = device.engine_user().inspect(Queue::wake),
        }
    }
}

/// See [`CopyEngine::driver`].
#[derive(Debug)]
pub struct Driver {
    pub(crate) run: for<'d> fn(&Granted<'_, 'd>, &dyn CopyEngine, &Queue<'d>, &mut Cursor) -> Ended,
    pub(crate) wake_user: for<'d> fn(&'d Device<'d>),
}

/// What a [`CopyEngine`] says of a piece.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Progress {
    /// All its bytes have arrived.
    Done,
    /// Ask again later.
    Pending,
    /// The engine cannot move this piece, so the CPU does.
    Declined,
    /// The rest of the command list is skipped, and the queue reports
    /// [`Error::TransferFailed`](crate::Error::TransferFailed) with this status.
    Failed(u32),
}

/// Some work for a [`CopyEngine`]. Its source and its destination do not overlap.
#[derive(Clone, Copy, Debug)]
pub enum Piece<'a> {
    /// Plain bytes, or rows of them.
    Bytes(Run),
    /// Zeros, for a source that is not mapped.
    #[allow(missing_docs)]
    Zeros { dst: BusAddress, len: u32 },
    /// A box between a tile and rows.
    Box(TileBox<'a>),
}

/// `count` times `len` bytes. Each starts a stride after the start of the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[allow(missing_docs)]
pub struct Run {
    pub dst: BusAddress,
    pub src: BusAddress,
    pub len: u32,
    pub count: u32,
    pub dst_stride: u32,
    pub src_stride: u32,
}

impl Run {
    pub(crate) const MAX_LEN: u64 = 1 << 30;

    pub(crate) fn once(dst: BusAddress, src: BusAddress, len: u32) -> Self {
        Self { dst, src, len, count: 1, dst_stride: 0, src_stride: 0 }
    }
}

/// A box within one 64 KB tile, and the same texels as rows.
#[derive(Clone, Copy, Debug)]
pub struct TileBox<'a> {
    /// How the tile is arranged.
    pub pattern: &'a Pattern,
    /// The tile's first byte.
    pub tile: BusAddress,
    /// Where the box starts in the tile.
    pub corner: RowBytes,
    /// The size of the box.
    pub size: RowBytes,
    /// The box's first byte on the linear side.
    pub rows: BusAddress,
    /// From one row to the next there, or 0 if there is only one.
    pub row_pitch: u32,
    /// From one slice to the next there, or 0 if there is only one.
    pub slice_pitch: u32,
    /// Whether the tile is the destination.
    pub is_to_tile: bool,
}

impl Piece<'_> {
    /// The piece as strided runs, for an engine that knows nothing of tiles. `None` for zeros.
    ///
    /// A standard tile of 4-byte texels comes to 512 runs, each of 8 rows of 16 bytes.
    pub fn runs(&self) -> Option<impl Iterator<Item = Run> + Clone> {
        let (run, tile_box) = match self {
            Self::Bytes(run) => (Some(*run), None),
            Self::Box(tile_box) => (None, Some(tile_box.runs())),
            Self::Zeros { .. } => return None,
        };
        Some(run.into_iter().chain(tile_box.into_iter().flatten()))
    }
}

impl TileBox<'_> {
    fn runs(&self) -> impl Iterator<Item = Run> + Clone {
        let row_stride = self.pattern.contribution(1, 1);
        let bits = [self.plain_bits(0, 1), self.plain_bits(1, row_stride), 0];
        Cuts::new(self.corner, self.size, bits).map(move |(at, RowBytes([len, count, _]))| {
            let along = |axis: usize| self.pattern.contribution(axis, self.corner[axis] + at[axis]);
            let tiled = (self.tile + u64::from(along(0) ^ along(1) ^ along(2)), row_stride);
            let [x, y, z] = at.map(u64::from);
            let offset = x + y * u64::from(self.row_pitch) + z * u64::from(self.slice_pitch);
            let linear = (self.rows + offset, self.row_pitch);
            let ((dst, dst_stride), (src, src_stride)) =
                if self.is_to_tile { (tiled, linear) } else { (linear, tiled) };
            Run { dst, src, len, count, dst_stride, src_stride }
        })
    }

    /// How many low bits of a coordinate simply count the offset up in steps of `stride`. A bit
    /// does if it flips one bit of the offset, the next in turn, which no other bit flips.
    fn plain_bits(&self, axis: usize, stride: u32) -> u8 {
        let tile = tile_bits(self.pattern);
        let flippers = |flipped: u32| {
            let bits = (0..3).flat_map(|axis| (0..tile[axis]).map(move |bit| (axis, bit)));
            bits.filter(|&(axis, bit)| self.pattern.contribution(axis, 1 << bit) & flipped != 0)
                .count()
        };
        let is_plain = |&bit: &u8| {
            let flipped = self.pattern.contribution(axis, 1 << bit);
            flipped == stride << bit && flipped.is_power_of_two() && flippers(flipped) == 1
        };
        (0..tile[axis]).take_while(is_plain).count() as u8
    }
}
