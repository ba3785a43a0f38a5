//! Command lists: copies that are checked when recorded, and run when a queue executes them.

use super::copy::{self, CopyLocation, Shape, TileCopyFlags};
use super::{Device, Resource};
use crate::error::{Error, Result, Rule};
use crate::layout::{TexelBox, TileRegion};
use crate::memory::{HeapType, Record, Reservation, Shared, Table};
use crate::sync::{AtomicBool, Ordering};
use crate::units::Texels;

pub(crate) struct Command<'d> {
    pub dst: Resource<'d>,
    pub src: Resource<'d>,
    pub shape: Shape,
    next: spin::Once<Chain<'d>>,
}

impl Record for Command<'_> {
    const TABLE: Table = Table::Commands;
}

/// A command and all that follow it. Queues share the chain of a list, so that the list can be
/// reset or dropped while they still have it to run.
#[derive(Clone, Default)]
pub(crate) struct Chain<'d>(Option<Shared<'d, Command<'d>>>);

impl<'d> Chain<'d> {
    pub fn commands(&self) -> impl Iterator<Item = &Command<'d>> {
        core::iter::successors(self.0.as_deref(), |command| command.next.get()?.0.as_deref())
    }
}

/// Link by link, as the default would recurse to the length of the chain.
impl Drop for Chain<'_> {
    fn drop(&mut self) {
        while let Some(mut command) = self.0.take().and_then(Shared::into_last) {
            self.0 = command.next.get_mut().and_then(|next| next.0.take());
        }
    }
}

/// `ID3D12GraphicsCommandList`, for copies. It keeps the resources that it names alive.
///
/// A call that fails records nothing, and the list stays usable. Memory is read and written when
/// the list is executed, which closes it, and which can be done any number of times.
pub struct CommandList<'d> {
    device: &'d Device<'d>,
    first: Chain<'d>,
    last: Chain<'d>,
    len: usize,
    bytes: u64,
    is_closed: AtomicBool,
}

impl<'d> Device<'d> {
    /// `CreateCommandList`. The list is open.
    pub fn create_command_list(&'d self) -> CommandList<'d> {
        let (first, last) = Default::default();
        CommandList {
            device: self,
            first,
            last,
            len: 0,
            bytes: 0,
            is_closed: AtomicBool::new(false),
        }
    }
}

impl<'d> CommandList<'d> {
    /// `CopyTiles`: between tiles and a buffer that holds them one after another from `offset`.
    ///
    /// In the buffer each tile is row-major, with the pitches of a whole tile even at the edge of
    /// the texture. Unmapped tiles read as zero, and writes to them are dropped.
    pub fn copy_tiles(
        &mut self,
        tiled: &Resource<'d>,
        region: &TileRegion,
        buffer: &Resource<'d>,
        offset: u64,
        flags: TileCopyFlags,
    ) -> Result {
        let shape = copy::tiles(tiled, region, buffer, offset, flags)?;
        let (dst, src) = if flags.is_to_tiles() { (tiled, buffer) } else { (buffer, tiled) };
        self.record(dst, src, [shape].into_iter())
    }

    /// `CopyTextureRegion`: copies `src_box`, or all of `src`, to the texel `dst_point` of `dst`.
    pub fn copy_texture_region(
        &mut self,
        dst: CopyLocation<'_, 'd>,
        dst_point: impl Into<Texels>,
        src: CopyLocation<'_, 'd>,
        src_box: Option<TexelBox>,
    ) -> Result {
        let shape = copy::texture_region(dst, dst_point.into(), src, src_box)?;
        self.record(dst.resource(), src.resource(), [shape].into_iter())
    }

    /// `CopyBufferRegion`. Within one buffer, the two ranges must not overlap.
    pub fn copy_buffer_region(
        &mut self,
        dst: &Resource<'d>,
        dst_offset: u64,
        src: &Resource<'d>,
        src_offset: u64,
        len: u64,
    ) -> Result {
        let shape = copy::buffer_region(dst, dst_offset, src, src_offset, len)?;
        self.record(dst, src, [shape].into_iter())
    }

    /// `CopyResource`: every subresource, between resources of equal size.
    pub fn copy_resource(&mut self, dst: &Resource<'d>, src: &Resource<'d>) -> Result {
        self.record(dst, src, copy::whole_resource(dst, src)?)
    }

    /// `Close`. Executing the list does it too.
    pub fn close(&mut self) -> Result {
        self.check_open()?;
        self.is_closed.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// `Reset`: empties a closed list and opens it. Queues still run what they were given.
    pub fn reset(&mut self) -> Result {
        if self.check_open().is_ok() {
            return Err(Error::ListOpen);
        }
        *self = self.device.create_command_list();
        Ok(())
    }

    /// The slots that it takes in [`Table::Commands`].
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether nothing is recorded.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// About how many bytes executing it moves.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The commands, for a queue of `device`.
    pub(super) fn commands_for(&self, device: &Device<'d>) -> Result<Chain<'d>> {
        Rule::ForeignObject.broken_if(!core::ptr::eq(self.device, device))?;
        Ok(self.first.clone())
    }

    pub(super) fn mark_closed(&self) {
        self.is_closed.store(true, Ordering::Relaxed);
    }

    fn check_open(&self) -> Result {
        if self.is_closed.load(Ordering::Relaxed) { Err(Error::ListClosed) } else { Ok(()) }
    }

    fn record(
        &mut self,
        dst: &Resource<'d>,
        src: &Resource<'d>,
        shapes: impl ExactSizeIterator<Item = Shape>,
    ) -> Result {
        let mut slots = self.admit(dst, src, shapes.len() as u32)?;
        for shape in shapes {
            let bytes = shape.bytes(Some(dst.layout()));
            let command =
                Command { dst: dst.clone(), src: src.clone(), shape, next: spin::Once::new() };
            self.append(Chain(Some(slots.own_with(|| command)?.share())));
            self.bytes = self.bytes.saturating_add(bytes);
        }
        Ok(())
    }

    fn admit(
        &self,
        dst: &Resource<'d>,
        src: &Resource<'d>,
        commands: u32,
    ) -> Result<Reservation<'d>> {
        self.check_open()?;
        self.device.check_owns(&dst.0)?;
        self.device.check_owns(&src.0)?;
        Rule::UploadAsDestination.broken_if(dst.heap_type() == Some(HeapType::Upload))?;
        Rule::ReadbackAsSource.broken_if(src.heap_type() == Some(HeapType::Readback))?;
        // One command is all or nothing by itself.
        self.device.arena.pools.reserve(Table::Commands, if commands > 1 { commands } else { 0 })
    }

    fn append(&mut self, command: Chain<'d>) {
        match &core::mem::replace(&mut self.last, command.clone()).0 {
            Some(previous) => _ = previous.next.call_once(|| command),
            None => self.first = command,
        }
        self.len += 1;
    }
}
