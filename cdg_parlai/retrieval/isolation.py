"""Reads files in a second process, so that one which hangs or crashes its parser costs no other."""

import gc
import logging
import os
import pickle
import resource
import signal
import subprocess
import sys
from contextlib import AbstractContextManager, suppress
from logging.handlers import BufferingHandler
from pathlib import Path

from cdg_parlai.core.errors import CdgError
from cdg_parlai.retrieval.reading import Limits, Reading, read_file

# Not `multiprocessing`: it would run the user's script again, and ParlAI's workers may not use it.
_PROGRAM = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


class Isolated(AbstractContextManager):
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._process: subprocess.Popen[bytes] | None = None

    def read(self, file: Path, cited: str, is_alone: bool = False) -> Reading:
        process = self._process = self._process or _start()
        assert process.stdin
        assert process.stdout
        try:
            pickle.dump((file, cited, is_alone, self._limits), process.stdin)
            process.stdin.flush()
            return pickle.load(process.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            is_late = process.wait() == -signal.SIGPROF
            self.__exit__()
        if is_late:
            seconds = self._limits.seconds_for(file)
            return Reading(cited, problem=f"{file} takes over {seconds:.0f} s to read; split it")
        return Reading(cited, problem=f"{file} crashed its reader; save it again")

    def __exit__(self, *_: object) -> None:
        if self._process:
            with suppress(BrokenPipeError), self._process:
                self._process.kill()
        self._process = None


def _start() -> subprocess.Popen[bytes]:
    # NumPy, which openpyxl imports, would reserve memory for each core and pass the limit.
    variables, pipe = os.environ | {"OPENBLAS_NUM_THREADS": "1"}, subprocess.PIPE
    command = [sys.executable, "-c", _PROGRAM, *sys.path]
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, env=variables)


def serve() -> None:
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    gc.set_threshold(100_000)  # else it searches a long document's tree again and again
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the first process ends this one
    logging.getLogger().addHandler(logging.NullHandler())  # parsers remark on harmless oddities
    logging.getLogger("cdg_parlai").addHandler(notices := BufferingHandler(sys.maxsize))
    with suppress(EOFError):
        while job := pickle.load(sys.stdin.buffer):
            reading = _read_within_limits(*job)
            reading.notices.extend(record.getMessage() for record in notices.buffer)
            notices.flush()
            pickle.dump(reading, answers)
            answers.flush()


def _read_within_limits(file: Path, cited: str, is_alone: bool, limits: Limits) -> Reading:
    with suppress(ValueError):  # macOS has no such limit, and a lower one may be in force
        ceiling = resource.getrlimit(resource.RLIMIT_DATA)[1]
        resource.setrlimit(resource.RLIMIT_DATA, (limits.memory_megabytes * 10**6, ceiling))
    try:
        signal.setitimer(signal.ITIMER_PROF, limits.seconds_for(file))  # it ends the process
        return Reading(cited, read_file(file, cited, is_alone, limits))
    except CdgError as error:
        problem = str(error).strip()
    except MemoryError:
        problem = f"{file} takes over {limits.memory_megabytes:,} MB of memory to read; split it"
    except RecursionError:
        problem = f"{file} is nested too deeply to read"
    except ImportError as error:
        problem = f"{file} needs a library that is missing ({error}); install cdg_parlai again"
    except Exception as error:  # a parser may raise anything on a damaged file
        problem = f"{file} is damaged or cannot be opened ({error!r:.200}); save it again"
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return Reading(cited, problem=problem)
