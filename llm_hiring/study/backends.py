"""What a model's name says about how it answers. `local:NAME` runs here, and others at a server."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class BackendKind:
    prefix: str = ""
    in_process: bool = False
    """What follows the prefix is a hub id or a folder, and it needs no address or key."""
    free: bool = False
    forces_answer: bool = False
    reads: tuple[str, ...] = ()
    """The settings that apply only because of it."""


SERVER = BackendKind()
LOCAL = BackendKind(
    "local:", in_process=True, free=True, forces_answer=True, reads=("local_reasoning",)
)


def backend_of(model: str) -> BackendKind:
    return next(kind for kind in (LOCAL, SERVER) if model.startswith(kind.prefix))


def way_of_answering(reasons: object, max_tokens: object) -> str:
    """What a model whose answer is forced does, in words that follow its name."""
    if not reasons:
        return "writes no reasoning, and has its answer forced to a label"
    limit = f" for up to {max_tokens:,} tokens" if isinstance(max_tokens, int) else ""
    return f"reasons freely{limit}, and then has its answer forced to a label"
