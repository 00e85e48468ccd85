"""What can still be said of a model whose inner shapes are known only at run time."""

from trinity_sim.errors import ModelError
from trinity_sim.graph.model import Metadata


class InnerShapesUnknown(ModelError):
    """The model cannot be timed, but `metadata` has its inputs and outputs."""

    def __init__(self, message: str, metadata: Metadata) -> None:
        super().__init__(message)
        self.metadata = metadata

    def __reduce__(self) -> tuple[object, ...]:
        """A sweep's workers pickle their errors."""
        return type(self), (str(self), self.metadata)
