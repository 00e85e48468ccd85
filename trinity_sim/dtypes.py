"""Element types and their sizes."""

from enum import StrEnum


class DType(StrEnum):
    bits: int

    def __new__(cls, name: str, bits: int) -> "DType":
        member = str.__new__(cls, name)
        member._value_ = name
        member.bits = bits
        return member

    BOOL = "bool", 8
    INT2 = "int2", 2
    UINT2 = "uint2", 2
    INT4 = "int4", 4
    UINT4 = "uint4", 4
    INT8 = "int8", 8
    UINT8 = "uint8", 8
    INT16 = "int16", 16
    UINT16 = "uint16", 16
    INT32 = "int32", 32
    UINT32 = "uint32", 32
    INT64 = "int64", 64
    UINT64 = "uint64", 64
    FLOAT4 = "float4", 4
    FLOAT6 = "float6", 6
    FLOAT8 = "float8", 8
    FLOAT16 = "float16", 16
    BFLOAT16 = "bfloat16", 16
    FLOAT32 = "float32", 32
    FLOAT64 = "float64", 64
    COMPLEX64 = "complex64", 64
    COMPLEX128 = "complex128", 128
    STRING = "string", 8  # Its length is data, so one byte stands for it.

    @property
    def is_float(self) -> bool:
        return "float" in self.value

    def size_bytes(self, elements: int) -> int:
        """Dense size; elements narrower than a byte are packed."""
        return -(-elements * self.bits // 8)


DTYPES = {dtype.value: dtype for dtype in DType}
