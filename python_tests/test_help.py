"""`help()` has text for every public name of the compiled module."""

import inspect

import pytest

from tilemem import _native

# Constants cannot have docstrings of their own.
CLASSES_AND_FUNCTIONS = [name for name in _native.__all__ if callable(getattr(_native, name))]


@pytest.mark.parametrize("name", CLASSES_AND_FUNCTIONS)
def test_it_and_its_public_members_have_docstrings(name):
    item = getattr(_native, name)
    members = vars(item) if inspect.isclass(item) else ()
    public = {name: item} | {it: getattr(item, it) for it in members if not it.startswith("_")}
    assert [it for it, value in public.items() if not (value.__doc__ or "").strip()] == []
