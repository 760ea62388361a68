"""Fetch a public data file once, check it, and keep it."""

import hashlib
import os
import time
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from transformer_lab.errors import LabError
from transformer_lab.files import write_whole

# The address of each folder in the cache. A commit never changes.
ADDRESSES = {
    "multi30k": "https://raw.githubusercontent.com/multi30k/dataset/"
    "a3d2e0d26b56f3846f66a952536ffed4e401d05a/data",
    "sick": "https://raw.githubusercontent.com/brmson/dataset-sts/"
    "e1d3375f5b3bc24f21aa4e46f96eb379e9fc1081/data/sts/sick2014",
    "tinyshakespeare": "https://raw.githubusercontent.com/karpathy/char-rnn/"
    "6f9487a6fe5b420b7ca9afb0d7c078e37c1d1b4e/data/tinyshakespeare",
    "tatoeba": "https://raw.githubusercontent.com/jhamburg/dats6450_nlp/"
    "fc38d83c4353d753fb9b34d98e945cbc5fab2811",
    "opus-mt-testsets": "https://raw.githubusercontent.com/Helsinki-NLP/"
    "OPUS-MT-testsets/ac0f19c0be3cb4e0d9450fcb2d7a9847c4bdd180/testsets",
}
# This copy lies in one person's repository, which may go away.
ELSEWHERE = {
    "tatoeba": " . It is manythings.org/anki's deu-eng.zip of 2018-04-07, "
    "which web.archive.org may hold. That site's newer export is another "
    "file: unzip it, and train on its deu.txt with --pairs.",
}
CHECKSUMS = {
    name: checksum
    for checksum, name in map(
        str.split,
        Path(__file__).with_name("SHA256SUMS").read_text("ascii").splitlines(),
    )
}

STALL_SECONDS = 20.0  # the longest silence from the server
TOTAL_SECONDS = 300.0  # the longest that one file may take
MAX_BYTES = 20_000_000  # every pinned file is under 5 MB


def cache_folder() -> Path:
    """TRANSFORMER_LAB_DATA if it is set, or else the user's cache folder."""
    if chosen := os.environ.get("TRANSFORMER_LAB_DATA"):
        return Path(chosen).expanduser()
    cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(cache) / "transformer-lab"


def fetch(name: str) -> Path:
    """Give the path of a checked copy of a pinned file.

    `name` is its place in the cache, such as "multi30k/task1/raw/val.en.gz".
    With a good copy there, nothing is written and no network is used.
    """
    path = cache_folder() / name
    state = f"Could not download {path.name}"
    try:
        if _checksum(path.read_bytes()) == CHECKSUMS[name]:
            return path
        state = f"The saved {path.name} is damaged and could not be replaced"
    except (FileNotFoundError, NotADirectoryError):
        pass
    except OSError as error:
        raise LabError(f"Cannot read {path}: {error.strerror}.") from error

    folder, _, rest = name.partition("/")
    address = f"{ADDRESSES[folder]}/{rest}"
    try:
        content = _download(address, CHECKSUMS[name])
    except (OSError, HTTPException) as error:
        reason = getattr(error, "reason", error)
        if code := getattr(error, "code", None):
            reason = f"HTTP {code} {reason}"
        raise LabError(
            f"{state} ({reason}). Try again, or fetch {address} by hand "
            f"and save it as {path}{ELSEWHERE.get(folder, '')}"
        ) from error
    try:
        write_whole({path: content})
    except LabError as error:
        raise LabError(
            f"Could not save {address} as {path} ({error.__cause__}). Set "
            "TRANSFORMER_LAB_DATA to a folder that you can write to."
        ) from error
    return path


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _download(address: str, checksum: str) -> bytes:
    deadline = time.monotonic() + TOTAL_SECONDS
    content = bytearray()
    with urlopen(address, timeout=STALL_SECONDS) as response:
        while chunk := response.read1(1 << 16):
            content += chunk
            if len(content) > MAX_BYTES:
                raise OSError("the server sent far more than the file holds")
            if time.monotonic() > deadline:
                raise OSError(f"not finished after {TOTAL_SECONDS:g} seconds")
        if response.length:
            raise OSError(f"it was cut off after {len(content):,} bytes")
    if not content:
        raise OSError("the server sent an empty file")
    if _checksum(bytes(content)) != checksum:
        raise OSError("what arrived has the wrong checksum")
    return bytes(content)
