//! The tiles that a frame asked for and that are absent: a list for each mip, in the order asked.

use super::texture::{Key, Standing};
use super::textures::Textures;
use super::tree::MAX_MIPS;

/// The first and last tile of each list. The links are in the tiles' slots.
pub(super) struct Wanted([Option<(Key, Key)>; MAX_MIPS]);

impl Wanted {
    pub const NOTHING: Self = Self([None; MAX_MIPS]);

    /// The first tile of the coarsest mip that has any, and that mip.
    pub fn first(&self) -> Option<(u32, Key)> {
        let mut lists = self.0.iter().enumerate().rev();
        lists.find_map(|(mip, list)| list.map(|(first, _)| (mip as u32, first)))
    }

    #[inline]
    pub fn push<T>(&mut self, textures: &mut Textures<T>, mip: u32, key: Key) {
        textures[key.texture].set_standing(key.tile, Standing::Wanted { next: None });
        let list = &mut self.0[mip as usize];
        if let Some((_, last)) = *list {
            textures[last.texture].set_standing(last.tile, Standing::Wanted { next: Some(key) });
        }
        *list = Some((list.map_or(key, |(first, _)| first), key));
    }

    /// Takes the first tile off a mip's list, and leaves it absent.
    #[inline]
    pub fn pop<T>(&mut self, textures: &mut Textures<T>, mip: u32) -> Option<Key> {
        let (first, last) = self.0[mip as usize]?;
        self.0[mip as usize] = Self::after(textures, first).map(|second| (second, last));
        textures[first.texture].set_standing(first.tile, Standing::Absent);
        Some(first)
    }

    #[inline]
    pub fn after<T>(textures: &Textures<T>, key: Key) -> Option<Key> {
        match textures[key.texture].standing(key.tile) {
            Standing::Wanted { next } => next,
            _ => None,
        }
    }

    /// Drops the tiles of some textures, and returns how many that were.
    pub fn drop_if<T>(
        &mut self,
        textures: &mut Textures<T>,
        is_dropped: impl Fn(u32) -> bool,
    ) -> u32 {
        let (mut old, mut dropped) = (core::mem::replace(self, Self::NOTHING), 0u32);
        for mip in 0..MAX_MIPS as u32 {
            while let Some(key) = old.pop(textures, mip) {
                if is_dropped(key.texture) {
                    dropped = dropped.saturating_add(1);
                } else {
                    self.push(textures, mip, key);
                }
            }
        }
        dropped
    }
}
