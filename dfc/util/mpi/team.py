"""Rank 0 runs a program as if alone, and the other ranks carry out the calls that it sends them.

So whatever the program decides, prints or writes happens once. An error in a call is raised on
rank 0, and an error that ends the program there is raised on every rank.
"""

import warnings
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Generic, TypeVar, cast

from dfc.util.errors import DfcWarning, warn
from dfc.util.mpi.communicator import Communicator, checked, mpi, spin_until, wait_until
from dfc.util.mpi.failures import RankFailure, abort, end_all_on_uncaught_errors, shared
from dfc.util.mpi.signals import Interrupts
from dfc.util.progress import progress, quietly
from dfc.util.threads import fair_share, limited_to, usable_cores

T = TypeVar("T")


class Rank:
    """This process, as the calls that it carries out see it."""

    def __init__(self, comm: Communicator, interrupts: Interrupts) -> None:
        self.comm, self._interrupts = comm, interrupts
        self.kept: object = None  # what one call leaves for the next
        node = comm.Split_type(mpi().COMM_TYPE_SHARED)
        self.on_node: int = node.rank  # its number among the ranks of its machine
        self.node_size: int = node.size
        self.cores = fair_share(node.allgather(usable_cores()))
        node.Free()

    @property
    def interrupted(self) -> bool:
        """Whether a signal has asked it to stop."""
        return self._interrupts.pending is not None


@dataclass(frozen=True)
class _Call(Generic[T]):
    """A message from rank 0: something to do."""

    action: Callable[[Rank], T]
    stopping: bool  # rank 0 has been interrupted, and needs this call to keep what it has


@dataclass(frozen=True)
class _Reply(Generic[T]):
    """What came of a call."""

    value: T | None
    failure: RankFailure | None
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class _End(Generic[T]):
    """The last message from rank 0."""

    value: T | None
    failure: RankFailure | None


class Team:
    """The ranks of a communicator, on a copy of it that the user's messages cannot disturb."""

    def __init__(self, comm: Communicator) -> None:
        from mpi4py.util.pkl5 import Intracomm  # its messages hold arrays of any size, uncopied

        own, request = comm.Idup()
        with quietly(comm.rank > 0), progress(f"Waiting for all {comm.size} ranks") as advance:
            wait_until(lambda: advance(0) or request.Test())
        own.Set_errhandler(mpi().ERRORS_ARE_FATAL)  # after a lost message, no rank can go on
        self.size: int = own.size
        self.interrupts = Interrupts()
        self._rank, self._messages = Rank(own, self.interrupts), Intracomm(own)
        self.has_network = self._rank.node_size < self.size  # or else one machine's memory
        self._warned: set[str] = set()

    def ask(
        self,
        action: Callable[[int], Callable[[Rank], T]],
        take: Callable[[int, T], object] = lambda rank, value: None,
    ) -> None:
        """Has each rank carry out `action(rank)`, all at once, and passes each value to `take`.

        Calls are made and values are taken one at a time, so that few are in memory together.
        Once every rank has answered, it raises the first error of any.
        """
        errors: list[BaseException] = []
        stopping, asked = self.interrupts.stopped and not self._rank.interrupted, []
        with self.interrupts.deferred():
            try:
                for rank in range(1, self.size):
                    self._send(_Call(action(rank), stopping), rank)
                    asked.append(rank)
                own = action(0)
                asked.insert(0, 0)
            except Exception as error:
                errors.append(error)
            for rank in asked:
                reply = self._receive(rank) if rank else self._carry_out(own)
                try:
                    self._use(rank, cast(_Reply[T], reply), take, wanted=not errors)
                except Exception as error:
                    errors.append(error)
            if errors:
                raise errors[0]

    def serve(self) -> object:
        """Carries out calls until rank 0 has finished, and gives its value or raises its error."""
        with self.interrupts.handled(), quietly():
            while isinstance(message := self._receive(0), _Call):
                if message.stopping:
                    self.interrupts.stopped, self.interrupts.pending = True, None
                self._send(self._carry_out(message.action), 0)
        assert isinstance(message, _End)
        if message.failure:
            raise shared(message.failure.error(), self._rank.comm)
        return message.value

    def lead(self, program: Callable[["Team"], T], for_others: Callable[[T], T]) -> T:
        """Runs the program, and then releases the other ranks."""
        with self.interrupts.handled():
            try:
                with self.interrupts.deferred(False):
                    value = program(self)
                    end = _End(for_others(value), None)
            except BaseException as error:
                end = _End(None, RankFailure.of(error))
                shared(error, self._rank.comm)
                raise
            finally:
                for rank in range(1, self.size):
                    self._send(end, rank)
        return value

    def close(self) -> None:
        """Frees the copy of the communicator."""
        self._rank.kept = None
        self._rank.comm.Free()

    def _carry_out(self, action: Callable[[Rank], T]) -> _Reply[T]:
        rank, value, failure = self._rank, None, None
        with warnings.catch_warnings(record=True, action="always", category=DfcWarning) as given:
            try:
                with limited_to(rank.cores):
                    value = action(rank)
            except Exception as error:
                failure = RankFailure.of(error, rank.comm.rank)
        if rank.interrupted and not failure:
            failure = RankFailure.of(KeyboardInterrupt())
        return _Reply(value, failure, tuple(str(each.message) for each in given))

    def _use(
        self, rank: int, reply: _Reply[T], take: Callable[[int, T], object], *, wanted: bool
    ) -> None:
        for message in reply.warnings:
            if message not in self._warned:
                self._warned.add(message)
                warn(message)
        if reply.failure and reply.failure.kind is KeyboardInterrupt:
            self.interrupts.add(KeyboardInterrupt())
        elif reply.failure:
            raise reply.failure.error()
        elif wanted and not self._rank.interrupted:
            take(rank, cast(T, reply.value))

    def _send(self, message: object, rank: int) -> None:
        try:
            request = self._messages.isend(message, rank)
            spin_until(lambda: request.test()[0])
        except Exception:
            abort(self._rank.comm)

    def _receive(self, rank: int) -> object:
        try:
            wait_until(lambda: self._rank.comm.Iprobe(rank, 0))
            return self._messages.recv(None, rank, 0)
        except Exception:
            abort(self._rank.comm)


_LED: dict[int, Team] = {}  # the teams that this process leads, by their communicator's handle


def on_rank_zero(
    comm: object, program: Callable[[Team], T], for_others: Callable[[T], T] = lambda value: value
) -> T:
    """Runs a program on rank 0. Every rank calls this, and the others get `for_others` of it.

    Within such a program, rank 0 calls it alone.
    """
    comm = checked(comm)
    if team := _LED.get(comm.handle):
        with team.interrupts.handled():
            return program(team)
    end_all_on_uncaught_errors()
    with closing(Team(comm)) as team:
        if comm.rank:
            return cast(T, team.serve())
        _LED[comm.handle] = team
        try:
            return team.lead(program, for_others)
        finally:
            del _LED[comm.handle]
