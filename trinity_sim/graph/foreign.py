"""Operators from outside a format's standard, whose work may be anything."""

import re

# Steps before and after a network. They have no weights, so their tensors show their work.
_KNOWN_STEPS = (
    r"NMS|NonMax|Post_?Process|PosenetDecoder|(De|En)codeImage|Tokenizer|BoundingBox|RoiAlign|"
    r"CropAndResize|GridSample|Landmarks|TransformTensor|Max_?(Un)?pool|^Signal|^I?Rfft|"
    r"^AudioMicrofrontend$|^AudioSpectrogram$|^Mfcc$|^(Pad|Range|Unique|ExpandDims)$|^Flex"
)


def is_known_step(source_type: str) -> bool:
    return bool(re.search(_KNOWN_STEPS, source_type, re.IGNORECASE))
