//! The ops on memory that the program reaches by itself: mappings, their views, and its own.

use std::collections::HashMap;
use std::sync::Arc;

use tilemem::{NoPointer, Readable, ResourceId, Span};

use super::{Names, Result};
use crate::Pages;
use crate::device::{Device, Lent, Mapping, Resource};
use crate::record::bytes::{HashedSpan, Shared, stored, zeros};
use crate::record::op::{CacheWork, CpuAccess, Name};
use crate::record::recording::{Fault, expect, required};
use crate::record::structures::{ByteRange, LentMemory};

/// Zeros that take the place of the caller's memory.
#[derive(Clone)]
pub struct StandIn {
    pages: Arc<Pages>,
    skip: usize,
    len: usize,
}

/// Its address is `misalignment` past a multiple of `alignment`, as that of the caller's was.
pub fn stand_in(size: u64, misalignment: u64, alignment: u64) -> Result<StandIn> {
    let pages = Arc::new(zeros(size.saturating_add(alignment))?);
    let skip = misalignment.wrapping_sub(pages.span().addresses().start as u64) % alignment;
    Ok(StandIn { pages, skip: skip as usize, len: size as usize })
}

impl StandIn {
    pub fn lend(&self) -> Lent {
        // SAFETY: the clone keeps the pages. Only the player also uses them, between its calls.
        unsafe { Lent::new(self.span(), self.clone()) }
    }

    fn span(&self) -> Span<'_> {
        // SAFETY: the pages have `skip + len` bytes or more.
        unsafe { Span::new(self.pages.span().start().add(self.skip), self.len) }
    }
}

enum Memory {
    Mapped(Mapping<Readable>),
    NoPointer(Mapping<NoPointer>),
    UnderHeap(StandIn),
    UnderDevice(Device),
    /// Version 1 releases a mapping after its Unmap.
    Unmapped,
}

/// Runs `$call` on a mapping of any kind.
macro_rules! with_mapping {
    ($memory:expr, |$mapping:ident| $call:expr) => {
        match $memory {
            Memory::Mapped($mapping) => Ok($call?),
            Memory::NoPointer($mapping) => Ok($call?),
            _ => Err(Fault::key("memory", "names nothing that is mapped")),
        }
    };
}

/// A name, or else the newest of the Maps with no name of a subresource.
#[derive(Clone, Copy)]
pub enum Place<'a> {
    Named(&'a str),
    Unnamed(&'static str, (ResourceId, u32)),
}

pub struct Memories {
    named: Names<Memory>,
    unnamed: HashMap<(ResourceId, u32), Vec<Memory>>,
}

impl Memories {
    pub fn new(device: &Device, lent: Option<&LentMemory>) -> Self {
        let mut named = Names::new("mapping");
        if let Some(lent) = lent {
            named.add(&Some(lent.id.clone()), Memory::UnderDevice(device.clone()));
        }
        Self { named, unnamed: HashMap::new() }
    }

    pub fn add_lent(&mut self, name: &Name, memory: StandIn) {
        self.named.add(&Some(name.clone()), Memory::UnderHeap(memory));
    }

    pub fn release(&mut self, name: &str) -> bool {
        self.named.release(name)
    }

    pub(super) fn place<'a>(
        resources: &Names<Resource>,
        memory: &'a Option<Name>,
        (key, resource): (&'static str, &Option<Name>),
        subresource: u32,
    ) -> Result<Place<'a>> {
        Ok(match memory {
            Some(name) => Place::Named(name),
            None => {
                let resource = resources.get(key, required(key, resource.as_ref())?)?;
                Place::Unnamed(key, (resource.id(), subresource))
            }
        })
    }

    pub fn map(
        &mut self,
        resource: &Resource,
        subresource: u32,
        read_range: Option<ByteRange>,
        has_pointer: bool,
        id: &Option<Name>,
    ) -> Result {
        let read_range = ByteRange::bounds(read_range);
        let mapping = match has_pointer {
            true => Memory::Mapped(resource.map_readable(subresource, read_range)?),
            false => Memory::NoPointer(resource.map_without_pointer(subresource, read_range)?),
        };
        match id {
            Some(_) => self.named.add(id, mapping),
            None => self.unnamed.entry((resource.id(), subresource)).or_default().push(mapping),
        }
        Ok(())
    }

    /// An Unmap that fails leaves the mapping as it was.
    pub fn unmap(&mut self, place: Place, written: Option<ByteRange>) -> Result {
        with_mapping!(self.get(place)?, |mapping| mapping.clean(ByteRange::bounds(written)))?;
        let memory = match place {
            Place::Named(name) => self.named.objects.insert(name.into(), Memory::Unmapped),
            Place::Unnamed(_, subresource) => self.unnamed.get_mut(&subresource).and_then(Vec::pop),
        };
        with_mapping!(memory.unwrap_or(Memory::Unmapped), |mapping| mapping.unmap(0..0))
    }

    pub fn view(&mut self, of: &str, id: &Option<Name>) -> Result {
        let view = Memory::Mapped(self.get(Place::Named(of))?.readable()?.view()?);
        self.named.add(id, view);
        Ok(())
    }

    pub(super) fn clean(&self, resources: &Names<Resource>, work: &CacheWork) -> Result {
        let memory = self.find(resources, &work.memory, &work.buffer)?;
        with_mapping!(memory, |mapping| mapping.clean(ByteRange::bounds(work.pRange)))
    }

    pub(super) fn invalidate(&self, resources: &Names<Resource>, work: &CacheWork) -> Result {
        let memory = self.find(resources, &work.memory, &work.buffer)?;
        with_mapping!(memory, |mapping| mapping.invalidate(ByteRange::bounds(work.pRange)))
    }

    pub(super) fn write(&self, resources: &Names<Resource>, access: &CpuAccess) -> Result {
        let memory = self.find(resources, &access.memory, &access.buffer)?;
        let target = memory.part(access)?.span();
        let data = stored(&access.data, access.seed, access.size)?;
        match memory {
            Memory::Mapped(mapping) => mapping.write(access.offset, &*data)?,
            // SAFETY: both have `size` bytes. The memory was lent for a replay, which runs no
            // call of the device meanwhile.
            _ => unsafe { target.start().copy_from(data.span().start(), data.len()) },
        }
        Ok(())
    }

    pub(super) fn read(&self, resources: &Names<Resource>, access: &CpuAccess) -> Result {
        let memory = self.find(resources, &access.memory, &access.buffer)?;
        let mut out = memory.part(access).and_then(|_| zeros(access.size))?;
        memory.readable()?.read(access.offset, &mut *out)?;
        expect("the hash of the data", &Shared::from(&*out).sha256(), access.sha256.as_ref())
    }

    /// It looks through the pointer, as the debug layer would take a read for the program's.
    pub fn check(&self, place: Place, spans: &[HashedSpan]) -> Result {
        let bytes = self.get(place)?.bytes()?;
        spans.iter().enumerate().try_for_each(|(index, span)| {
            let found = span.hash_in(bytes, &format!("spans[{index}]"))?;
            let recorded = required(&format!("spans[{index}].sha256"), span.sha256.as_ref())?;
            let what = format!("the hash of span {index} (offset {})", span.offset);
            expect(&what, &found, Some(recorded))
        })
    }

    fn find(
        &self,
        resources: &Names<Resource>,
        memory: &Option<Name>,
        buffer: &Option<Name>,
    ) -> Result<&Memory> {
        self.get(Self::place(resources, memory, ("buffer", buffer), 0)?)
    }

    fn get(&self, place: Place) -> Result<&Memory> {
        match place {
            Place::Named(name) => self.named.get("memory", name),
            Place::Unnamed(key, subresource) => {
                let newest = self.unnamed.get(&subresource).and_then(|maps| maps.last());
                newest.ok_or_else(|| Fault::key(key, "names a resource that is not mapped"))
            }
        }
    }
}

impl Memory {
    fn readable(&self) -> Result<&Mapping<Readable>> {
        match self {
            Self::Mapped(mapping) => Ok(mapping),
            _ => Err(Fault::key("memory", "has no pointer")),
        }
    }

    fn bytes(&self) -> Result<Shared<'_>> {
        let span = match self {
            Self::UnderHeap(memory) => memory.span(),
            Self::UnderDevice(device) => device.options().memory.lent().ok_or_else(|| {
                Fault::key("memory", "names memory that this device was not lent")
            })?,
            _ => self.readable()?.span(),
        };
        // SAFETY: heaps and lent memory are initialised, and a replay has its device to itself.
        Ok(unsafe { Shared::new(span) })
    }

    fn part(&self, access: &CpuAccess) -> Result<Shared<'_>> {
        let bytes = self.bytes()?;
        let too_far = || Fault::past_the_end("size", bytes.span().len() as u64);
        bytes.part(access.offset, access.size).ok_or_else(too_far)
    }
}
