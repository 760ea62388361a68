"""Fetch a public data file once, check it, and keep it."""

import hashlib
import os
import warnings
import zipfile
import zlib
from pathlib import Path

from transformer_lab.errors import LabError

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
    "xquad": "https://raw.githubusercontent.com/google-deepmind/xquad/"
    "7d30520c717524000f0d9d2f9c10a069acd9d285",
    "fashion-mnist": "https://raw.githubusercontent.com/zalandoresearch/"
    "fashion-mnist/b2617bb6d3ffa2e429640350f613e3291e10b141/data/fashion",
    "spoken-digits": "https://github.com/Jakobovski/"
    "free-spoken-digit-dataset/archive",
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
RETRIES = 2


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
    folder, _, rest = name.partition("/")
    address = f"{ADDRESSES[folder]}/{rest}"
    # GitHub packs this zip afresh, so its checksum is of what it holds.
    repacked = folder == "spoken-digits"
    checksum_of = _checksum_of_recordings if repacked else _checksum
    try:
        if not path.exists() or checksum_of(path) != CHECKSUMS[name]:
            _download(address, path, None if repacked else CHECKSUMS[name])
            if checksum_of(path) != CHECKSUMS[name]:
                path.unlink()
                raise ValueError
    except (OSError, ValueError) as error:
        reason = "what arrived has the wrong checksum"
        if isinstance(error, OSError):
            reason = " ".join(str(error).split())
        damaged = ", and the saved copy is damaged" * os.path.exists(path)
        raise LabError(
            f"Could not download {path.name}{damaged} ({reason}). Try again, "
            "set TRANSFORMER_LAB_DATA to a folder that you can write to, or "
            f"fetch {address} by hand and save it as "
            f"{path}{ELSEWHERE.get(folder, '')}"
        ) from error
    return path


def _download(address: str, path: Path, checksum: str | None) -> None:
    # Imported here, so that a machine that has the data needs no pooch. A
    # notebook would show both of these in red: its progress bar's wish for
    # ipywidgets, and its news of each download.
    with warnings.catch_warnings(action="ignore"):
        import pooch
    pooch.get_logger().setLevel("WARNING")

    store = pooch.Pooch(
        path.parent,
        base_url="",
        registry={path.name: checksum},
        urls={path.name: address},
        retry_if_failed=RETRIES,
    )
    store.fetch(
        path.name, downloader=pooch.HTTPDownloader(timeout=STALL_SECONDS)
    )


def _checksum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _checksum_of_recordings(path: Path) -> str | None:
    try:
        with zipfile.ZipFile(path) as archive:
            names = sorted(n for n in archive.namelist() if n.endswith(".wav"))
            sound = b"".join(map(archive.read, names))
    except (zipfile.BadZipFile, zlib.error):
        return None
    return hashlib.sha256(sound).hexdigest()
