"""Writing a file whole, or not at all."""

import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    """Replace a file's content. A link stays a link, and a file keeps its permissions.

    A stream that the shell opened, such as /dev/stdout, is continued: it may be a log.
    """
    if (descriptor := _open_descriptor(path)) is not None:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()  # what was printed comes first
        with open(descriptor, "wb", closefd=False) as file:
            file.write(content)
        return
    if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device is not replaced
        Path(path).write_bytes(content)
        return
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".gls-{os.urandom(8).hex()}.tmp")
    try:
        if target.exists():
            target.open("ab").close()  # renaming would get round a file's write protection
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        if draft.exists():
            draft.unlink()


def _open_descriptor(path: str | os.PathLike[str]) -> int | None:
    """Return the descriptor that a path stands for: /dev/fd/N, or standard output or error."""
    folder, name = os.path.split(path)
    if name.isdecimal() and os.path.realpath(folder) == os.path.realpath("/dev/fd"):
        return int(name)
    for descriptor in (1, 2):
        with suppress(OSError):
            stream = os.fstat(descriptor)
            # Windows gives every pipe and device the number 0.
            if stream.st_ino and os.path.samestat(os.stat(path), stream):
                return descriptor
    return None
