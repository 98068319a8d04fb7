"""Taking the snapshot of a user's file or module."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from study import fingerprint
from study.digest import digest
from study.errors import StudyError
from study.usercode.discoveries import Discoveries
from study.usercode.imports import ImportClosure, import_path_of, scan
from study.usercode.snapshot import ImportPath, TrackedFile, UserCode, checksum, listing

MOST_SHIPPED_BYTES = 64 << 20
# Their readers are written in C or Rust, where a worker cannot see them open a file.
_UNWATCHED_SUFFIXES = (".safetensors", ".h5", ".hdf5", ".parquet", ".feather", ".arrow", ".onnx", ".sqlite", ".db")
_FILE_NAME = re.compile(r"[^\n\0]{0,200}\w\.(?!py$)\w+")
_FOLDER_NAME = re.compile(r"[\w .-]{1,100}(/[\w .-]{1,100})*/?")
_DEEPEST_FOLDER = 3


def collect_file(file: Path, study_folder: Path, beyond_imports: Sequence[Path] | None = None) -> UserCode:
    """`beyond_imports` takes those of an earlier snapshot, where the cache may not know them."""
    if not file.is_file():
        raise StudyError(f"there is no file {file}")
    file = file.parent.resolve() / file.name
    return _collect(file, None, import_path_of(file, study_folder), beyond_imports)


def collect_module(
    module: str, import_path: ImportPath, beyond_imports: Sequence[Path] | None = None
) -> UserCode | None:
    """None unless it is the user's own."""
    files = ImportClosure(import_path).files_of(module)
    if not files or module.rpartition(".")[2] not in (files[-1].name.partition(".")[0], files[-1].parent.name):
        return None
    return _collect(files[-1], module, import_path, beyond_imports)


def _collect(
    file: Path, module: str | None, import_path: ImportPath, beyond_imports: Sequence[Path] | None
) -> UserCode:
    closure = ImportClosure(import_path)
    closure.add([file, *(closure.files_of(module) if module else ())])
    imported = set(closure.files)
    if module is None and file.with_name("__init__.py") in imported and file.stem != "__init__":
        module = f"{import_path.package}.{file.stem}"  # its package may import it too, and it must not run twice
    source_identity = digest(str(file), str(Path.cwd()), _fingerprint(file, closure, {}, {}))
    known = Discoveries.load(source_identity) if beyond_imports is None else Discoveries(frozenset(beyond_imports))
    closure.add(path for path in known.inputs if path.is_file())
    presumed = set() if beyond_imports is not None else set(_named_files(closure.files)) - closure.files - known.outputs
    closure.add(presumed)
    files = _read(closure.files)
    listings = {
        folder: [name for name in names if folder / name not in known.outputs]
        for folder in sorted(known.inputs)
        if (names := listing(folder)) is not None
    }
    # An editable install's finder may be missing on a worker, so its packages are also found by their folders.
    roots = [place.parent for place in closure.top_levels.values() if place.parent not in import_path.before]
    import_path = replace(import_path, after=list(dict.fromkeys([*import_path.after, *roots])))
    contents = sorted((str(path), tracked.checksum) for path, tracked in files.items())
    return UserCode(
        path=file,
        module=module,
        import_path=import_path,
        working_folder=Path.cwd(),
        top_levels=closure.top_levels,
        files=files,
        listings=listings,
        beyond_imports=sorted({*files, *listings} - imported),
        presumed=frozenset(presumed),
        fingerprint=_fingerprint(file, closure, files, listings),
        source_identity=source_identity,
        version=digest(str(file), module, repr(import_path), str(Path.cwd()), contents, repr(listings)),
    )


def _fingerprint(
    entry: Path, closure: ImportClosure, files: Mapping[Path, TrackedFile], listings: Mapping[Path, Sequence[str]]
) -> str:
    sources = {path: scan(path).fingerprint for path in closure.files if path.suffix == ".py"}
    others = {path: tracked.checksum for path, tracked in files.items() if path not in sources}
    contents: dict[Path, object] = {**sources, **others, **listings}
    by_name = {os.path.relpath(path, entry.parent): content for path, content in contents.items() if path != entry}
    return digest(sorted([*sources.values(), *fingerprint.with_every_backbone(closure.project_modules)]), by_name)


def _named_files(files: Iterable[Path]) -> Iterator[Path]:
    """Those whose name stands in the code: beside it, in the working folder, or in folders that it names below."""
    for source in (file for file in files if file.suffix == ".py"):
        texts = scan(source).texts
        names = [text for text in texts if _FILE_NAME.fullmatch(text)]
        names = [name for name in names if not name.startswith("/") or name.endswith(_UNWATCHED_SUFFIXES)]
        subfolders = [text for text in texts if _FOLDER_NAME.fullmatch(text) and ".." not in text] if names else []
        folders = deepest = {source.parent, Path.cwd()}
        for _ in range(_DEEPEST_FOLDER):
            deepest = {folder / name for folder in deepest for name in subfolders if (folder / name).is_dir()} - folders
            folders = folders | deepest
        for path in (folder / name for folder in folders for name in names):
            if os.path.isfile(path):  # noqa: PTH113 (a long text is no error here)
                yield Path(os.path.normpath(path))


def _read(paths: Iterable[Path]) -> dict[Path, TrackedFile]:
    """All code is shipped, and the smallest of the other files up to a limit."""
    files, room = {}, MOST_SHIPPED_BYTES
    for path in sorted(paths, key=lambda path: (path.suffix != ".py", path.stat().st_size)):
        room -= path.stat().st_size
        if room >= 0 or path.suffix == ".py":
            content = path.read_bytes()
            files[path] = TrackedFile(hashlib.sha256(content).hexdigest(), content)
        else:
            files[path] = TrackedFile(str(checksum(path)), None)
    return files
