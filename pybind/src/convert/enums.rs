//! The core's enums and flags, as those of `tilemem._enums`.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use tilemem::platform::CpuPage;
use tilemem::{
    Dimension, Format, HeapFlags, MemoryPool, ResourceFlags, ResourceKind, TextureLayout, Tier,
    TileCopyFlags, TileMappingFlags,
};

use super::{U32, call_python};
use crate::error::Error;

pub trait PythonEnum: Sized {
    const CLASS: &str;

    fn from_number(number: u32) -> Option<Self>;

    fn number(self) -> u32;
}

/// Comes from any integer, and goes back as a member of the Python class.
#[derive(Clone, Copy, Default)]
pub struct Enum<T>(pub T);

impl<T: PythonEnum> FromPyObject<'_, '_> for Enum<T> {
    type Error = PyErr;

    fn extract(member: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let U32(number) = member.extract().map_err(|error: PyErr| {
            match error.is_instance_of::<PyTypeError>(member.py()) {
                true => Error::wrong_type(&member, &format!("a {}", T::CLASS)).into(),
                false => error,
            }
        })?;
        let unknown = || Error::invalid(format!("{number} is not a valid {}", T::CLASS)).into();
        T::from_number(number).map(Self).ok_or_else(unknown)
    }
}

impl<'py, T: PythonEnum> IntoPyObject<'py> for Enum<T> {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        call_python(py, "_enums", T::CLASS, (self.0.number(),))
    }
}

macro_rules! python_enum {
    ($type:ident as $class:literal, $from_number:expr, $number:expr) => {
        impl PythonEnum for $type {
            const CLASS: &str = $class;

            fn from_number(number: u32) -> Option<Self> {
                $from_number(number)
            }

            fn number(self) -> u32 {
                $number(self)
            }
        }
    };
    ($type:ident as $class:literal: $($variant:ident)+) => {
        python_enum!(
            $type as $class,
            |number| [$($type::$variant),+].into_iter().find(|&member| member as u32 == number),
            |member| member as u32
        );
    };
    ($type:ident as $class:literal, flags) => {
        python_enum!(
            $type as $class,
            |number: u32| $type::from_bits(number.try_into().ok()?),
            |flags: $type| flags.bits().into()
        );
    };
}

python_enum!(Format as "Format", Format::from_number, |format| format as u32);
python_enum!(Dimension as "Dimension": Buffer Texture1D Texture2D Texture3D);
python_enum!(TextureLayout as "TextureLayout": Unknown RowMajor UndefinedSwizzle64Kb StandardSwizzle64Kb);
python_enum!(CpuPage as "CpuPageProperty": NotAvailable WriteCombine WriteBack);
python_enum!(MemoryPool as "MemoryPool": L0 L1);
python_enum!(ResourceKind as "ResourceKind": Committed Placed Reserved);
python_enum!(Tier as "tier from 1 to 4": One Two Three Four);
python_enum!(HeapFlags as "HeapFlags", flags);
python_enum!(ResourceFlags as "ResourceFlags", flags);
// Python has only Direct3D's flags.
python_enum!(TileCopyFlags as "TileCopyFlags",
    |number: u32| {
        TileCopyFlags::from_bits(number.try_into().ok()?)
            .filter(|flags| !flags.contains(TileCopyFlags::BYPASS_CACHE))
    },
    |flags: TileCopyFlags| flags.bits().into()
);
python_enum!(TileMappingFlags as "TileMappingFlags", flags);
