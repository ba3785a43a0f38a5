//! The end of a frame: which tiles load, in which order, and which make room for them.
//!
//! Tails go first, then the wanted tiles from coarse to fine. Room is made in two steps. A tile
//! first *retires*: it leaves the map. It is *evicted* once the frames that saw it have finished.
//! With no frame in flight both happen in one update, and otherwise the tiles that have to wait
//! set others retiring on their behalf.

use core::ops::Range;

use super::books::Books;
use super::pool::{Phase, TAIL_RANK};
use super::texture::Key;
use super::textures::TextureId;
use super::wanted::Wanted;

/// Tiles that load together: neighbours in one row, or the absent ones of a tail.
#[derive(Clone)]
pub(super) struct Run {
    pub texture: TextureId,
    pub tiles: Range<u32>,
    /// How many of `tiles` load.
    pub count: u32,
    pub is_tail: bool,
}

/// What limits the next run of a texture.
pub(super) struct Allowance {
    /// How many loads count against the frame's limit already.
    pub spent: u32,
    pub longest_run: u32,
}

/// One update. Its caller takes each [`next_run`](Self::next_run), and admits or skips it.
pub(super) struct Planner {
    pub finished_frame: u64,
    frames_in_flight: u64,
    loads_per_frame: u32,
    /// The textures at the front of the list of those that lack tails, which are yet to be visited.
    unvisited: u32,
    /// The texture that is being visited, and its next layer.
    visit: Option<(u32, u32)>,
}

impl Planner {
    pub fn new<T>(books: &Books<T>, finished_frame: u64, loads_per_frame: u32) -> Self {
        Self {
            finished_frame,
            frames_in_flight: books.frame - 1 - finished_frame,
            loads_per_frame,
            unvisited: books.textures.lacking_tails().len(),
            visit: None,
        }
    }

    /// The next tiles to load, if the limit allows any. Enough tiles are free or retired for them.
    pub fn next_run<T>(
        &mut self,
        books: &mut Books<T>,
        allowance: impl Fn(TextureId) -> Allowance,
    ) -> Option<Run> {
        if let Some(tail) = self.next_tail(books) {
            let spent = allowance(tail.texture).spent;
            let is_allowed = spent == 0 || spent.saturating_add(tail.count) <= self.loads_per_frame;
            let fits = is_allowed && self.make_room(books, TAIL_RANK, tail.count) == tail.count;
            return fits.then_some(tail);
        }
        loop {
            let (mip, first) = books.wanted.first()?;
            let texture = books.textures.id(first.texture);
            let Allowance { spent, longest_run } = allowance(texture);
            let limit = self.loads_per_frame.saturating_sub(spent).min(longest_run);
            if limit == 0 {
                return None;
            }
            let count = loadable_from(books, first, limit);
            if count > 0 {
                let count = self.make_room(books, mip, count);
                let tiles = first.tile..first.tile + count;
                return (count > 0).then_some(Run { texture, tiles, count, is_tail: false });
            }
            books.wanted.pop(&mut books.textures, mip);
            books.deferred += 1;
        }
    }

    /// Gives memory to the run, for which enough tiles must be free, and reports each pool tile.
    pub fn admit<T>(
        &mut self,
        books: &mut Books<T>,
        run: &Run,
        mut report: impl FnMut(&Books<T>, u32),
    ) {
        let index = run.texture.index;
        self.skip(books, run);
        for tile in run.tiles.clone() {
            if books.textures[index].pool_tile(tile).is_none() {
                let node = books.textures[index].tree.node(tile);
                let pool_tile = books.admit(index, node);
                report(books, pool_tile);
                if !run.is_tail {
                    books.resume_feedback_below(index, node);
                }
            }
        }
        if run.is_tail {
            // Unless that was its last tail, the texture keeps its place in the list.
            match books.textures[index].absent_tail_tiles - run.count {
                0 => books.textures.set_absent_tail_tiles(index, 0),
                absent => books.textures[index].absent_tail_tiles = absent,
            }
        }
    }

    /// Moves on from the run.
    pub fn skip<T>(&mut self, books: &mut Books<T>, run: &Run) {
        if run.is_tail {
            self.visit = self.visit.map(|(index, layer)| (index, layer + 1));
        } else if let Some((mip, _)) = books.wanted.first() {
            run.tiles.clone().for_each(|_| _ = books.wanted.pop(&mut books.textures, mip));
        }
    }

    /// Ends the frame, and returns how many of the tiles that it asked for are not on their way.
    pub fn finish<T>(mut self, books: &mut Books<T>) -> u32 {
        if self.frames_in_flight > 0 {
            self.retire_for_waiting_tiles(books);
        } else {
            // Tiles that retired for loads that then failed are intact, and go back in the map.
            while let Some(last) = books.pool.retiring().last()
                && books.pool[last].phase != Phase::Removed
                && books.pool[last].last_shown + 1 == books.frame
            {
                books.arrive(last);
                books.pool.make_oldest(last);
            }
        }
        let unmet = books.wanted.drop_if(&mut books.textures, |_| true);
        books.pool.end_search();
        books.frame += 1;
        unmet.saturating_add(core::mem::take(&mut books.deferred))
    }

    /// Sees to it that there will be room for as many loads as the frames in flight could make.
    fn retire_for_waiting_tiles<T>(&mut self, books: &mut Books<T>) {
        let limit = u64::from(self.loads_per_frame).saturating_mul(self.frames_in_flight);
        let mut promised = 0;
        let mut promise = |books: &mut Books<T>, rank, count| {
            let is_within_limit = u64::from(promised) < limit;
            promised += count;
            is_within_limit && retire_until(books, rank, promised) >= promised
        };
        // Looking at the tails must not change the order in which they load.
        let mut next = books.textures.lacking_tails().first();
        for _ in 0..core::mem::take(&mut self.unvisited) {
            let Some(index) = next else { break };
            next = books.textures.next_in_list(index);
            let absent = books.textures[index].absent_tail_tiles;
            if !promise(books, TAIL_RANK, absent) {
                return;
            }
        }
        while let Some((mip, Key { texture, tile })) = books.wanted.first()
            && promise(books, mip, 1)
        {
            books.wanted.pop(&mut books.textures, mip);
            books.deferred += 1;
            books.resume_feedback_below(texture, books.textures[texture].tree.node(tile));
        }
    }

    /// Returns how many of `count` tiles can be had in this update.
    fn make_room<T>(&self, books: &mut Books<T>, rank: u32, count: u32) -> u32 {
        match self.frames_in_flight {
            0 => retire_until(books, rank, count).min(count),
            _ => books.pool.free().len().min(count),
        }
    }

    /// The first tail that lacks tiles, of those that this update has not moved on from.
    fn next_tail<T>(&mut self, books: &mut Books<T>) -> Option<Run> {
        while self.unvisited > 0 {
            let front = books.textures.lacking_tails().first();
            let (index, first_layer) = self.visit.or(front.map(|index| (index, 0)))?;
            let texture = &books.textures[index];
            for layer in first_layer..texture.tree.layer_count() {
                let tiles = texture.tree.tail(layer);
                let count = tiles.clone().filter(|&tile| texture.pool_tile(tile).is_none()).count();
                if count > 0 {
                    self.visit = Some((index, layer));
                    let (texture, count) = (books.textures.id(index), count as u32);
                    return Some(Run { texture, tiles, count, is_tail: true });
                }
            }
            // A tail that has just failed waits at the end of the list for the next update.
            let absent = texture.absent_tail_tiles;
            books.textures.set_absent_tail_tiles(index, absent);
            (self.visit, self.unvisited) = (None, self.unvisited - 1);
        }
        None
    }
}

/// Retires tiles until `count` are free or retiring, if it can. Returns how many then are.
fn retire_until<T>(books: &mut Books<T>, rank: u32, count: u32) -> u32 {
    let supply = |books: &Books<T>| books.pool.free().len() + books.pool.retiring().len();
    while supply(books) < count && books.retire_one(rank) {}
    supply(books)
}

/// How many wanted tiles from `first` on are neighbours in a row, and have a parent that stays.
fn loadable_from<T>(books: &Books<T>, first: Key, limit: u32) -> u32 {
    let texture = &books.textures[first.texture];
    let next = |&key: &Key| {
        Wanted::after(&books.textures, key)
            .filter(|&next| next == Key { tile: key.tile + 1, ..key })
    };
    let is_loadable = |key: &Key| {
        let node = texture.tree.node(key.tile);
        let parent = texture.tree.parent(node);
        (*key == first || node.position[0] > 0)
            && parent.is_none_or(|parent| books.phase(texture, parent.tile).is_staying())
    };
    let run = core::iter::successors(Some(first), next).take(limit as usize);
    run.take_while(is_loadable).count() as u32
}
