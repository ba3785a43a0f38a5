//! Command lists: copies that are checked when recorded, and run when a queue executes them.
#![allow(unsafe_code)]

use core::cell::UnsafeCell;
use core::iter::once;

use super::copy::{self, CopyJob, CopyLocation, Endpoint, Shape, TileCopyFlags};
use super::observer::{Call, Notice};
use super::{Device, Resource};
use crate::error::{Error, Result, Rule};
use crate::layout::{TexelBox, TileRegion};
use crate::memory::{HeapType, IfObserved, Record, Reservation, Shared, Table};
use crate::sync::{AtomicBool, Ordering};
use crate::units::Texels;

pub(crate) struct Command<'d> {
    pub dst: Resource<'d>,
    pub src: Resource<'d>,
    pub shape: Shape,
    pub flags: TileCopyFlags,
    next: Next<'d>,
}

impl<'d> Command<'d> {
    #[inline]
    pub fn job(&self) -> CopyJob<'_, 'd> {
        let ends = [Endpoint::Resource(&self.dst), Endpoint::Resource(&self.src)];
        CopyJob { device: self.dst.0.device, ends, shape: &self.shape, flags: self.flags }
    }

    #[inline]
    pub fn next(&self) -> Option<&Self> {
        self.next.get()?.0.as_deref()
    }
}

/// The rest of a chain. It is set once, and perhaps while a queue reads it.
struct Next<'d> {
    is_set: AtomicBool,
    chain: UnsafeCell<Chain<'d>>,
}

// SAFETY: the chain is written only before `is_set`, and read only after it.
unsafe impl Sync for Next<'_> {}

impl<'d> Next<'d> {
    fn new() -> Self {
        Self { is_set: AtomicBool::new(false), chain: UnsafeCell::new(Chain(None)) }
    }

    #[inline]
    fn get(&self) -> Option<&Chain<'d>> {
        // SAFETY: once it is set, nothing writes it.
        self.is_set.load(Ordering::Acquire).then(|| unsafe { &*self.chain.get() })
    }

    /// # Safety
    /// This is the only call.
    unsafe fn set(&self, chain: Chain<'d>) {
        // SAFETY: nobody reads it yet, and nobody else writes it.
        unsafe { self.chain.get().write(chain) };
        self.is_set.store(true, Ordering::Release);
    }
}

/// Tells an observer one command list from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct ListId(pub u64);

impl Record for Command<'_> {
    const TABLE: Table = Table::Commands;
}

/// A command and all that follow it. Queues share the chain of a list, so that the list can be
/// reset or dropped while they still have it to run.
#[derive(Clone)]
pub(crate) struct Chain<'d>(Option<Shared<'d, Command<'d>>>);

impl<'d> Chain<'d> {
    pub fn commands(&self) -> impl Iterator<Item = &Command<'d>> {
        core::iter::successors(self.0.as_deref(), |command| command.next())
    }

    /// Itself, and the chain that starts with each later command.
    #[cfg(feature = "debug")]
    pub fn links(&self) -> impl Iterator<Item = &Self> {
        core::iter::successors(Some(self), |link| link.0.as_ref()?.next.get())
    }
}

/// Link by link, as the default would recurse to the length of the chain.
impl Drop for Chain<'_> {
    fn drop(&mut self) {
        while let Some(mut command) = self.0.take().and_then(Shared::into_last) {
            self.0 = command.next.chain.get_mut().0.take();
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
    id: IfObserved<ListId>,
}

impl<'d> Device<'d> {
    /// `CreateCommandList`. The list is open.
    pub fn create_command_list(&'d self) -> CommandList<'d> {
        let id = ListId(self.serial());
        self.observe(|| Call::CreateCommandList { list: id }, || ());
        let (first, last, is_closed) = (Chain(None), Chain(None), AtomicBool::new(false));
        CommandList {
            device: self,
            first,
            last,
            len: 0,
            bytes: 0,
            is_closed,
            id: IfObserved::new(id),
        }
    }
}

impl<'d> CommandList<'d> {
    /// Its name for an observer. It is 0 on a device that has none.
    pub fn id(&self) -> ListId {
        self.id.get().map_or(ListId(0), |id| *id)
    }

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
        let (dst, src) = if flags.is_to_tiles() { (tiled, buffer) } else { (buffer, tiled) };
        self.record(
            |list| Call::CopyTiles { list, tiled, region, buffer, offset, flags },
            (dst, src, flags),
            || copy::tiles(tiled, region, buffer, offset, flags).map(once),
        )
    }

    /// `CopyTextureRegion`: copies `src_box`, or all of `src`, to the texel `dst_point` of `dst`.
    pub fn copy_texture_region(
        &mut self,
        dst: CopyLocation<'_, 'd>,
        dst_point: impl Into<Texels>,
        src: CopyLocation<'_, 'd>,
        src_box: Option<TexelBox>,
    ) -> Result {
        let dst_point = dst_point.into();
        self.record(
            |list| Call::CopyTextureRegion { list, dst, dst_point, src, src_box },
            (dst.resource(), src.resource(), TileCopyFlags::empty()),
            || copy::texture_region(dst, dst_point, src, src_box).map(once),
        )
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
        self.record(
            |list| Call::CopyBufferRegion { list, dst, dst_offset, src, src_offset, len },
            (dst, src, TileCopyFlags::empty()),
            || copy::buffer_region(dst, dst_offset, src, src_offset, len).map(once),
        )
    }

    /// `CopyResource`: every subresource, between resources of equal size.
    pub fn copy_resource(&mut self, dst: &Resource<'d>, src: &Resource<'d>) -> Result {
        self.record(
            |list| Call::CopyResource { list, dst, src },
            (dst, src, TileCopyFlags::empty()),
            || copy::whole_resource(dst, src),
        )
    }

    /// `Close`. Executing the list does it too.
    pub fn close(&mut self) -> Result {
        self.device.observe(
            || Call::Close { list: self.id() },
            || self.check_open().map(|()| self.mark_closed()),
        )
    }

    /// `Reset`: empties a closed list and opens it. Queues still run what they were given.
    pub fn reset(&mut self) -> Result {
        let (device, list) = (self.device, self.id());
        device.observe(
            || Call::Reset { list },
            || {
                if self.check_open().is_ok() {
                    return Err(Error::ListOpen);
                }
                (self.first, self.last, self.len, self.bytes) = (Chain(None), Chain(None), 0, 0);
                self.is_closed = AtomicBool::new(false);
                Ok(())
            },
        )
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

    pub(super) fn commands(&self) -> &Chain<'d> {
        &self.first
    }

    pub(super) fn mark_closed(&self) {
        self.is_closed.store(true, Ordering::Relaxed);
    }

    fn check_open(&self) -> Result {
        if self.is_closed.load(Ordering::Relaxed) { Err(Error::ListClosed) } else { Ok(()) }
    }

    /// Appends the shapes that `check` gives, as the whole of `call`.
    #[inline]
    fn record<'a, Shapes: ExactSizeIterator<Item = Shape>>(
        &mut self,
        call: impl FnOnce(ListId) -> Call<'a, 'd>,
        (dst, src, flags): (&Resource<'d>, &Resource<'d>, TileCopyFlags),
        check: impl FnOnce() -> Result<Shapes>,
    ) -> Result
    where
        'd: 'a,
    {
        let (device, id) = (self.device, self.id());
        device.check_owns(&dst.0)?;
        device.check_owns(&src.0)?;
        device.observe(|| call(id), || self.append_all(dst, src, flags, check()?))
    }

    fn append_all(
        &mut self,
        dst: &Resource<'d>,
        src: &Resource<'d>,
        flags: TileCopyFlags,
        shapes: impl ExactSizeIterator<Item = Shape>,
    ) -> Result {
        let mut slots = self.admit(dst, src, shapes.len() as u32)?;
        for shape in shapes {
            let next = Next::new();
            let command = || Command { dst: dst.clone(), src: src.clone(), shape, flags, next };
            self.append(Chain(Some(slots.own_with(command)?.share())));
            self.bytes = self.bytes.saturating_add(shape.bytes(Some(dst)));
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
        Rule::UploadAsDestination.broken_if(dst.heap_type() == Some(HeapType::Upload))?;
        Rule::ReadbackAsSource.broken_if(src.heap_type() == Some(HeapType::Readback))?;
        // One command is all or nothing by itself.
        self.device.arena.pools.reserve(Table::Commands, if commands > 1 { commands } else { 0 })
    }

    fn append(&mut self, command: Chain<'d>) {
        match &core::mem::replace(&mut self.last, command.clone()).0 {
            // SAFETY: only the list appends, and this was its last command until now.
            Some(previous) => unsafe { previous.next.set(command) },
            None => self.first = command,
        }
        self.len += 1;
    }
}

impl Drop for CommandList<'_> {
    #[inline]
    fn drop(&mut self) {
        self.device.notify(|| Notice::ListGone(self.id()));
    }
}

impl core::fmt::Debug for CommandList<'_> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        write!(f, "CommandList({} commands)", self.len)
    }
}
