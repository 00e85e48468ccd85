"""Models that generate tokens. Each gives a graph for any step: the prompt, or a later token."""

from collections.abc import Mapping
from importlib.util import find_spec

from trinity_sim.errors import ModelError, TrinitySimError
from trinity_sim.files import parse_document
from trinity_sim.graph.sizes import UnknownDimension
from trinity_sim.readers.formats import Format, detect_format, is_configuration
from trinity_sim.readers.language.decoder import Decoder, Step
from trinity_sim.readers.pytorch import generates
from trinity_sim.readers.refusals import as_model_error

__all__ = ["Decoder", "Step", "only_generates", "read_decoder"]


def only_generates(name: str, data: bytes) -> bool:
    """Whether a file configures a language model. An ONNX decoder can also run as one inference."""
    try:
        is_document = detect_format(data, name) is Format.DESCRIPTION
        document = parse_document(data, name) if is_document else {}
        return is_configuration(document) and generates(document)
    except TrinitySimError:
        return False


def read_decoder(data: bytes, name: str, dims: Mapping[str, int]) -> Decoder:
    """`dims` size the axes of an ONNX decoder that are neither the batch nor tokens."""
    with as_model_error():
        form = detect_format(data, name)
        if form is Format.ONNX:
            from trinity_sim.readers.language.exported import ExportedDecoder

            return ExportedDecoder(data, name, dims)
        document = parse_document(data, name) if form is Format.DESCRIPTION else None
    if document is None or "format_version" in document:
        raise ModelError(
            f"{name}: this model cannot generate tokens. Give a Hugging Face config.json or an "
            "ONNX decoder with a cache, or time one inference with run."
        )
    if dims:
        raise UnknownDimension(f"{name}: a configuration has no named dimensions. Leave out --dim.")
    from trinity_sim.readers.language.configuration import UnknownFamily, read_configuration
    from trinity_sim.readers.language.transformer import ConfiguredDecoder

    try:
        return ConfiguredDecoder(read_configuration(document, name), name)
    except UnknownFamily:
        if not (find_spec("torch") and find_spec("transformers")):
            raise
    from trinity_sim.readers.language.traced import TracedDecoder

    return TracedDecoder(document, name)
