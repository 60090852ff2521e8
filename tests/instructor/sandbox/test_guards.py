"""Each restriction, in a real worker: an action that succeeds unsandboxed is denied sandboxed."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from sarsalab.errors import UsageError
from sarsalab.instructor import sandbox
from sarsalab.instructor.sandbox.process_limits import (
    ADDRESS_SPACE_HEADROOM_MB,
    MAX_OPEN_FILES,
    WRITABLE_MEMORY_FACTOR,
)
from sarsalab.workers.scratch import MAX_FILE_MB
from tests.support import ROOT
from tests.workers.support import TEST_LIMITS, open_launcher, run_action, run_statements

# Some builds of Python have no wrappers for these. The numbers are the same on every architecture.
PIDFD_OPEN = "call_libc('syscall', 434, pid, 0)"
PIDFD_SEND_SIGNAL = f"call_libc('syscall', 424, {PIDFD_OPEN}, signal.SIGCONT, None, 0)"


@pytest.fixture(scope="module")
def unsandboxed():
    with open_launcher(sandboxed=False) as launcher:
        yield launcher


@pytest.fixture(scope="module")
def sandboxed():
    with open_launcher() as launcher:
        yield launcher


@pytest.fixture
def assert_denied(unsandboxed, sandboxed):
    def check_action(action, error="PermissionError", **variables):
        assert run_action(sandboxed, action, **variables) == error
        assert run_action(unsandboxed, action, **variables) == "done"

    return check_action


def list_descriptor_types(pid):
    return sorted(os.readlink(link).split(":")[0] for link in Path(f"/proc/{pid}/fd").iterdir())


@pytest.fixture(scope="module")
def other_pid():
    """Yield the ID of a process that represents the grader, and that any process may trace."""
    code = "import ctypes; ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1)); print(); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-uc", code], env={}, **pipes) as process:
        process.stdout.readline()
        yield process.pid
        process.kill()


@pytest.mark.parametrize(
    "action",
    [
        "open(file).read()",
        "os.listdir(directory)",
        "open(file, 'a')",
        "open(directory + '/new', 'w')",
        "os.mkdir(directory + '/new')",
        "os.remove(file)",
        "os.rename(file, file + '.old')",
        "os.truncate(file, 0)",
        "os.chmod(file, 0o600)",
        "os.chown(file, os.getuid(), -1)",
        "os.utime(file, (0, 0))",
        "os.setxattr(file, 'user.grade', b'100')",
        "os.symlink(file, 'link')",
        "call_libc('inotify_add_watch', call_libc('inotify_init1', 0), directory.encode(), 0xFFF)",
    ],
)
def test_files_outside_the_scratch_directory_are_inaccessible(assert_denied, tmp_path, action):
    (tmp_path / "gradebook.db").write_bytes(b"grades")
    assert_denied(action, directory=str(tmp_path), file=str(tmp_path / "gradebook.db"))


def test_worker_cannot_leave_a_file_for_the_next_worker(sandboxed):
    assert run_action(sandboxed, "open('../note', 'w')") == "PermissionError"
    assert run_action(sandboxed, "os.mkdir('a'); open('b', 'w'); os.rename('b', 'a/b')") == "done"
    assert_empty = "assert os.listdir('..') == [os.path.basename(os.getcwd())] and not os.listdir()"
    assert run_action(sandboxed, assert_empty) == "done"


def test_scratch_directory_of_another_job_is_inaccessible(assert_denied):
    with open_launcher() as other_launcher, other_launcher.start_worker() as worker:
        [result] = run_statements(worker, "import os; raise Exception(os.getcwd())")
        directory = result["text"].removeprefix("Exception: ")
        assert_denied("os.listdir(directory)", directory=directory)
    assert not Path(directory).parent.exists()


def test_worker_inherits_only_its_two_pipes(sandboxed):
    with sandboxed.start_worker() as worker:
        assert list_descriptor_types(worker._process.pid) == [os.devnull] * 3 + ["pipe"] * 2


def test_hard_link_into_the_scratch_directory_is_denied(assert_denied, tmp_path):
    (tmp_path / "gradebook.db").touch()
    assert_denied("os.link(file, 'copy')", file=str(tmp_path / "gradebook.db"))


@pytest.mark.parametrize(
    "path",
    [
        "reference/cliff_walking/solution.py",
        "reference/shared/hidden_epsilon_greedy.py",
        "assignments/cliff_walking/cells.py",
        "autograder/sarsalab/instructor/cli.py",
        "tests/support.py",
        "pyproject.toml",
    ],
)
def test_private_project_files_are_unreadable(assert_denied, path):
    assert_denied("open(path).read()", path=str(ROOT / path))


@pytest.mark.parametrize(
    "action",
    [
        "open(f'/proc/{pid}/environ').read()",
        "open(f'/proc/{pid}/cmdline').read()",
        "open(f'/proc/{pid}/mem', 'rb')",
        "open(f'/proc/{pid}/fd/1', 'wb')",
        "open('/proc/self/mem', 'r+b')",
        "os.readlink(f'/proc/{pid}/cwd')",
        "os.kill(pid, signal.SIGCONT)",
        "os.kill(os.getppid(), signal.SIGCONT)",
        "os.killpg(0, signal.SIGCONT)",
        PIDFD_SEND_SIGNAL,
        "call_libc('sigqueue', pid, signal.SIGCONT, None)",
        "fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, pid)",
        "call_libc('ptrace', 0x4206, pid, None, None)  # PTRACE_SEIZE",
        "call_libc('process_vm_readv', pid, None, 0, None, 0, 0)",
        "os.setpriority(os.PRIO_PROCESS, pid, 19)",
        "os.sched_setaffinity(pid, os.sched_getaffinity(0))",
        "resource.prlimit(pid, resource.RLIMIT_CORE, (0, 0))",
    ],
)
def test_other_processes_are_inaccessible(assert_denied, other_pid, action):
    assert_denied(action, pid=other_pid)


@pytest.mark.parametrize(
    "socket_type", [socket.SOCK_STREAM, socket.SOCK_DGRAM], ids=["stream", "packets"]
)
@pytest.mark.parametrize("address_type", ["loopback", "path", "abstract"])
def test_socket_connections_are_denied(assert_denied, tmp_path, address_type, socket_type):
    family, address = {
        "loopback": (socket.AF_INET, ("127.0.0.1", 0)),
        "path": (socket.AF_UNIX, str(tmp_path / "s")),
        "abstract": (socket.AF_UNIX, ""),
    }[address_type]
    with socket.socket(family, socket_type) as server:
        server.bind(address)
        if socket_type == socket.SOCK_STREAM:
            server.listen()
        action = f"socket.socket({family:d}, {socket_type:d}).connect(address)"
        assert_denied(action, address=server.getsockname())


@pytest.mark.parametrize(
    "action",
    [
        "os.fork() or os._exit(0)",
        "subprocess.run(['/bin/true'])",
        "os.posix_spawn('/bin/true', ['true'], {})",
        "socket.socketpair()",
        "call_libc('memfd_create', b'buffer', 0)",
        "mmap.mmap(-1, 4096, mmap.MAP_SHARED)",
        "call_libc('shmctl', call_libc('shmget', 0, 4096, 0o600), 0, None)",
        "call_libc('msgctl', call_libc('msgget', 0, 0o600), 0, None)",
        "call_libc('semctl', call_libc('semget', 0, 1, 0o600), 0, 0)",
        "import multiprocessing; multiprocessing.Lock()",
        "os.mkfifo('pipe')",
        "os.mkdir('unlistable', 0o300)",
        "call_libc('prctl', 1, 0)  # PR_SET_PDEATHSIG",
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0))",
    ],
)
def test_nothing_can_outlive_the_worker_or_escape_its_limits(assert_denied, action):
    assert_denied(action, "ValueError" if "setrlimit" in action else "PermissionError")


def test_exec_is_denied(unsandboxed, sandboxed):
    action = "os.execv('/bin/true', ['true'])"
    assert (run_action(unsandboxed, action), run_action(sandboxed, action)) == (
        "crash",
        "PermissionError",
    )


def test_address_space_has_a_hard_limit(assert_denied):
    size = (TEST_LIMITS.memory_mb + ADDRESS_SPACE_HEADROOM_MB + 1) * 2**20
    assert_denied("bytes(size)", "MemoryError", size=size)
    assert_denied("mmap.mmap(-1, size, mmap.MAP_PRIVATE, mmap.PROT_READ)", "OSError", size=size)


def test_writable_memory_has_a_hard_limit(assert_denied):
    size = int(TEST_LIMITS.memory_mb * WRITABLE_MEMORY_FACTOR + 10) * 2**20
    assert_denied("bytes(size)", "MemoryError", size=size)


def test_file_size_is_limited(assert_denied):
    assert_denied("open('big', 'wb').truncate(size)", "OSError", size=MAX_FILE_MB * 2**20 + 1)


def test_open_files_are_limited(assert_denied):
    assert_denied("[os.dup(0) for _ in range(count)]", "OSError", count=MAX_OPEN_FILES)


@pytest.mark.parametrize(
    "action",
    [
        "import concurrent.futures as f; assert [*f.ThreadPoolExecutor(4).map(abs, [-1])] == [1]",
        "import bz2, decimal, hashlib, logging, lzma, sqlite3, ssl, uuid; uuid.uuid4()",
        "import numpy; numpy.linalg.inv(numpy.eye(200)); numpy.random.default_rng().random()",
        "import numpy; numpy.ones(300 * 2**20, 'uint8')",
        "import gymnasium; gymnasium.make('CliffWalking-v1').reset()",
        "import tqdm.auto, tqdm.notebook; assert [*tqdm.auto.trange(2)] == [0, 1]",
        "import matplotlib.pyplot as plt; plt.plot([1, 2]); plt.savefig('curve.png')",
        "import sarsalab.rendering.terminal",
        "import traceback\ntry: import missing_module\nexcept ImportError: traceback.print_exc()",
        "import shutil; os.makedirs('a/b'); open('a/b/log', 'w').write('x'); shutil.rmtree('a')",
        "os.mkdir('a'); open('log', 'w').close(); os.replace('log', 'a/log')",
        "import tempfile; tempfile.TemporaryFile().write(b'x'); open(os.devnull, 'w').write('x')",
        "import tempfile; assert os.getcwd() == os.path.expanduser('~') == tempfile.gettempdir()",
    ],
)
def test_ordinary_code_works(sandboxed, action):
    assert run_action(sandboxed, action) == "done"


def test_worker_does_not_inherit_environment_variables(monkeypatch):
    monkeypatch.setenv("COURSE_TOKEN", "synthetic")
    with open_launcher() as launcher:
        assert run_action(launcher, "os.environ['COURSE_TOKEN']") == "KeyError"


def test_first_worker_of_a_fork_server_has_only_its_pipes_and_no_privileges():
    with open_launcher() as launcher, launcher.start_worker() as worker:
        pid = worker._process.pid
        descriptor_types = list_descriptor_types(pid)
        status_lines = Path(f"/proc/{pid}/status").read_text("utf-8").splitlines()
    status = dict(line.split(":", 1) for line in status_lines)
    assert descriptor_types == [os.devnull] * 3 + ["pipe"] * 2
    assert int(status["CapPrm"], 16) in (0, 2)  # 2 is CAP_DAC_OVERRIDE
    assert int(status["NoNewPrivs"]) == 1


@pytest.mark.parametrize(
    ("target", "value", "reason"),
    [
        ("platform.system", lambda: "Windows", "WSL2"),
        ("sarsalab.instructor.sandbox.landlock_rules.landlock_abi_version", lambda: 0, "Landlock"),
    ],
)
def test_unsupported_machine_raises_usage_error(monkeypatch, target, value, reason):
    sandbox.require_sandbox()
    monkeypatch.setattr(target, value)
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    with pytest.raises(UsageError, match=f"{reason}.*--uncontained"):
        sandbox.require_sandbox()
