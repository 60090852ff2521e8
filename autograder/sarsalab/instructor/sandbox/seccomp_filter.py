"""Restricts a worker's system calls with a seccomp allowlist. Every other call fails with EPERM.

The list deliberately omits sockets, new processes, sending signals, ptrace, io_uring, IPC, memfd
and prctl. It also omits changes to a file's mode, owner, times and attributes, which Landlock does
not cover.
"""

import ctypes
import errno
import fcntl
import mmap
import os
import stat
import tempfile
import termios
from collections.abc import Iterator

import pyseccomp
from pyseccomp import EQ, MASKED_EQ, Arg

from sarsalab.instructor.sandbox.process_limits import call_prctl

# From the Linux headers.
PR_SET_SECCOMP = 22
SECCOMP_MODE_FILTER = 2
BPF_INSTRUCTION_BYTES = 8
CLONE_THREAD = 0x10000
CLONE_FILES = 0x400

# The system calls that are allowed with any arguments, by purpose.
ALLOWED_SYSCALLS = {
    "descriptors": "read readv pread64 write writev pwrite64 lseek close dup dup2 dup3 pipe pipe2",
    "paths": "access faccessat faccessat2 readlink readlinkat getcwd chdir getdents64",
    "metadata": "stat lstat fstat newfstatat statx",
    "scratch": "ftruncate fsync fdatasync rename renameat unlink unlinkat rmdir",
    "memory": "brk munmap mremap mprotect madvise mbind",
    "threads": "futex set_robust_list set_tid_address rseq sched_yield exit exit_group",
    "waiting": "poll ppoll select pselect6 epoll_create1 nanosleep clock_nanosleep pause",
    "own signals": "rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack restart_syscall",
    "clocks": "clock_gettime clock_getres gettimeofday time times alarm setitimer getitimer",
    "identity": "getpid getppid gettid getuid geteuid getgid getegid getrusage getrlimit",
    "machine": "uname sysinfo getcpu sched_getaffinity getrandom",
}


class _FilterProgram(ctypes.Structure):
    """The kernel's `struct sock_fprog`."""

    _fields_ = [("length", ctypes.c_ushort), ("instructions", ctypes.c_char_p)]


def compile_filter() -> bytes:
    """Compile the allowlist to a BPF program, so that each worker only has to load it."""
    syscall_filter = pyseccomp.SyscallFilter(pyseccomp.ERRNO(errno.EPERM))
    syscall_filter.set_attr(pyseccomp.Attr.ACT_BADARCH, pyseccomp.ERRNO(errno.EPERM))
    for names in ALLOWED_SYSCALLS.values():
        for name in names.split():
            syscall_filter.add_rule(pyseccomp.ALLOW, name)
    for name, conditions in _iter_conditional_rules():
        syscall_filter.add_rule(pyseccomp.ALLOW, name, *conditions)
    # A filter cannot inspect the flags of clone3. On ENOSYS, the C library falls back to clone.
    syscall_filter.add_rule(pyseccomp.ERRNO(errno.ENOSYS), "clone3")
    with tempfile.TemporaryFile() as file:
        syscall_filter.export_bpf(file)
        file.seek(0)
        return file.read()


def apply_filter(compiled_filter: bytes) -> None:
    """Install a result of `compile_filter` in this process."""
    program = _FilterProgram(len(compiled_filter) // BPF_INSTRUCTION_BYTES, compiled_filter)
    call_prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, ctypes.addressof(program))


def _iter_conditional_rules() -> Iterator[tuple[str, list[Arg]]]:
    """Yield system calls with the conditions on their arguments. One matching rule suffices."""
    thread_flags = CLONE_THREAD | CLONE_FILES
    yield "clone", [Arg(0, MASKED_EQ, thread_flags, thread_flags)]
    yield "prlimit64", [Arg(0, EQ, 0), Arg(2, EQ, 0)]  # A process may only read its own limits.
    # Shared anonymous pages can outlive their mapping, so no limit would count them.
    yield "mmap", [Arg(3, MASKED_EQ, mmap.MAP_SHARED, 0)]
    yield "mmap", [Arg(3, MASKED_EQ, mmap.MAP_ANONYMOUS, 0)]
    for name, flags_index in (("open", 1), ("openat", 2)):
        # Before Linux 6.2, Landlock lets O_TRUNC empty a file that is not opened for writing.
        yield name, [Arg(flags_index, MASKED_EQ, os.O_ACCMODE | os.O_TRUNC, os.O_RDONLY)]
        yield name, [Arg(flags_index, MASKED_EQ, os.O_ACCMODE, os.O_WRONLY)]
        yield name, [Arg(flags_index, MASKED_EQ, os.O_ACCMODE, os.O_RDWR)]
    for name, mode_index in (("mkdir", 1), ("mkdirat", 2)):
        # The grader must be able to list and delete every directory.
        yield name, [Arg(mode_index, MASKED_EQ, stat.S_IRWXU, stat.S_IRWXU)]
    for command in ("F_DUPFD", "F_DUPFD_CLOEXEC", "F_GETFD", "F_SETFD", "F_GETFL", "F_SETFL"):
        yield "fcntl", [Arg(1, EQ, getattr(fcntl, command))]
    for request in ("TCGETS", "TIOCGWINSZ", "FIOCLEX", "FIONCLEX", "FIONBIO"):
        yield "ioctl", [Arg(1, EQ, getattr(termios, request))]
