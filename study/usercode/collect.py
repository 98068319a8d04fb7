"""Taking the snapshot of a user's file or module."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from study import fingerprint
from study.digest import digest
from study.errors import StudyError
from study.usercode.discoveries import known_discoveries
from study.usercode.imports import ImportClosure, import_path_of, scan
from study.usercode.snapshot import ImportPath, TrackedFile, UserCode, checksum, listing

MOST_SHIPPED_BYTES = 64 << 20
# Their readers are written in C or Rust, where a worker cannot see them open a file.
_UNWATCHED_SUFFIXES = (".safetensors", ".h5", ".hdf5", ".parquet", ".feather", ".arrow", ".bin", ".onnx", ".sqlite")


def collect_file(file: Path, study_folder: Path, discovered: Sequence[Path] | None = None) -> UserCode:
    """`discovered` stands in for what the cache knows."""
    if not file.is_file():
        raise StudyError(f"there is no file {file}")
    file = file.parent.resolve() / file.name
    return _collect(file, None, import_path_of(file, study_folder), discovered)


def collect_module(module: str, import_path: ImportPath) -> UserCode | None:
    """None unless it is the user's own."""
    files = ImportClosure(import_path).files_of(module)
    if not files or module.rpartition(".")[2] not in (files[-1].name.partition(".")[0], files[-1].parent.name):
        return None
    return _collect(files[-1], module, import_path, None)


def _collect(file: Path, module: str | None, import_path: ImportPath, discovered: Sequence[Path] | None) -> UserCode:
    closure = ImportClosure(import_path)
    closure.add([file, *(closure.files_of(module) if module else ())])
    source_identity = digest(str(file), _fingerprint(file, closure, {}, {}))
    if discovered is None:
        discovered = known_discoveries(source_identity)
    closure.add(path for path in discovered if path.is_file())
    closure.add(list(_named_data_files(closure.files)))
    files = _read(closure.files)
    listings = {folder: names for folder in discovered if (names := listing(folder)) is not None}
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
        discovered=[path for path in discovered if path in files or path in listings],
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
    return digest(sorted([*sources.values(), *fingerprint.of_each_file(closure.project_modules)]), by_name)


def _named_data_files(files: Iterable[Path]) -> Iterator[Path]:
    """Those whose name stands in the code, and that lie beside it, in the working folder, or one folder below."""
    for source in (file for file in files if file.suffix == ".py"):
        for name in (text for text in scan(source).texts if text.endswith(_UNWATCHED_SUFFIXES)):
            for folder in {source.parent, Path.cwd()}:
                places = [folder, *(folder / text for text in scan(source).texts if text.isidentifier())]
                yield from (Path(os.path.normpath(p / name)) for p in places if os.path.isfile(p / name))  # noqa: PTH113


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
