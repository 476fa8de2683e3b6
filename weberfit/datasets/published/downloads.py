"""Fetching files into the cache: whole and verified, or not at all."""

import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import pooch
import requests
from requests.adapters import HTTPAdapter, Retry

from weberfit import __version__
from weberfit.datasets.limits import check_limit
from weberfit.runtime.errors import WeberfitError
from weberfit.runtime.progress import progress_bar

ATTEMPTS = 4
PAUSE = 0.5
_TIMEOUT = 10, 60


class DownloadError(WeberfitError):
    """The service could not be reached, or did not deliver."""


class RemoteFile(NamedTuple):
    """A file's name in the cache, its address, and its checksum as `algorithm:digest`."""

    name: str
    url: str
    checksum: str
    size: int = 0
    other_url: str | None = None


def zenodo_url() -> str:
    """Zenodo's address, or a mirror's."""
    return os.environ.get("WEBERFIT_ZENODO_URL", "https://zenodo.org").rstrip("/")


def github_url() -> str:
    """The address of GitHub's raw files, or a mirror's."""
    return os.environ.get("WEBERFIT_GITHUB_URL", "https://raw.githubusercontent.com").rstrip("/")


def zenodo_record(record: int) -> Any:
    """What Zenodo says about a record."""
    url = f"{zenodo_url()}/api/records/{record}"
    with _session() as session:
        return _persist(url, lambda: _get(session, url).json())


def zenodo_files(record: Any) -> list[RemoteFile]:
    """A record's files, from a reply in the current form or the older one."""
    try:
        files = []
        for entry in record["files"]:
            name = entry.get("key") or entry["filename"]
            links = entry.get("links", {})
            # A concept ID redirects to the newest version, whose own ID the files go by.
            usual = f"{zenodo_url()}/api/records/{record['id']}/files/{quote(name)}/content"
            url = links.get("download") or links.get("self") or usual
            checksum = "md5:" + entry["checksum"].removeprefix("md5:")
            size = int(entry.get("size") or entry.get("filesize") or 0)
            files.append(
                RemoteFile(name.replace("\\", "/").rpartition("/")[2], url, checksum, size, usual)
            )
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise DownloadError("Zenodo's reply does not list files as documented.") from error
    found = {file.name for file in files} - {"", ".", ".."}
    if not files or len(found) < len(files):
        raise DownloadError("Zenodo's reply lists no files, or files without distinct names.")
    return files


def is_intact(file: RemoteFile, folder: Path) -> bool:
    """Whether a file is in the folder with the right checksum."""
    algorithm, digest = file.checksum.lower().split(":")
    path = folder / file.name
    return path.is_file() and pooch.file_hash(str(path), algorithm) == digest


def download(files: Sequence[RemoteFile], folder: Path) -> None:
    """Fetch the files that are absent or damaged."""
    files = [file for file in files if not is_intact(file, folder)]
    if not files:
        return
    total = sum(file.size for file in files)
    check_limit("bytes unpacked", total, "The download")
    pooch.get_logger().setLevel("WARNING")
    with _session() as session, progress_bar("Downloading", total or len(files)) as advance:

        def transfer(url: str, draft: str, _: object) -> None:
            with _get(session, url) as reply, Path(draft).open("wb") as output:
                for chunk in reply.iter_content(2**16):
                    output.write(chunk)
                    advance(len(chunk) if total else 0)
                    check_limit("bytes unpacked", output.tell(), "The download")

        def retrieve(file: RemoteFile, url: str) -> None:
            # pooch downloads to a draft, which it renames only if the checksum is right.
            arguments = url, file.checksum, file.name, folder
            _persist(url, lambda: pooch.retrieve(*arguments, downloader=transfer))

        for file in files:
            try:
                retrieve(file, file.url)
            except DownloadError:
                if file.other_url in (None, file.url):
                    raise
                retrieve(file, str(file.other_url))
            advance(0 if total else 1)


def _session() -> requests.Session:
    session = requests.Session()
    session.headers["User-Agent"] = f"weberfit/{__version__}"
    retry = Retry(
        total=ATTEMPTS + 1,
        connect=1,
        read=1,
        backoff_factor=PAUSE,
        status_forcelist=(429, 500, 502, 503, 504),
        raise_on_status=False,
    )
    for scheme in "http://", "https://":
        session.mount(scheme, HTTPAdapter(max_retries=retry))
    return session


def _get(session: requests.Session, url: str) -> requests.Response:
    try:
        reply = session.get(url, stream=True, timeout=_TIMEOUT)
    except requests.RequestException as error:
        raise DownloadError(f"Could not reach {url}.") from error
    if not reply.ok:
        reply.close()
        raise DownloadError(f"{url} answered {reply.status_code} {reply.reason}.")
    return reply


def _persist(url: str, attempt: Callable[..., Any]) -> Any:
    """Try again after a reply that was cut off or corrupt. The session handles the others."""
    for number in range(ATTEMPTS):
        try:
            return attempt()
        except WeberfitError:
            raise
        except (requests.RequestException, ValueError):
            time.sleep(PAUSE * number * (number + 1 < ATTEMPTS))
        except OSError as error:
            raise WeberfitError(
                f"Cannot write to the cache: {error}. Set WEBERFIT_CACHE to a writable folder."
            ) from error
    raise DownloadError(f"{url} arrived cut off or with a wrong checksum, {ATTEMPTS} times.")
