"""One stream, from its admitted settings to its last result."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

from shutterline.camera.errors import InputError, UnavailableError
from shutterline.camera.estimation.automatic import Survey
from shutterline.camera.stream.frames import Flush, Frame, Result
from shutterline.camera.stream.settings import ResolvedSettings, Settings
from shutterline.server.metrics import Meter, Ticket
from shutterline.server.pipeline.processor import Processor, check_frame
from shutterline.server.pipeline.registry.selection import Selection
from shutterline.server.pipeline.windows import Job, WindowBuffer
from shutterline.server.scheduling.admission import BATCHES_IN_FLIGHT
from shutterline.server.scheduling.batch import Batch, batch_limit
from shutterline.server.scheduling.scheduler import Lane, Scheduler

T = TypeVar("T")
Send = Callable[[Sequence[Settings | Result]], Awaitable[None]]
Incoming = AsyncIterator[tuple[Frame | Flush, float]]
"""With the time of each one's first message. Raises UnavailableError to end the stream early."""
MAX_INDEX = 2**63 - 1


class Turn(NamedTuple):
    batch: Batch
    results: asyncio.Future[list[Result]]


class Session:
    """Reading, computing and sending overlap, with a bounded queue between them."""

    def __init__(self, settings: Settings, selection: Selection, scheduler: Scheduler) -> None:
        self.settings = settings
        self.selection = selection
        self.scheduler = scheduler
        self.phase: Survey | Processor = Survey(settings)
        """The first until the settings are resolved, which the first good frame brings about."""
        self.lane = Lane()
        self.buffer = WindowBuffer(settings.window)
        self.last_index = -1
        self.limit = batch_limit(settings)
        self.room = asyncio.Semaphore(BATCHES_IN_FLIGHT * self.limit)
        self.answers: asyncio.Queue[Turn | Settings | Result | None] = asyncio.Queue()
        self.turns: deque[Turn] = deque()
        self.growing: Batch | None = None
        self.tickets: dict[int, Ticket] = {}
        """Of the frames in windows that have not been answered yet, by index."""
        self.meter = Meter(selection)

    @property
    def queued(self) -> int:
        return sum(turn.batch.waiting for turn in self.turns.copy())

    @property
    def buffered(self) -> int:
        return sum(not ticket.queued_s for ticket in self.tickets.copy().values())

    async def run(self, incoming: Incoming, send: Send) -> None:
        reader = asyncio.create_task(self.read(incoming))
        try:
            while (answer := await self.answers.get()) is not None:
                await self.deliver(answer, send)
                del answer  # or an idle stream would keep its last results
            await reader
        finally:
            reader.cancel()
            for turn in self.turns:
                turn.results.cancel()

    async def deliver(self, answer: Turn | Settings | Result, send: Send) -> None:
        if not isinstance(answer, Turn):
            await send([answer])
            if isinstance(answer, Result) and answer.error:
                self.meter.failed(answer.error)
            self.room.release()
            return
        batch = answer.batch
        results = await answer.results
        await send(results)
        for result in results:
            ticket = self.tickets.pop(result.stamp.index)
            ticket.started_s = batch.started_s
            ticket.done_s = batch.done_s
            self.meter.answered(result, ticket)
        self.turns.popleft()
        for _ in range(batch.windows):
            self.room.release()

    async def read(self, incoming: Incoming) -> None:
        try:
            async for item, began_s in incoming:
                if isinstance(item, Flush):
                    await self.start(self.buffer.flush())
                else:
                    await self.accept(item, Ticket(began_s, time.perf_counter()))
            await self.start(self.buffer.flush())
        except UnavailableError:
            self.growing = None
            await self.start(self.buffer.flush(), cut_short=True)
            raise
        finally:
            self.answers.put_nowait(None)

    async def accept(self, frame: Frame, ticket: Ticket) -> None:
        if frame.sample:
            if not isinstance(self.phase, Survey):
                raise InputError("Sample frames must come before all others.")
            await self.in_turn(partial(self.phase.add, frame))
            return
        if frame.drops:
            self.meter.dropped(frame.drops)
        try:
            if not self.last_index < frame.stamp.index <= MAX_INDEX:
                raise InputError(
                    f"Indices must rise, up to 2^63 - 1, but {frame.stamp.index} follows "
                    f"{self.last_index}."
                )
            self.last_index = frame.stamp.index
            check_frame(frame, self.settings)
        except InputError as error:
            await self.start(self.buffer.flush())
            if not frame.context:
                await self.answer(Result(frame.stamp, error=InputError(str(error))))
            return
        if isinstance(self.phase, Survey):
            await self.resolve(self.phase, frame)
        if not frame.context:
            self.tickets[frame.stamp.index] = ticket
        await self.start(self.buffer.push(frame))

    async def resolve(self, survey: Survey, first: Frame) -> None:
        if self.settings.is_resolved:
            settings = ResolvedSettings.of(self.settings)
        else:
            if not survey.stamps:
                await self.in_turn(partial(survey.add, first))
            measured = await self.in_turn(survey.resolve)
            settings = measured.updated(model_checksums=self.selection.checksums)
        self.phase = Processor(settings, self.selection, self.meter.step)
        await self.answer(settings)

    async def answer(self, item: Settings | Result) -> None:
        self.growing = None  # later windows must not overtake it
        await self.room.acquire()
        self.answers.put_nowait(item)

    async def start(self, jobs: list[Job], *, cut_short: bool = False) -> None:
        if isinstance(processor := self.phase, Survey):  # no frame has been buffered yet
            return
        for job in jobs:
            for at in job.wanted:
                self.tickets[job.frames[at].stamp.index].queued_s = time.perf_counter()
            await self.room.acquire()
            if not (self.growing and self.growing.add(job)):
                self.growing = batch = Batch(job, self.limit, cut_short=cut_short)
                self.turns.append(Turn(batch, self.in_turn(partial(batch.run, processor))))
                self.answers.put_nowait(self.turns[-1])

    def in_turn(self, job: Callable[[], T]) -> asyncio.Future[T]:
        return asyncio.wrap_future(self.scheduler.submit(self.lane, job))
