//! Why a surface cannot be laid out or copied.

use super::{Block, LayoutOption, WrongLength};
use crate::{Error, Format};

/// Why a surface cannot be laid out or copied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message is its variant's documentation")]
pub enum SurfaceError {
    #[error(transparent)]
    Invalid(#[from] Error),
    #[error("no layout has this name")]
    UnknownName,
    #[error("compressed layouts are not covered")]
    CompressedName,
    #[error("the modifier {modifier:#018x} is not covered: it is {what}")]
    Modifier { modifier: u64, what: &'static str },
    #[error("{0:?} has no single block; give each of its planes a layout of its own")]
    NoBlock(Format),
    #[error("{layout} does not cover {block}, only {covered}")]
    Block { layout: &'static str, block: Block, covered: &'static str },
    #[error("{layout} does not cover {what}")]
    NotCovered { layout: &'static str, what: &'static str },
    #[error("{layout} has no option {option} ({about})")]
    NoSuchOption { layout: &'static str, about: &'static str, option: LayoutOption },
    #[error("{option} is {value}, but only {:?} are covered", option.values())]
    OptionValue { option: LayoutOption, value: u32 },
    #[error("{0}")]
    Length(WrongLength),
}
