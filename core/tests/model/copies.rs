//! Copies and CPU access, which the model makes one element at a time.

use std::array::from_fn;
use std::rc::Rc;

use tilemem::platform::CpuPage;
use tilemem::{
    CopyLocation, Error, Footprint, Format, Pitch, TexelBox, TextureLayout, TileCopyFlags,
    TileRegion,
};

use super::layout::{FORMATS, Layout, Mip, TILE, are_compatible, block_of};
use super::memory::{self, Copy, Move};
use super::{Resource, World};

type Model = Rc<memory::Resource>;

/// One side of a copy of texels.
#[derive(Clone, Copy)]
struct Image<'a> {
    resource: &'a Model,
    format: Format,
    elements: [u32; 3],
    place: Place,
}

#[derive(Clone, Copy)]
enum Place {
    Texture((Mip, u32)),
    /// The offset, then the pitches of elements, rows and slices.
    Linear(u64, [u64; 3]),
}

impl<'a> Image<'a> {
    fn texture(resource: &'a Model, index: u32) -> Option<Self> {
        let layout = &resource.layout;
        let subresource = layout.subresource(index).filter(|_| !layout.desc.is_buffer())?;
        let (format, elements) = (layout.desc.format, subresource.0.elements);
        Some(Self { resource, format, elements, place: Place::Texture(subresource) })
    }

    fn footprint(resource: &'a Model, footprint: &Footprint) -> Option<Self> {
        let Footprint { offset, format, texels, row_pitch } = *footprint;
        let (block, bytes) = block_of(format);
        let elements = in_blocks(texels, format).filter(|elements| !elements.contains(&0))?;
        let [width, rows, slices] = elements.map(u128::from);
        let (row, pitch) = (width * u128::from(bytes), u128::from(row_pitch));
        let end = u128::from(offset) + (rows * slices - 1) * pitch + row;
        let desc = &resource.layout.desc;
        let is_valid = desc.is_buffer() && offset % 512 == 0 && pitch % 256 == 0 && pitch >= row;
        let pitches = [bytes.into(), pitch as u64, pitch as u64 * u64::from(texels[1] / block)];
        (is_valid && end <= desc.width.into()).then_some(Self {
            resource,
            format,
            elements,
            place: Place::Linear(offset, pitches),
        })
    }

    fn of(resource: &'a Model, location: CopyLocation) -> Option<Self> {
        match location {
            CopyLocation::Subresource(_, index) => Self::texture(resource, index),
            CopyLocation::Footprint(_, footprint) => Self::footprint(resource, &footprint),
        }
    }

    fn address(&self, point: [u32; 3], sample: u32) -> u64 {
        match self.place {
            Place::Texture(subresource) => self.resource.layout.address(subresource, point, sample),
            Place::Linear(offset, pitches) => {
                let along: u64 = (0..3).map(|i| u64::from(point[i]) * pitches[i]).sum();
                offset + along + u64::from(sample * block_of(self.format).1)
            }
        }
    }

    fn is_linear(&self) -> bool {
        !matches!(self.place, Place::Texture((Mip { grid: Some(_), .. }, _)))
    }

    /// A point in texels as one in elements, if it is on a block and not beyond the image.
    fn point(&self, texels: [u32; 3]) -> Option<[u32; 3]> {
        in_blocks(texels, self.format).filter(|at| (0..3).all(|i| at[i] <= self.elements[i]))
    }

    /// The corner and size of a box in elements.
    fn area(&self, area: Option<TexelBox>) -> Option<([u32; 3], [u32; 3])> {
        let Some(area) = area else { return Some(([0; 3], self.elements)) };
        let (start, end) = (self.point(area.start)?, self.point(area.end)?);
        Some((start, from_fn(|i| end[i].saturating_sub(start[i]))))
    }
}

fn in_blocks(texels: [u32; 3], format: Format) -> Option<[u32; 3]> {
    let ([x, y, z], block) = (texels, block_of(format).0);
    (x % block == 0 && y % block == 0).then_some([x / block, y / block, z])
}

/// The moves of a box, given each side with its corner.
fn moves(sides: [(Image, [u32; 3]); 2], size: [u32; 3], samples: u32) -> Vec<Move> {
    let (mut moves, len) = (Vec::new(), block_of(sides[0].0.format).1.into());
    for at in 0..size.iter().product() {
        let point = [at % size[0], at / size[0] % size[1], at / size[0] / size[1]];
        moves.extend((0..samples).map(|sample| {
            let address = |(image, corner): &(Image, [u32; 3])| {
                image.address(from_fn(|i| corner[i] + point[i]), sample)
            };
            Move { offsets: sides.each_ref().map(address), len }
        }));
    }
    moves
}

fn tiles(
    tiled: &Model,
    region: &TileRegion,
    buffer: &Model,
    offset: u64,
    to_tiles: bool,
) -> Option<Copy> {
    let layout = &tiled.layout;
    let numbers = layout.region(region)?;
    let (len, first) = (numbers.len() as u64 * TILE, u64::from(region.start.x) * TILE);
    let fits = buffer.layout.desc.is_buffer() && offset + len <= buffer.layout.size();
    if !fits || Rc::ptr_eq(tiled, buffer) && first.abs_diff(offset) < len {
        return None;
    }
    let mut all = Vec::new();
    for (number, offset) in numbers.into_iter().zip((offset..).step_by(TILE as usize)) {
        if layout.desc.is_buffer() {
            let start = u64::from(number) * TILE;
            all.push(Move { offsets: [start, offset], len: TILE.min(layout.size() - start) });
            continue;
        }
        let (subresource, position) = layout.locate(number)?;
        let (tile, samples, elements) =
            (layout.tile, layout.desc.sample_count, subresource.0.elements);
        let corner: [u32; 3] = from_fn(|i| position[i] * tile[i]);
        let pitches = [1, tile[0], tile[0] * tile[1]].map(|n| (n * layout.bytes * samples).into());
        let image =
            |resource, place| Image { resource, format: layout.desc.format, elements, place };
        let sides = [
            (image(tiled, Place::Texture(subresource)), corner),
            (image(buffer, Place::Linear(offset, pitches)), [0; 3]),
        ];
        all.extend(moves(sides, from_fn(|i| tile[i].min(elements[i] - corner[i])), samples));
    }
    Some(directed([tiled, buffer], all, to_tiles))
}

/// A copy to the first end, or else the same the other way.
fn directed(mut ends: [&Model; 2], mut moves: Vec<Move>, to_first: bool) -> Copy {
    if !to_first {
        ends.reverse();
        moves.iter_mut().for_each(|step| step.offsets.reverse());
    }
    Copy::new(ends, moves)
}

fn texture_region(dst: Image, point: [u32; 3], src: Image, area: Option<TexelBox>) -> Option<Copy> {
    let [samples, src_samples] = [dst, src].map(|image| image.resource.layout.desc.sample_count);
    let ((from, size), to) = match area {
        Some(area) if (0..3).any(|i| area.start[i] >= area.end[i]) => Default::default(),
        _ => (src.area(area)?, dst.point(point)?),
    };
    let fits = (0..3).all(|i| size[i] <= dst.elements[i] - to[i]);
    let is_valid = are_compatible(dst.format, src.format) && samples == src_samples;
    let overlaps = Rc::ptr_eq(dst.resource, src.resource)
        && dst.address([0; 3], 0) == src.address([0; 3], 0)
        && (0..3).all(|i| to[i].abs_diff(from[i]) < size[i]);
    (is_valid && (size.contains(&0) || fits && !overlaps)).then(|| {
        let mut copy =
            Copy::new([dst.resource, src.resource], moves([(dst, to), (src, from)], size, samples));
        copy.follows_source = dst.is_linear();
        copy
    })
}

fn whole_resource(dst: &Model, src: &Model) -> Option<Copy> {
    let [to, from] = [dst, src].map(|resource| &resource.layout);
    let shape = |Layout { desc, mips, .. }: &Layout| {
        let elements: Vec<_> = mips.iter().map(|mip| mip.elements).collect();
        (desc.dimension, desc.depth_or_array_size, desc.sample_count, elements)
    };
    let is_same_size = (to.desc.width, to.desc.height) == (from.desc.width, from.desc.height);
    let is_valid = shape(to) == shape(from) && (is_same_size || to.block != from.block);
    if !is_valid || Rc::ptr_eq(dst, src) || !are_compatible(to.desc.format, from.desc.format) {
        return None;
    }
    if to.desc.is_buffer() {
        return Some(Copy::new([dst, src], [Move { offsets: [0; 2], len: to.size() }]));
    }
    let all = (0..to.subresources()).flat_map(|index| {
        let sides = [dst, src].map(|resource| (Image::texture(resource, index).unwrap(), [0; 3]));
        moves(sides, sides[0].0.elements, to.desc.sample_count)
    });
    let mut copy = Copy::new([dst, src], all);
    copy.follows_source = to.standard_tiles < to.layer_tiles;
    Some(copy)
}

fn is_buffer(resource: &memory::Resource) -> bool {
    resource.layout.desc.is_buffer()
}

fn is_visible(resource: &memory::Resource) -> bool {
    resource.heap_type().is_some_and(|heap| heap.cpu_page() != CpuPage::NotAvailable)
}

impl<'d> World<'d> {
    pub(super) fn copy_tiles(&mut self) -> Option<()> {
        let (tiled, buffer) = (self.choose_resource(|_| true)?, self.choose_resource(is_buffer)?);
        let region = self.choose_region(&tiled.model.layout, 2);
        let len = region.tile_count().saturating_mul(TILE);
        let offset = self.choose_offset(buffer.model.layout.size().saturating_sub(len));
        let bits = self.choices.pick(&[2, 2, 2, 3, 0, 1, 4, 5, 2, 4, 2, 4, 6]);
        let copy = tiles(&tiled.model, &region, &buffer.model, offset, bits & 2 != 0);
        let flags = TileCopyFlags::from_bits_retain(bits);
        self.record(
            ("copy_tiles", &(&tiled.real, region, &buffer.real, offset, flags)),
            |list| list.copy_tiles(&tiled.real, &region, &buffer.real, offset, flags),
            copy.filter(|_| bits != 6),
        )
    }

    pub(super) fn copy_texture_region(&mut self) -> Option<()> {
        let texture = self.choose_resource(|resource| !is_buffer(resource))?;
        let format = texture.model.layout.desc.format;
        let other = self.choose_resource(|resource| {
            is_buffer(resource) || are_compatible(format, resource.layout.desc.format)
        })?;
        if is_buffer(&texture.model) {
            return None;
        }
        let (dst, src) =
            if self.choices.one_in(2) { (&texture, &other) } else { (&other, &texture) };
        let [to, from] = [dst, src].map(|resource| self.choose_location(resource, format));
        let images = Image::of(&dst.model, to).zip(Image::of(&src.model, from));
        let (point, area) = images.map_or(([0; 3], None), |(dst, src)| {
            let corner =
                dst.elements.map(|side| self.about(0, side - 1) / self.choices.pick(&[1, 99]));
            let area =
                self.choose_box(&src, from_fn(|i| dst.elements[i].saturating_sub(corner[i])));
            (if area.is_some() { self.in_texels(corner, dst.format) } else { [0; 3] }, area)
        });
        self.record(
            ("copy_texture_region", &(to, point, from, area)),
            |list| list.copy_texture_region(to, point, from, area),
            images.and_then(|(dst, src)| texture_region(dst, point, src, area)),
        )
    }

    pub(super) fn copy_buffer_region(&mut self) -> Option<()> {
        let [dst, src] = [self.choose_resource(is_buffer)?, self.choose_resource(is_buffer)?];
        let sizes = [&dst, &src].map(|buffer| buffer.model.layout.size());
        let len = self.choose_offset(sizes[0].min(sizes[1]).min(3 * TILE)).min(4 * TILE);
        let [to, from] = sizes.map(|size| self.choose_offset(size.saturating_sub(len)));
        let fits = to + len <= sizes[0] && from + len <= sizes[1];
        let overlaps = dst.real == src.real && to.abs_diff(from) < len;
        let is_valid = fits && !overlaps && is_buffer(&dst.model) && is_buffer(&src.model);
        self.record(
            ("copy_buffer_region", &(&dst.real, to, &src.real, from, len)),
            |list| list.copy_buffer_region(&dst.real, to, &src.real, from, len),
            is_valid
                .then(|| Copy::new([&dst.model, &src.model], [Move { offsets: [to, from], len }])),
        )
    }

    pub(super) fn copy_resource(&mut self) -> Option<()> {
        let src = self.choose_resource(|resource| resource.layout.tiles() < 12)?;
        let mut dst = self.choose_resource(|_| true)?;
        if src.model.layout.tiles() >= 12 {
            return None;
        }
        if !self.choices.one_in(4) {
            dst = self.create("committed", src.model.layout.desc)?;
        }
        let (dst, src) = if self.choices.one_in(2) { (dst, src) } else { (src, dst) };
        self.record(
            ("copy_resource", &(&dst.real, &src.real)),
            |list| list.copy_resource(&dst.real, &src.real),
            whole_resource(&dst.model, &src.model),
        )
    }

    /// `write` or `read`, with any box and pitches.
    pub(super) fn access_texels(&mut self) -> Option<()> {
        let Resource { real, model } = self.choose_resource(|resource| !is_buffer(resource))?;
        let (layout, is_write) = (&model.layout, self.choices.one_in(2));
        let index = self.about(0, layout.subresources() - 1);
        let image = Image::texture(&model, index);
        let area = image.and_then(|image| self.choose_box(&image, image.elements));
        let found = image.and_then(|image| Some((image, image.area(area)?)));

        let size = found.map_or([1; 3], |(_, (_, size))| size).map(u64::from);
        let texel = u64::from(layout.bytes * layout.desc.sample_count);
        let row = size[0] * texel + self.choices.pick(&[0, 0, 1, 64]);
        let slice = row * size[1] + self.choices.pick(&[0, 0, 7]);
        let pitch = Pitch { row: Some(row), slice: Some(slice) };
        let mut data = self.choices.data((slice * size[2]) as usize + 1);
        let caller = memory::Resource::caller(data.clone());
        let copy = found.map(|(image, (corner, size))| {
            let place = Place::Linear(0, [texel, row, slice]);
            let sides = [(image, corner), (Image { resource: &caller, place, ..image }, [0; 3])];
            directed([&model, &caller], moves(sides, size, layout.desc.sample_count), is_write)
        });

        let result = match is_write {
            true => real.write(index, area, &data, pitch),
            false => real.read(index, area, &mut data, pitch),
        };
        let is_late = |error: &Error| error.hresult() == Error::DXGI_ERROR_INVALID_CALL;
        let went_through = result.is_ok();
        let result = result.or_else(|error| if is_late(&error) { Ok(()) } else { Err(error) });
        let name = if is_write { "write" } else { "read" };
        let ((), copy) = self.agree((name, &(&real, index, area, pitch)), result, copy)?;
        assert_eq!(went_through, self.run(&copy));
        assert!(data == *caller.translate(0).unwrap().0.bytes.borrow());
        Some(())
    }

    /// Maps, reads some bytes, writes them and unmaps, with the tightest ranges.
    pub(super) fn access_mapping(&mut self) -> Option<()> {
        let Resource { real, model } = self.choose_resource(is_visible)?;
        let layout = &model.layout;
        let index = self.about(0, layout.subresources() - 1);
        let has_pointer =
            is_buffer(&model) || layout.desc.layout == Some(TextureLayout::StandardSwizzle64Kb);
        let found = layout.subresource(index).filter(|_| has_pointer && is_visible(&model));
        let len = found.map_or(1, |found| layout.stored_bytes(found.0));
        let start = self.choose_offset(len - 1);
        let range = start..start + 1 + self.choose_offset(len.saturating_sub(start + 1).min(5000));

        let result = real.map_readable(index, range.clone());
        let valid = found.filter(|_| range.end <= len);
        let (mapping, found) = self.agree(("map", &(&real, index, &range)), result, valid)?;
        assert_eq!(mapping.len() as u64, len);
        let (heap, at) = model.translate(layout.address(found, [0; 3], 0) + start).unwrap();
        let mut bytes = vec![0; (range.end - start) as usize];
        let expected = &mut heap.bytes.borrow_mut()[at..][..bytes.len()];
        mapping.read(start, &mut bytes).unwrap();
        assert!(bytes == expected);
        expected.copy_from_slice(&self.choices.data(bytes.len()));
        mapping.write(start, &*expected).unwrap();
        mapping.unmap(range).unwrap();
        Some(())
    }

    /// Up to about `most`, and often a round number.
    fn choose_offset(&mut self, most: u64) -> u64 {
        u64::from(
            self.about(0, most.min(1 << 31) as u32) & !self.choices.pick(&[0, 15, 511, 0xFFFF]),
        )
    }

    fn choose_location<'a>(
        &mut self,
        resource: &'a Resource<'d>,
        format: Format,
    ) -> CopyLocation<'a, 'd> {
        let layout = &resource.model.layout;
        if !layout.desc.is_buffer() {
            return CopyLocation::Subresource(
                &resource.real,
                self.about(0, layout.subresources() - 1),
            );
        }
        let like = |row: &&(Format, u32, u32)| are_compatible(row.0, format);
        let formats: Vec<_> = FORMATS.iter().filter(like).collect();
        let (format, _, bytes) = *self.choices.pick(&formats);
        let elements = [self.about(1, 1200 / bytes), self.about(1, 70), self.about(1, 2)];
        let row_pitch = elements[0].wrapping_mul(bytes).wrapping_add(255) & !255;
        let footprint = Footprint {
            offset: u64::from(self.about(0, 130)) * 512 + u64::from(self.about(0, 0)),
            format,
            texels: self.in_texels(elements, format),
            row_pitch: row_pitch.wrapping_add(self.choices.pick(&[0, 256])) ^ self.about(0, 0),
        };
        CopyLocation::Footprint(&resource.real, footprint)
    }

    fn choose_box(&mut self, image: &Image, most: [u32; 3]) -> Option<TexelBox> {
        (!self.choices.one_in(6)).then(|| {
            let start =
                image.elements.map(|side| self.about(0, side - 1) / self.choices.pick(&[1, 99]));
            let end = from_fn(|i| {
                let room = most[i].min(image.elements[i].saturating_sub(start[i]));
                let is_empty = self.choices.one_in(48);
                start[i].saturating_add(if is_empty { 0 } else { self.about(1, room) })
            });
            TexelBox {
                start: self.in_texels(start, image.format),
                end: self.in_texels(end, image.format),
            }
        })
    }

    /// Now and then off its block.
    fn in_texels(&mut self, [x, y, z]: [u32; 3], format: Format) -> [u32; 3] {
        let block = block_of(format).0;
        [x.wrapping_mul(block) ^ u32::from(self.choices.one_in(64)), y.wrapping_mul(block), z]
    }
}
