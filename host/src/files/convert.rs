//! Textures that are made from another, and a texture's texels as plain bytes.

use super::format::{Number, Packing, Repack};
use super::input::allocate;
use super::row_major::Storage;
use super::{
    AlphaMode, Container, FileError, Orientation, Problem, Result, Shape, Swizzle, Texture,
    TextureFormat,
};
use crate::Pages;

impl Texture {
    /// All texels, as [`from_bytes`](Self::from_bytes) takes them.
    pub fn to_linear(&self) -> Result<Pages, FileError> {
        let (placements, len) = Storage::tight(0, None).by_layer(&self.shape);
        let mut bytes = allocate(len)?;
        for ((placement, subresource), index) in
            placements.iter().zip(self.shape.subresources()).zip(0..)
        {
            let out = &mut bytes[placement.offset as usize..][..subresource.packed_bytes as usize];
            self.read(index, None, out)?;
        }
        Ok(bytes)
    }

    /// As [`to_linear`](Self::to_linear), with the channels where another uncompressed format has
    /// them. A lone red channel counts as grey. It is refused if any texel would lose a bit.
    pub fn to_linear_as(&self, format: TextureFormat) -> Result<Pages, FileError> {
        let own = self.shape.format();
        if own.srgb().unwrap_or(own) == format.srgb().unwrap_or(format) {
            return self.to_linear();
        }
        let refuse = |what| self.blame(Problem::CannotHold(format.name(), format!("{what} {own}")));
        let are_alike = |(from, to): &(Packing, Packing)| {
            from.is_unorm() && to.is_unorm() || from.number == to.number
        };
        let (from, to) = (own.packing().zip(format.packing()).filter(are_alike))
            .ok_or_else(|| refuse("texels of"))?;
        let is_grey = own.channels() == [true, false, false, false] && format.channels()[2];
        let forth =
            Repack::new(&from, &to, if is_grey { Swizzle::GREY } else { Swizzle::IDENTITY });
        let (back, same) = [&to, &from].map(|it| Repack::new(it, &from, Swizzle::IDENTITY)).into();
        let is_scaled = |channel: usize| {
            from.channels[channel].zip(to.channels[channel]).is_some_and(|(a, b)| a.bits != b.bits)
        };
        if !from.is_unorm() && (0..4).any(is_scaled) {
            return Err(refuse("texels of"));
        }

        let mut texels = self.to_linear()?;
        let converted = repacked(&texels, &forth)?;
        // Unused bits do not have to survive.
        same.apply_in_place(&mut texels);
        match *repacked(&converted, &back)? == *texels {
            true => Ok(converted),
            false => Err(refuse("every bit of this texture's")),
        }
    }

    /// The same texels, with what their alpha channel means.
    pub fn with_alpha_mode(&self, alpha_mode: AlphaMode) -> Self {
        let mut texture = self.clone();
        texture.shape.alpha_mode = alpha_mode;
        texture
    }

    /// The same texels, in the format that says that their colours are sRGB-encoded.
    ///
    /// Grey is widened to `R8G8B8A8_UNORM_SRGB`, since DXGI has sRGB in no fewer channels.
    pub fn as_srgb(&self) -> Result<Self, FileError> {
        let (format, mips) = (self.shape.format(), self.shape.desc().mip_levels);
        let srgb = (format.srgb()).ok_or_else(|| {
            self.blame(Problem::Unsupported(format!("sRGB in the format {format}")))
        })?;
        let mut shape = self.shape.changed(srgb, mips)?;
        match (srgb.widened(), format.packing()) {
            ((wide, Some(_)), Some(packing)) => {
                let swizzle = match std::mem::replace(&mut shape.swizzle, Swizzle::IDENTITY) {
                    swizzle if self.shape.is_swizzled() => swizzle,
                    _ if packing.channels[1].is_none() => Swizzle::GREY,
                    _ => Swizzle::IDENTITY,
                };
                let repack = wide.packing().map(|to| Repack::new(&packing, &to, swizzle));
                self.remade(shape.changed(wide, mips)?, repack, Orientation::default())
            }
            _ => Ok(Self { shape, ..self.clone() }),
        }
    }

    /// A texture that means the same without an orientation or a swizzle, because they have been
    /// applied to its texels. It is refused where compressed blocks would have to be encoded again.
    pub fn applied(&self) -> Result<Self, FileError> {
        let mut shape = self.shape;
        let (format, flips) = (shape.format(), std::mem::take(&mut shape.orientation));
        let refuse = |what: String| {
            self.blame(Problem::Unsupported(format!(
                "applying the {what} to {format} without loss"
            )))
        };
        if (0..2).any(|axis| flips.is_flipped[axis] && format.block()[axis] > 1) {
            return Err(refuse(format!("orientation {}", flips.letters(shape.axes()))));
        }
        if let Some(code) = shape.channel_code {
            return Err(refuse(format!("channel code {}", code.name())));
        }

        let mut repack = None;
        if shape.is_swizzled() {
            let (swizzle, channels) = (shape.swizzle, format.channels());
            if let Some((packing, (wide, to))) =
                format.packing().and_then(|it| Some((it, swizzled_format(&it, swizzle)?)))
            {
                repack = Some(Repack::new(&packing, &to, swizzle));
                shape = shape.changed(wide, shape.desc().mip_levels)?;
            } else if swizzle.resolved(channels) == Swizzle::IDENTITY.opaque().resolved(channels) {
                shape.alpha_mode = AlphaMode::Opaque;
            } else {
                return Err(refuse(format!("swizzle {swizzle}")));
            }
        }
        shape.swizzle = Swizzle::IDENTITY;
        match repack.is_none() && flips == Orientation::default() {
            true => Ok(Self { shape, ..self.clone() }),
            false => self.remade(shape, repack, flips),
        }
    }

    /// A copy with another shape, whose texels are repacked and then flipped.
    fn remade(
        &self,
        shape: Shape,
        repack: Option<Repack>,
        flips: Orientation,
    ) -> Result<Self, FileError> {
        let mut bytes = self.to_linear()?;
        if let Some(repack) = repack {
            bytes = repacked(&bytes, &repack)?;
        }
        let (placements, _) = Storage::tight(0, None).by_layer(&shape);
        for (placement, subresource) in placements.iter().zip(shape.subresources()) {
            let texels =
                &mut bytes[placement.offset as usize..][..subresource.packed_bytes as usize];
            flips.apply(texels, subresource.element_bytes as usize, subresource.size().0);
        }
        self.derived(shape, bytes)
    }

    /// A texture in memory that remembers this one's file.
    pub(super) fn derived(&self, shape: Shape, bytes: Pages) -> Result<Self, FileError> {
        let texture = Self::from_bytes(shape, bytes)?;
        Ok(Self { container: Container::Memory, origin: self.origin.clone(), ..texture })
    }
}

fn repacked(texels: &[u8], repack: &Repack) -> Result<Pages> {
    let count = (texels.len() / repack.from_bytes) as u64;
    let mut result = allocate(count * repack.to_bytes as u64)?;
    repack.apply(texels, &mut result);
    Ok(result)
}

/// The format that holds what a swizzle makes of texels, with its packing.
fn swizzled_format(packing: &Packing, swizzle: Swizzle) -> Option<(TextureFormat, Packing)> {
    // In sRGB formats alpha is linear, so it cannot trade places with a colour.
    let changes_curve = |channel: usize| {
        swizzle.source(channel).is_some_and(|source| {
            packing.channels[source].is_some() && (source == 3) != (channel == 3)
        })
    };
    if packing.number == Number::Srgb && (0..4).any(changes_curve) {
        return None;
    }
    let swizzle = swizzle.resolved(packing.channels.map(|field| field.is_some()));
    let narrowest = packing.channels.into_iter().flatten().min_by_key(|field| field.bits);
    let channels = std::array::from_fn(|channel| match swizzle.source(channel) {
        Some(source) => packing.channels[source],
        // A constant needs room unless it is what a missing channel reads as.
        None => narrowest.filter(|_| swizzle.is_one(channel) != (channel == 3)),
    });
    let (format, _) = TextureFormat::holding(&Packing { channels, ..*packing })?;
    Some((format, format.packing()?))
}
