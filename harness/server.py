"""What the harness's servers share."""

from abc import ABC, abstractmethod
from typing import Self

from harness.process import Process


class Server(ABC):
    """A process of ours. As a context manager it starts, then closes, also if the start fails."""

    _process: Process | None = None

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None
