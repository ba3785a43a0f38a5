//! Carrying a copy out: leases, the checks that depend on tile mappings, and cache duties.

use super::TileCopyFlags;
use super::shape::{DST, SRC, Shape, Side, Step};
use crate::Format;
use crate::bytes::Span;
use crate::debug;
use crate::device::resource::Backing;
use crate::device::{Device, Resource};
use crate::error::{Error, Result, Rule};
use crate::layout::{ResourceLayout, TILE_SIZE, TextureLayout, Tier};
use crate::memory::{Access, Claims, Lease, Reach};
use crate::platform::CpuPage;
use crate::swizzle::{Memory, Pattern, standard};

/// One end of a copy.
#[derive(Clone, Copy)]
pub(crate) enum Endpoint<'a, 'd> {
    Resource(&'a Resource<'d>),
    Caller(Span<'a>),
}

impl<'a, 'd> Endpoint<'a, 'd> {
    #[inline]
    pub fn resource(self) -> Option<&'a Resource<'d>> {
        match self {
            Self::Resource(resource) => Some(resource),
            Self::Caller(_) => None,
        }
    }

    /// Leases the memory, and the page table that leads to it.
    #[inline(always)]
    fn claim(self, claims: &mut Claims<'a>, access: Access) -> Result<(Memory<'a>, Reach)> {
        let (memory, reach) = match self {
            Self::Caller(span) => {
                return Ok((Memory::Flat(span), Reach::anywhere(span.addresses())));
            }
            Self::Resource(resource) => match &resource.0.backing {
                Backing::Heap(range) => (Memory::Flat(range.memory), range.reach(range.memory)),
                Backing::Tiles(table) => {
                    let table = claims.read(table)?;
                    (Memory::Paged(table), table.reach())
                }
            },
        };
        claims.memory(reach, access).map(|()| (memory, reach))
    }

    fn may_be_cached(self) -> bool {
        let page = |resource: &Resource| resource.heap_range().map(|range| range.heap.0.page());
        self.resource().is_some_and(|resource| page(resource) != Some(CpuPage::WriteCombine))
    }
}

/// Copies from `ends[1]` to `ends[0]`. If it fails, nothing has been written.
pub(crate) fn run<'a, 'd>(
    device: &'d Device<'d>,
    lease: &'a mut Lease,
    ends: [Endpoint<'a, 'd>; 2],
    shape: &Shape,
) -> Result {
    let (dst, src, may_overlap) = lease.claim(|claims| {
        let (dst, dst_reach) = ends[DST].claim(claims, Access::Write)?;
        let (src, src_reach) = ends[SRC].claim(claims, Access::Read)?;
        Ok((dst, src, dst_reach.meets(&src_reach)))
    })?;
    let sides = sides(device, ends, [dst, src], shape);
    let copy = Copy { device, ends, sides, shape };

    if may_overlap {
        copy.check_caller_memory()?;
    }
    copy.check_mappings(DST)?;
    copy.check_mappings(SRC)?;
    debug::before_copy(&copy);
    copy.carry_out(may_overlap);
    debug::after_copy(&copy);
    Ok(())
}

#[inline(always)]
pub(crate) fn sides<'a>(
    device: &'a Device,
    ends: [Endpoint<'a, '_>; 2],
    [dst, src]: [Memory<'a>; 2],
    shape: &Shape,
) -> [Side<'a>; 2] {
    [
        side(device, ends[DST], dst, shape.tiled_plane(DST)),
        side(device, ends[SRC], src, shape.tiled_plane(SRC)),
    ]
}

#[inline(always)]
fn side<'a>(
    device: &'a Device,
    end: Endpoint<'a, '_>,
    memory: Memory<'a>,
    tiled_plane: Option<u32>,
) -> Side<'a> {
    let layout = end.resource().map(Resource::layout);
    let plane = layout.zip(tiled_plane);
    let pattern = plane.and_then(|(layout, plane)| choose_pattern(device, layout, plane));
    Side { memory, layout, pattern }
}

/// A copy with its leases held.
pub(crate) struct Copy<'a, 'd> {
    pub device: &'d Device<'d>,
    pub ends: [Endpoint<'a, 'd>; 2],
    pub sides: [Side<'a>; 2],
    pub shape: &'a Shape,
}

impl Copy<'_, '_> {
    #[inline]
    fn carry_out(&self, may_overlap: bool) {
        let (platform, [dst, src]) = (self.device.arena.platform, &self.sides);
        let is_coherent = platform.is_coherent();
        let is_cached = |end: usize| !is_coherent && self.ends[end].may_be_cached();
        // The destination too: a line that is only partly written must not bring stale bytes along.
        for end in [DST, SRC].into_iter().filter(|&end| is_cached(end)) {
            self.for_each_span(end, &mut |span| platform.clean_and_invalidate(span));
        }

        let paged_rows = matches!(dst.memory, Memory::Paged(_)) && !self.writes_only_tiles();
        let is_ours = self.ends[DST].resource().is_some();
        let mut engine = self.device.options.engine;
        if matches!(self.shape, Shape::Tiles { flags, .. } if flags.contains(TileCopyFlags::BYPASS_CACHE))
        {
            engine.streaming_from = 0;
        }
        // SAFETY: `run` holds the leases of both ends.
        #[allow(unsafe_code)]
        unsafe {
            engine.run(
                self.shape.bytes(dst.layout),
                !may_overlap && !paged_rows,
                |copier| {
                    self.shape.for_each_step(&self.sides, &mut |step| match step {
                        Step::Bytes { offsets: [to, from], len } => {
                            copier.copy_bytes(dst.memory, to, src.memory, from, len);
                        }
                        Step::Box { views: [dst, src], size } => copier.copy(dst, src, size),
                    });
                },
                || {
                    if is_ours {
                        platform.store_barrier();
                    }
                },
            )
        };

        let has_24_bit_depth = self.writes_24_bit_depth();
        if has_24_bit_depth {
            self.zero_top_bytes();
        }
        if is_cached(DST) {
            self.for_each_span(DST, &mut |span| platform.clean(span));
        }
        if is_cached(DST) || has_24_bit_depth {
            platform.store_barrier();
        }
    }

    fn writes_only_tiles(&self) -> bool {
        let dst = &self.sides[DST];
        match self.shape {
            Shape::Plane(_) => {
                dst.layout.is_some_and(|layout| layout.standard_tiles() == layout.layer_tiles())
            }
            _ => dst.pattern.is_some(),
        }
    }

    #[inline]
    fn writes_24_bit_depth(&self) -> bool {
        self.sides[DST]
            .layout
            .is_some_and(|layout| layout.desc().format.family() == Format::R24G8_TYPELESS)
    }

    /// Depth of 24 bits is stored in 4 bytes, of which the top one always reads as zero.
    #[cold]
    fn zero_top_bytes(&self) {
        let Side { memory, layout: Some(layout), .. } = self.sides[DST] else { return };
        self.shape.for_each_range(&self.sides, DST, &mut |offset, len| {
            if offset < layout.plane_offset(1) {
                memory.span(offset, len).into_iter().for_each(Span::zero_top_bytes);
            }
        });
    }

    /// Visits the memory that the copy touches on one end.
    fn for_each_span(&self, end: usize, visit: &mut dyn FnMut(Span)) {
        self.shape.for_each_range(&self.sides, end, &mut |offset, len| {
            self.sides[end]
                .memory
                .for_each_span(offset, len, |_, span| span.into_iter().for_each(&mut *visit));
        });
    }

    /// The caller's data can lie in the device's memory only by way of a raw pointer.
    #[cold]
    fn check_caller_memory(&self) -> Result {
        let ([Endpoint::Caller(data), _] | [_, Endpoint::Caller(data)]) = self.ends else {
            return Ok(());
        };
        let end = if self.ends[DST].resource().is_some() { DST } else { SRC };
        let (data, mut overlaps) = (Reach::anywhere(data.addresses()), false);
        self.for_each_span(end, &mut |span| {
            overlaps |= data.meets(&Reach::anywhere(span.addresses()))
        });
        Rule::CallerMemoryOverlaps.broken_if(overlaps)
    }

    /// Tier 1 allows no hole, and no tier allows a tail that is partly mapped.
    #[inline]
    fn check_mappings(&self, end: usize) -> Result {
        let Side { memory: Memory::Paged(pages), layout: Some(layout), .. } = self.sides[end]
        else {
            return Ok(());
        };
        let refuses_holes = self.device.options.capabilities.tier == Tier::One;
        let may_touch_long_tail = layout.tail(0).len() > 1
            && (matches!(self.shape, Shape::Plane(_)) || self.sides[end].pattern.is_none());
        if !refuses_holes && !may_touch_long_tail {
            return Ok(());
        }

        let (mut result, mut checked_layer) = (Ok(()), None);
        self.shape.for_each_range(&self.sides, end, &mut |offset, len| {
            self.sides[end].memory.for_each_span(offset, len, |offset, span| {
                let tile = (offset / TILE_SIZE) as u32;
                let layer = tile / layout.layer_tiles();
                let tail = layout.tail(layer);
                if tail.contains(&tile)
                    && checked_layer.replace(layer) != Some(layer)
                    && tail.clone().any(|other| pages.page(other).is_some() != span.is_some())
                {
                    result = result.and(Err(Error::PartlyMappedTail(tail.start)));
                } else if refuses_holes && span.is_none() {
                    result = result.and(Err(Error::UnmappedTile(tile)));
                }
            });
        });
        result
    }
}

/// The pattern of a plane's tiles, if the plane can have any.
#[inline]
fn choose_pattern<'a>(
    device: &'a Device,
    layout: &ResourceLayout,
    plane: u32,
) -> Option<&'a Pattern> {
    let desc = layout.desc();
    let (element_bytes, samples) =
        (desc.format.plane(plane).format.element_bytes(), desc.sample_count);
    if desc.is_buffer() || !element_bytes.is_power_of_two() || samples > 16 {
        return None;
    }
    let is_opaque = layout.texture_layout() != TextureLayout::StandardSwizzle64Kb;
    let custom = device.options.patterns.iter().find(|pattern| {
        let kind = (pattern.element_bytes(), pattern.samples(), pattern.tile()[2] > 1);
        is_opaque && kind == (element_bytes, samples, desc.is_volume())
    });
    let (element, samples) = (element_bytes.ilog2() as u8, samples.ilog2() as u8);
    Some(custom.unwrap_or_else(|| standard(element, samples, desc.is_volume())))
}
