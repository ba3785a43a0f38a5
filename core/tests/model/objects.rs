//! Making and dropping heaps and resources.

use std::cell::RefCell;
use std::rc::Rc;

use tilemem::platform::CpuPage;
use tilemem::{Error, HeapType, MemoryPool, ResourceDesc, ResourceFlags, TextureLayout, Tier};

use super::layout::{FORMATS, Layout, TILE};
use super::masks::Masks;
use super::memory::{self, Backing};
use super::{Heap, Resource, Twin, World};

const MOST_HANDLES: usize = 10;
const CACHED: HeapType = HeapType::Custom(CpuPage::WriteBack, MemoryPool::L0);

impl<'d> World<'d> {
    pub(super) fn create_heap(&mut self) -> Option<()> {
        let size = u64::from(self.about(1, 8)) * TILE + self.choices.pick(&[0, 0, 0, 1000]);
        let heap_type = self.choose_heap_type();
        let result = self.device.create_heap(size, heap_type);
        let valid = (size <= 1 << 44).then_some(());
        let real = self.agree_on_memory(("create_heap", &size), result, valid, size)?;
        let model = self.adopt(&real, size, heap_type);
        self.heaps.push(Twin { real, model });
        Some(())
    }

    pub(super) fn create_resource(&mut self) -> Option<()> {
        let kind = self.choices.pick(&["reserved", "committed", "reserved", "placed"]);
        let desc = self.choose_desc(kind == "reserved");
        self.create(kind, desc).map(drop)
    }

    pub(super) fn create(
        &mut self,
        kind: &'static str,
        desc: ResourceDesc,
    ) -> Option<Resource<'d>> {
        let layout = Layout::new(desc);
        let is_valid = self.allows(&layout, kind == "reserved");
        let suits = |heap_type| {
            is_valid
                && (desc.is_buffer() || !matches!(heap_type, HeapType::Upload | HeapType::Readback))
        };
        let (real, backing) = match kind {
            "reserved" => {
                let result = self.device.create_reserved_resource(&desc);
                let (real, ()) = self.agree((kind, &desc), result, is_valid.then_some(()))?;
                (real, Backing::Tiles(RefCell::new(vec![None; layout.tiles() as usize])))
            }
            "committed" => {
                let heap_type = self.choose_heap_type();
                let result = self.device.create_committed_resource(&desc, heap_type);
                let valid = suits(heap_type).then_some(());
                let real = self.agree_on_memory((kind, &desc), result, valid, layout.size())?;
                let heap = self.adopt(real.placement().unwrap().0, layout.size(), heap_type);
                (real, Backing::Heap(heap, 0))
            }
            _ => {
                let heap = self.choose_heap()?;
                let offset =
                    u64::from(self.about(0, 2)) * TILE + u64::from(self.about(0, 0)) * 4096;
                let result = self.device.create_placed_resource(&heap.real, offset, &desc);
                let fits =
                    offset.is_multiple_of(TILE) && offset + layout.size() <= heap.real.size();
                let valid = (fits && suits(heap.model.heap_type)).then_some(());
                let (real, ()) = self.agree((kind, &(&heap.real, offset, desc)), result, valid)?;
                (real, Backing::Heap(heap.model, offset))
            }
        };
        let model = Rc::new(memory::Resource { layout, backing });
        self.all_resources.push(Rc::downgrade(&model));
        self.resources.push(Twin { real, model });
        if self.resources.len() > MOST_HANDLES {
            self.resources.remove(0);
        }
        self.resources.last().cloned()
    }

    pub(super) fn drop_handle(&mut self) -> Option<()> {
        self.log.push("drop".into());
        if self.choices.one_in(3) {
            let gone = self.choose_resource(|_| true)?;
            self.resources.retain(|resource| resource.real != gone.real);
        } else {
            let gone = self.choose_heap()?;
            self.heaps.retain(|heap| heap.real != gone.real);
        }
        Some(())
    }

    /// Fills much of a heap, as DMA would, which leaves the cache stale.
    pub(super) fn write_from_the_bus(&mut self) -> Option<()> {
        let heap = self.all_heaps.iter().filter_map(|heap| heap.upgrade()).collect::<Vec<_>>();
        let heap = (!heap.is_empty()).then(|| self.choices.pick(&heap))?;
        self.fill(&heap);
        Some(())
    }

    fn fill(&mut self, heap: &memory::Heap) {
        let mut bytes = heap.bytes.borrow_mut();
        let start = self.choices.index(bytes.len().min(200));
        let data = self.choices.data(bytes.len() - start);
        self.log.push(format!("bus write to {:?} from {start}", heap.id));
        (self.machine.write)(heap.bus_address + start as u64, &data);
        bytes[start..].copy_from_slice(&data);
    }

    pub(super) fn choose_heap(&mut self) -> Option<Heap<'d>> {
        (!self.heaps.is_empty()).then(|| self.choices.pick(&self.heaps))
    }

    /// A resource that `suits`, but now and then any.
    pub(super) fn choose_resource(
        &mut self,
        suits: impl Fn(&memory::Resource) -> bool,
    ) -> Option<Resource<'d>> {
        let any = self.choices.one_in(24);
        let options: Vec<_> = self.resources.iter().filter(|r| any || suits(&r.model)).collect();
        (!options.is_empty()).then(|| self.choices.pick(&options).clone())
    }

    /// As `agree`, for a call that must run out of memory exactly when no gap holds `size`.
    fn agree_on_memory<T>(
        &mut self,
        call: (&'static str, &dyn std::fmt::Debug),
        result: tilemem::Result<T>,
        valid: Option<()>,
        size: u64,
    ) -> Option<T> {
        let largest_free = self.gaps().into_iter().max();
        if valid.is_some() && Some(size) > largest_free {
            assert_eq!(result.err(), Some(Error::OutOfMemory { size, largest_free }));
            return None;
        }
        Some(self.agree(call, result, valid)?.0)
    }

    fn adopt(&mut self, real: &tilemem::Heap, size: u64, heap_type: HeapType) -> Rc<memory::Heap> {
        let (id, bus_address) = (real.id(), real.bus_address().0);
        assert_eq!(bus_address % u64::from(real.desc().alignment), 0);
        let bytes = RefCell::new(vec![0; size as usize]);
        let heap = Rc::new(memory::Heap { id, bus_address, heap_type, bytes });
        self.all_heaps.push(Rc::downgrade(&heap));
        // Zeros that are copied over zeros would prove nothing.
        if !self.choices.one_in(4) {
            self.fill(&heap);
        }
        heap
    }

    fn choose_heap_type(&mut self) -> HeapType {
        use HeapType::{Default, GpuUpload, Readback, Upload};
        self.choices.pick(&[Default, Default, Default, CACHED, CACHED, GpuUpload, Upload, Readback])
    }

    fn choose_desc(&mut self, is_reserved: bool) -> ResourceDesc {
        let choices = &mut self.choices;
        if choices.one_in(3) {
            // The larger ones have page tables of two and three levels.
            let tiles = if is_reserved { choices.pick(&[5, 5, 5, 5, 600, 600, 66_000]) } else { 4 };
            let tiles = choices.within(tiles - 3..=tiles);
            return ResourceDesc::buffer(
                u64::from(tiles) * TILE - choices.pick(&[0, 0, 1, 40_000]),
            );
        }
        let (format, block, bytes) = choices.pick(&FORMATS);
        let is_volume = choices.one_in(4);
        let is_flat = !is_volume && block == 1;
        let samples =
            if is_flat { choices.pick(&[1, 1, 1, 1, 1, 1, 1, 1, 2, 4, 8, 16]) } else { 1 };
        let tile = Masks::new(bytes, samples, is_volume).tile(bytes);
        let [width, height, depth] = [0, 1, 2].map(|axis| {
            let quarters = choices.pick(&[4, 4, 8, 5, 3, if axis == 0 { 11 } else { 4 }]);
            tile[axis] * [block, block, 1][axis] * quarters / 4 + choices.pick(&[0, 0, 0, 3])
        });
        let desc = match is_volume {
            true => ResourceDesc::texture_3d(format, width, height, depth),
            false => ResourceDesc::texture_2d(format, width, height)
                .with_array_size(choices.pick(&[1, 1, 2, 3])),
        };
        let layout = match samples == 1 && choices.one_in(3) {
            true => TextureLayout::StandardSwizzle64Kb,
            false => TextureLayout::UndefinedSwizzle64Kb,
        };
        let mips = if samples == 1 { choices.pick(&[1, 1, 2, 3, 4]) } else { 1 };
        desc.with_layout(layout)
            .with_mip_levels(mips)
            .with_sample_count(samples)
            .with_flags(ResourceFlags::from_bits_retain(u16::from(samples > 1)))
    }

    /// The rules of tiers.
    fn allows(&self, layout: &Layout, is_reserved: bool) -> bool {
        let desc = &layout.desc;
        let is_standard = desc.layout == Some(TextureLayout::StandardSwizzle64Kb);
        let is_guaranteed = |mip: u32| {
            let sides = [desc.width as u32, desc.height].map(|side| (side >> mip).max(1));
            sides.iter().zip(layout.tile).all(|(side, tile)| match self.tier {
                Tier::One => side % (tile * layout.block) == 0,
                _ => *side >= tile * layout.block,
            })
        };
        if desc.is_volume() {
            return self.tier >= Tier::Three || is_standard && !is_reserved;
        }
        desc.array_size() == 1
            || self.tier == Tier::Four && !is_standard
            || (0..desc.mip_levels).all(is_guaranteed)
    }
}
