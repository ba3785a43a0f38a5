"""The exceptions. A call that raises one has changed nothing, unless it reports a late error."""


class _NamesItsArgument(Exception):
    def add_note(self, note: str) -> None:
        """The binding says in a note which argument it was converting. That joins the message."""
        argument = note.removeprefix("while processing ")
        if argument == note:
            super().add_note(note)
        else:
            self.args = (f"argument {argument}: {self.args[0]}", *self.args[1:])


class ArgumentTypeError(_NamesItsArgument, TypeError):
    """An argument is of the wrong type."""


class Error(_NamesItsArgument):
    """The base of all tilemem's errors. `hresult` is the code that Direct3D would give."""

    hresult: int = 0x80004005  # E_FAIL

    def __init__(self, message: str, hresult: int | None = None) -> None:
        super().__init__(message)
        if hresult is not None:
            self.hresult = hresult


class InvalidArgumentError(Error, ValueError):
    """An argument breaks a rule or a limit."""

    hresult = 0x80070057  # E_INVALIDARG


class InvalidCallError(Error, RuntimeError):
    """An object is in the wrong state for the call, or a command failed as it ran."""

    hresult = 0x887A0001  # DXGI_ERROR_INVALID_CALL


class OutOfMemoryError(Error, MemoryError):
    """There is no room in the machine, or in the memory that the device was given."""

    hresult = 0x8007000E  # E_OUTOFMEMORY


class TextureFileError(Error, ValueError):
    """A file is truncated, damaged, or of a kind or format that cannot be read."""

    hresult = 0x8007000D  # HRESULT_FROM_WIN32(ERROR_INVALID_DATA)


class WaitTimeoutError(Error, TimeoutError):
    """A wait ran out of time."""

    hresult = 0x887A0027  # DXGI_ERROR_WAIT_TIMEOUT


class MalformedRecordingError(Error, ValueError):
    """A file is not a recording that can be run."""


class MismatchError(Error):
    """A result differs from the recorded one."""
