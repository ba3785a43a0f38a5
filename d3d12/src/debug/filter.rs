//! Which messages are stored, and which of those are handed out.

use std::collections::BTreeSet;

use crate::com::In;
use crate::error::Result;
use crate::sys::*;

/// A message's category, severity and id.
pub type Kind = [i32; 3];

/// For each part of a [`Kind`], some of its values.
pub type Kinds = [BTreeSet<i32>; 3];

#[derive(Clone, Default)]
pub struct Filter {
    allowed: Kinds,
    denied: Kinds,
}

impl Filter {
    pub fn with(mut self, entries: In<D3D12_INFO_QUEUE_FILTER>) -> Result<Self> {
        let D3D12_INFO_QUEUE_FILTER { AllowList, DenyList } = entries.get()?;
        for (kinds, given) in [(&mut self.allowed, AllowList), (&mut self.denied, DenyList)] {
            let lists = [
                (given.pCategoryList, given.NumCategories),
                (given.pSeverityList, given.NumSeverities),
                (given.pIDList, given.NumIDs),
            ];
            for (values, (list, count)) in kinds.iter_mut().zip(lists) {
                // SAFETY: the structure has each array's count.
                values.extend(unsafe { In::new(list).array(count) }?);
            }
        }
        Ok(self)
    }
}

/// Only the top one counts.
#[derive(Default)]
pub struct Filters(pub Vec<Filter>);

impl Filters {
    pub fn top(&self) -> Filter {
        self.0.last().cloned().unwrap_or_default()
    }

    pub fn replace_top(&mut self, filter: Filter) {
        self.0.pop();
        self.0.push(filter);
    }

    pub fn pass(&self, kind: Kind) -> bool {
        self.0.last().is_none_or(|Filter { allowed, denied }| {
            (0..3).all(|part| {
                let is_allowed = allowed[part].is_empty() || allowed[part].contains(&kind[part]);
                is_allowed && !denied[part].contains(&kind[part])
            })
        })
    }
}
