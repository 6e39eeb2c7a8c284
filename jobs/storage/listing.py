"""Listing folders and matching globs, with the same meaning on every kind of storage."""

import contextlib
import glob
import os
import re
import stat
from pathlib import Path
from typing import Any, Literal, NamedTuple
from urllib.parse import unquote

from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem
from fsspec.utils import glob_translate

_DEEPEST_WEB_FOLDER = 8


class FileInfo(NamedTuple):
    kind: Literal["file", "folder", "other"]
    size: int | None = None  # None if a server does not say
    version: str = ""  # the ETag or modification time, and empty if there is neither
    status_changed: str = ""  # a local file's ctime, which no program can set back
    has_ranges: bool = True
    copy: str = ""  # where the content of a streamed URL is kept while the command runs


def _local_info(path: str) -> FileInfo:
    status = Path(path).stat()
    if not stat.S_ISREG(status.st_mode):
        return FileInfo("folder" if stat.S_ISDIR(status.st_mode) else "other")
    return FileInfo("file", status.st_size, str(status.st_mtime), str(status.st_ctime_ns))


def _remote_info(details: dict[str, Any]) -> FileInfo:
    # A folder that was made in S3's console is an empty file whose name ends with a slash.
    if details["type"] == "directory" or details["name"].endswith("/"):
        return FileInfo("folder")
    version = details.get("ETag") or details.get("etag") or details.get("mtime") or ""
    return FileInfo("file", details.get("size"), str(version))


def info(system: AbstractFileSystem, path: str) -> FileInfo:
    if isinstance(system, LocalFileSystem):
        return _local_info(path)
    found = _remote_info(system.info(path))
    # Some tools mark a folder with an empty file of the folder's own name.
    is_marker = found.size == 0 and any(name != path for name in system.find(path + "/"))
    return FileInfo("folder") if is_marker else found


def _refuse(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError | NotADirectoryError):
        raise error


def _local_infos(paths: list[str]) -> dict[str, FileInfo]:
    found = {}
    for path in paths:
        with contextlib.suppress(FileNotFoundError):  # a broken link, or a draft that has moved
            found[path] = _local_info(path)
    return found


def _local_paths(folder: str, recursive: bool) -> list[str]:
    """Walk a folder. fsspec would pass over linked and unreadable folders without a word."""
    seen = set()
    paths = []
    for parent, folders, names in os.walk(folder, onerror=_refuse, followlinks=True):
        real_path = os.path.realpath(parent)
        is_new = real_path not in seen  # a link may lead to a folder a second time
        seen.add(real_path)
        if is_new:
            paths += [f"{parent}/{name}" for name in names]
        # The walk goes on into the folders that are left in this list.
        folders[:] = sorted(folders) if is_new and recursive else []
    return paths


def files(system: AbstractFileSystem, folder: str, recursive: bool) -> dict[str, FileInfo]:
    """Return the ordinary files in a folder, by their paths."""
    if isinstance(system, LocalFileSystem):
        found = _local_infos(_local_paths(folder, recursive))
    else:
        listed = system.find(folder, maxdepth=None if recursive else 1, detail=True)
        found = {path: _remote_info(details) for path, details in listed.items()}
    return {path: info for path, info in found.items() if info.kind == "file"}


def _in_either_case(letter: re.Match[str]) -> str:
    """Return a glob for both cases of a letter that is in an extension, or else the letter."""
    _, _, name_so_far = letter.string[: letter.start()].rpartition("/")
    in_extension = "." in name_so_far
    return f"[{letter[0].lower()}{letter[0].upper()}]" if in_extension else letter[0]


def _any_case_extension(pattern: str) -> str:
    """Make `*.pgn` find `GAMES.PGN` too."""
    # This is a letter that only letters, digits, dots and stars follow, unless it starts a name.
    letter_near_the_end = r"[a-z](?=[\w.*]*$)(?<!/.)"
    return re.sub(letter_near_the_end, _in_either_case, pattern, flags=re.I)


def _local_matches(pattern: str) -> list[str]:
    """Return the paths that match. fsspec would pass over linked folders without a word."""
    if "**" not in pattern:
        return glob.glob(pattern, include_hidden=True)  # noqa: PTH207
    # `glob` would follow a circle of links for ever, so the folders are walked as usual.
    fixed_start, _ = re.split(r"[*?\[]", pattern, maxsplit=1)
    top, _, _ = fixed_start.rpartition("/")
    file_paths = _local_paths(top or "/", recursive=True)
    parents = {Path(path).parent for path in file_paths}
    folders = {str(folder) for parent in parents for folder in (parent, *parent.parents)}
    wanted = re.compile(glob_translate(pattern))
    return [path for path in (*folders, *file_paths) if wanted.match(path)]


def matches(system: AbstractFileSystem, pattern: str) -> dict[str, FileInfo]:
    """Return the files and folders that a glob matches. Pipes and devices are left out."""
    if not set("*?[") & set(pattern):
        return {}
    pattern = _any_case_extension(pattern)
    if isinstance(system, LocalFileSystem):
        found = _local_infos(sorted(_local_matches(pattern)))
    else:
        listed = system.glob(pattern, detail=True)
        found = {path.rstrip("/"): _remote_info(details) for path, details in listed.items()}
    return {path: info for path, info in found.items() if info.kind != "other"}


def http_info(url: str) -> FileInfo:
    from plyscore.jobs.storage import http  # requests is slow to import

    if _http_wildcard(url):
        raise FileNotFoundError(url)
    found = http.describe(url)
    if found.is_index:
        return FileInfo("folder")
    return FileInfo("file", found.size, found.version, has_ranges=found.has_ranges, copy=found.copy)


def _http_wildcard(url: str) -> re.Match[str] | None:
    """Find a wildcard in the path. In a web address, "?" starts the query and is not one."""
    return re.match(r"(?P<folder>\w+://[^/]*/(?:[^*\[?]*/)?)[^/?]*[*\[]", url)


def http_matches(pattern: str) -> list[str]:
    """Return the links that match a glob, from the index page of the folder above it."""
    from plyscore.jobs.storage import http

    wildcard = _http_wildcard(pattern)
    if not wildcard:
        return []
    folder = wildcard["folder"]
    rest = unquote(pattern.removeprefix(folder))
    depth = _DEEPEST_WEB_FOLDER if "**" in rest else rest.count("/") + 1
    wanted = re.compile(glob_translate(_any_case_extension(rest)))
    with contextlib.suppress(FileNotFoundError):
        links = http.links_below(folder, depth)
        return [link for link in links if wanted.match(unquote(link.removeprefix(folder)))]
    return []
