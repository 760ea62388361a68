"""Shut a process in, for good, with Linux's Landlock and seccomp."""

import ctypes
import errno
import os
import site
import struct
import sys
import sysconfig
from ctypes.util import find_library
from functools import cache
from pathlib import Path

from transformer_lab.teaching.notebooks import PACKAGE

LARGEST_FILE = 100_000_000
# These constants are from Linux's headers.
CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446  # Landlock's calls
EXECUTE, WRITE_FILE, READ_FILE, READ_DIR, TRUNCATE = 1, 2, 4, 8, 1 << 14
ASK_VERSION = PATH_BENEATH = 1
PR_SET_NO_NEW_PRIVS, CAPABILITY_VERSION = 38, 0x20080522
# The calls that Landlock leaves open. They make sockets or io_urings; change a
# file's mode, owner, times, attributes or length by its name; or send signals.
REFUSED = """
socket io_uring_setup chmod fchmodat chown lchown fchownat utime utimes
futimesat utimensat setxattr lsetxattr removexattr lremovexattr truncate kill
tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo pidfd_send_signal
""".split()
# These are newer than the libseccomp of some systems, which lacks their names.
FCHMODAT2, SETXATTRAT, REMOVEXATTRAT = 452, 463, 466


def _version() -> int:
    return ctypes.CDLL(None).syscall(CREATE_RULESET, None, 0, ASK_VERSION)


@cache
def available() -> bool:
    linux = sys.platform == "linux"
    return linux and _version() > 0 and bool(find_library("seccomp"))


def _readable() -> list[Path]:
    """Python, its libraries and the package, but no clone around it."""
    libraries = [*map(sysconfig.get_path, ("stdlib", "purelib", "platlib"))]
    libraries += [site.getusersitepackages(), f"{sys.base_prefix}/lib"]
    libraries += [p for p in sys.path if p.endswith("-packages")]
    system = "/usr/lib /usr/lib64 /lib /lib64 /etc/ld.so.cache /dev/urandom "
    system += "/proc/self /proc/cpuinfo /sys/devices/system/cpu"
    return [PACKAGE, *map(Path, libraries + system.split())]


def _call(function: str, *arguments: object) -> int:
    result = getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments)
    if result < 0:
        raise OSError(ctypes.get_errno(), "could not enter the sandbox")
    return result


def enter(folder: str) -> None:
    """Allow writing in `folder` alone. Call it before any thread starts."""
    import resource

    import pyseccomp

    resource.setrlimit(resource.RLIMIT_FSIZE, (LARGEST_FILE, LARGEST_FILE))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    _call("prctl", PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)

    # Landlock's second and third versions each added a right.
    everything = 2 ** {1: 13, 2: 14}.get(_version(), 15) - 1
    of_a_file = everything & (EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE)
    handled = struct.pack("Q", everything)
    rules = _call("syscall", CREATE_RULESET, handled, len(handled), 0)
    allowed = dict.fromkeys(_readable(), EXECUTE | READ_FILE | READ_DIR)
    allowed |= {Path(folder): everything, Path(os.devnull): everything}
    for path in filter(os.path.exists, allowed):
        rights = allowed[path] & (everything if path.is_dir() else of_a_file)
        handle = os.open(path, os.O_PATH)
        rule = struct.pack("=Qi", rights, handle)
        _call("syscall", ADD_RULE, rules, PATH_BENEATH, rule, 0)
        os.close(handle)
    _call("syscall", RESTRICT_SELF, rules, 0)
    os.close(rules)
    # Give up every capability, in case this is root.
    _call("capset", struct.pack("Ii", CAPABILITY_VERSION, 0), bytes(24))

    calls = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
    for call in [*REFUSED, FCHMODAT2, SETXATTRAT, REMOVEXATTRAT]:
        calls.add_rule(pyseccomp.ERRNO(errno.EPERM), call)
    calls.load()
