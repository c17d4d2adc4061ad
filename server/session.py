"""One stream, from its admitted settings to its last result."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar

from shutterline.camera.errors import InputError, UnavailableError
from shutterline.camera.frames import Flush, Frame, Result
from shutterline.camera.settings import Settings
from shutterline.camera.survey import Survey
from shutterline.server.admission import WINDOWS_IN_FLIGHT
from shutterline.server.metrics import FRAMES, STAGE_SECONDS
from shutterline.server.pipeline.buffer import Job, WindowBuffer
from shutterline.server.pipeline.processor import Processor, check_frame
from shutterline.server.pipeline.selection import Selection
from shutterline.server.scheduler import Lane, Scheduler

T = TypeVar("T")
Send = Callable[[Settings | Result], Awaitable[None]]
MAX_INDEX = 2**63 - 1


class Session:
    """Reading, computing and sending overlap, with a bounded queue between them."""

    def __init__(self, settings: Settings, selection: Selection, scheduler: Scheduler) -> None:
        self.settings, self.selection, self.scheduler = settings, selection, scheduler
        self.survey: Survey | None = Survey(settings)
        self.processor: Processor | None = None
        self.lane, self.buffer = Lane(), WindowBuffer(settings.window)
        self.last_index = -1
        self.room = asyncio.Semaphore(WINDOWS_IN_FLIGHT)
        self.answers: asyncio.Queue[asyncio.Future[list[Result]] | Settings | Result | None] = (
            asyncio.Queue()
        )

    async def run(self, incoming: AsyncIterator[Frame | Flush], send: Send) -> None:
        """`incoming` raises UnavailableError when the server wants the stream to end."""
        reader = asyncio.create_task(self.read(incoming))
        try:
            while (answer := await self.answers.get()) is not None:
                await self.deliver(answer, send)
                del answer  # or an idle stream would keep its last results
                self.room.release()
            await reader
        finally:
            reader.cancel()
            while not self.answers.empty():
                if isinstance(waiting := self.answers.get_nowait(), asyncio.Future):
                    waiting.cancel()

    async def deliver(
        self, answer: asyncio.Future[list[Result]] | Settings | Result, send: Send
    ) -> None:
        task = self.settings.task
        for item in await answer if isinstance(answer, asyncio.Future) else [answer]:
            with STAGE_SECONDS.labels(task, "send").time():
                await send(item)
            if isinstance(item, Result):
                FRAMES.labels(task, "error" if item.error else "ok").inc()

    async def read(self, incoming: AsyncIterator[Frame | Flush]) -> None:
        try:
            async for item in incoming:
                if isinstance(item, Flush):
                    await self.start(self.buffer.flush())
                else:
                    await self.accept(item)
            await self.start(self.buffer.flush())
        except UnavailableError:
            await self.start(self.buffer.flush(), cut_short=True)
            raise
        finally:
            self.answers.put_nowait(None)

    async def accept(self, frame: Frame) -> None:
        if frame.sample:
            if not self.survey:
                raise InputError("Sample frames must come before all others.")
            await self.in_turn(partial(self.survey.add, frame))
            return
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
        if self.survey:
            await self.resolve(self.survey, frame)
        await self.start(self.buffer.push(frame))

    async def resolve(self, survey: Survey, first: Frame) -> None:
        settings = self.settings
        if not (
            settings.resolved and settings.model_checksums
        ):  # else the stream is being reopened
            if not survey.stamps:
                await self.in_turn(partial(survey.add, first))
            settings = (await self.in_turn(survey.resolve)).updated(
                model_checksums=self.selection.checksums
            )
        self.survey = None
        self.processor = Processor(
            settings,
            self.selection,
            lambda stage: STAGE_SECONDS.labels(settings.task, stage).time(),
        )
        await self.answer(settings)

    async def answer(self, item: Settings | Result) -> None:
        await self.room.acquire()
        self.answers.put_nowait(item)

    async def start(self, jobs: list[Job], *, cut_short: bool = False) -> None:
        for job in jobs:
            await self.room.acquire()
            self.answers.put_nowait(
                self.in_turn(partial(self.compute, job, time.perf_counter(), cut_short=cut_short))
            )

    def compute(self, job: Job, queued_s: float, *, cut_short: bool) -> list[Result]:
        assert self.processor
        STAGE_SECONDS.labels(self.settings.task, "queue").observe(time.perf_counter() - queued_s)
        return [replace(result, cut_short=cut_short) for result in self.processor.run(job)]

    def in_turn(self, job: Callable[[], T]) -> asyncio.Future[T]:
        return asyncio.wrap_future(self.scheduler.submit(self.lane, job))
