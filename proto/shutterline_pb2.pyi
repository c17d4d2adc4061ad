from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Output(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    OUTPUT_UNSPECIFIED: _ClassVar[Output]
    OUTPUT_RGB: _ClassVar[Output]
    OUTPUT_LINEAR: _ClassVar[Output]
    OUTPUT_RAW: _ClassVar[Output]

class Tier(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    TIER_UNSPECIFIED: _ClassVar[Tier]
    TIER_QUALITY: _ClassVar[Tier]
    TIER_FAST: _ClassVar[Tier]

class Pattern(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    PATTERN_UNSPECIFIED: _ClassVar[Pattern]
    PATTERN_RGGB: _ClassVar[Pattern]
    PATTERN_GRBG: _ClassVar[Pattern]
    PATTERN_GBRG: _ClassVar[Pattern]
    PATTERN_BGGR: _ClassVar[Pattern]
    PATTERN_MONO: _ClassVar[Pattern]
    PATTERN_RGB: _ClassVar[Pattern]

class Packing(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    PACKING_UNSPECIFIED: _ClassVar[Packing]
    PACKING_U8: _ClassVar[Packing]
    PACKING_U16LE: _ClassVar[Packing]
    PACKING_U16LE_MSB: _ClassVar[Packing]
    PACKING_U16BE: _ClassVar[Packing]
    PACKING_U16BE_MSB: _ClassVar[Packing]
    PACKING_PFNC: _ClassVar[Packing]
    PACKING_GIGE: _ClassVar[Packing]
    PACKING_MIPI: _ClassVar[Packing]
    PACKING_MSB_FIRST: _ClassVar[Packing]
    PACKING_CHRONOS: _ClassVar[Packing]
    PACKING_F32LE: _ClassVar[Packing]

class Scan(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    SCAN_UNSPECIFIED: _ClassVar[Scan]
    SCAN_DOWN: _ClassVar[Scan]
    SCAN_UP: _ClassVar[Scan]
OUTPUT_UNSPECIFIED: Output
OUTPUT_RGB: Output
OUTPUT_LINEAR: Output
OUTPUT_RAW: Output
TIER_UNSPECIFIED: Tier
TIER_QUALITY: Tier
TIER_FAST: Tier
PATTERN_UNSPECIFIED: Pattern
PATTERN_RGGB: Pattern
PATTERN_GRBG: Pattern
PATTERN_GBRG: Pattern
PATTERN_BGGR: Pattern
PATTERN_MONO: Pattern
PATTERN_RGB: Pattern
PACKING_UNSPECIFIED: Packing
PACKING_U8: Packing
PACKING_U16LE: Packing
PACKING_U16LE_MSB: Packing
PACKING_U16BE: Packing
PACKING_U16BE_MSB: Packing
PACKING_PFNC: Packing
PACKING_GIGE: Packing
PACKING_MIPI: Packing
PACKING_MSB_FIRST: Packing
PACKING_CHRONOS: Packing
PACKING_F32LE: Packing
SCAN_UNSPECIFIED: Scan
SCAN_DOWN: Scan
SCAN_UP: Scan

class Request(_message.Message):
    __slots__ = ("settings", "frame", "flush", "data", "more", "bundle")
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    FRAME_FIELD_NUMBER: _ClassVar[int]
    FLUSH_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    MORE_FIELD_NUMBER: _ClassVar[int]
    BUNDLE_FIELD_NUMBER: _ClassVar[int]
    settings: Settings
    frame: Frame
    flush: Flush
    data: bytes
    more: bool
    bundle: _containers.RepeatedCompositeFieldContainer[Request]
    def __init__(self, settings: _Optional[_Union[Settings, _Mapping]] = ..., frame: _Optional[_Union[Frame, _Mapping]] = ..., flush: _Optional[_Union[Flush, _Mapping]] = ..., data: _Optional[bytes] = ..., more: _Optional[bool] = ..., bundle: _Optional[_Iterable[_Union[Request, _Mapping]]] = ...) -> None: ...

class Reply(_message.Message):
    __slots__ = ("settings", "result", "data", "more", "bundle")
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    MORE_FIELD_NUMBER: _ClassVar[int]
    BUNDLE_FIELD_NUMBER: _ClassVar[int]
    settings: Settings
    result: Result
    data: bytes
    more: bool
    bundle: _containers.RepeatedCompositeFieldContainer[Reply]
    def __init__(self, settings: _Optional[_Union[Settings, _Mapping]] = ..., result: _Optional[_Union[Result, _Mapping]] = ..., data: _Optional[bytes] = ..., more: _Optional[bool] = ..., bundle: _Optional[_Iterable[_Union[Reply, _Mapping]]] = ...) -> None: ...

class Flush(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Settings(_message.Message):
    __slots__ = ("camera", "output", "output_bits", "tier", "model", "gain", "model_checksums", "temporal", "defects", "noise_in_doubt", "check_black_level", "window_frames")
    CAMERA_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_BITS_FIELD_NUMBER: _ClassVar[int]
    TIER_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    GAIN_FIELD_NUMBER: _ClassVar[int]
    MODEL_CHECKSUMS_FIELD_NUMBER: _ClassVar[int]
    TEMPORAL_FIELD_NUMBER: _ClassVar[int]
    DEFECTS_FIELD_NUMBER: _ClassVar[int]
    NOISE_IN_DOUBT_FIELD_NUMBER: _ClassVar[int]
    CHECK_BLACK_LEVEL_FIELD_NUMBER: _ClassVar[int]
    WINDOW_FRAMES_FIELD_NUMBER: _ClassVar[int]
    camera: Camera
    output: Output
    output_bits: int
    tier: Tier
    model: str
    gain: float
    model_checksums: _containers.RepeatedScalarFieldContainer[str]
    temporal: bool
    defects: Defects
    noise_in_doubt: bool
    check_black_level: bool
    window_frames: int
    def __init__(self, camera: _Optional[_Union[Camera, _Mapping]] = ..., output: _Optional[_Union[Output, str]] = ..., output_bits: _Optional[int] = ..., tier: _Optional[_Union[Tier, str]] = ..., model: _Optional[str] = ..., gain: _Optional[float] = ..., model_checksums: _Optional[_Iterable[str]] = ..., temporal: _Optional[bool] = ..., defects: _Optional[_Union[Defects, _Mapping]] = ..., noise_in_doubt: _Optional[bool] = ..., check_black_level: _Optional[bool] = ..., window_frames: _Optional[int] = ...) -> None: ...

class Defects(_message.Message):
    __slots__ = ("pixels",)
    PIXELS_FIELD_NUMBER: _ClassVar[int]
    pixels: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, pixels: _Optional[_Iterable[int]] = ...) -> None: ...

class Camera(_message.Message):
    __slots__ = ("name", "width", "height", "bits", "packing", "stride_bytes", "pattern", "black_level_dn", "white_level_dn", "shutter_s", "reference_shutter_s", "fps", "scan", "line_time_s", "readout_time_s", "readout_ratio", "first_row", "white_balance", "colour_matrix", "noise", "gamma")
    NAME_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    BITS_FIELD_NUMBER: _ClassVar[int]
    PACKING_FIELD_NUMBER: _ClassVar[int]
    STRIDE_BYTES_FIELD_NUMBER: _ClassVar[int]
    PATTERN_FIELD_NUMBER: _ClassVar[int]
    BLACK_LEVEL_DN_FIELD_NUMBER: _ClassVar[int]
    WHITE_LEVEL_DN_FIELD_NUMBER: _ClassVar[int]
    SHUTTER_S_FIELD_NUMBER: _ClassVar[int]
    REFERENCE_SHUTTER_S_FIELD_NUMBER: _ClassVar[int]
    FPS_FIELD_NUMBER: _ClassVar[int]
    SCAN_FIELD_NUMBER: _ClassVar[int]
    LINE_TIME_S_FIELD_NUMBER: _ClassVar[int]
    READOUT_TIME_S_FIELD_NUMBER: _ClassVar[int]
    READOUT_RATIO_FIELD_NUMBER: _ClassVar[int]
    FIRST_ROW_FIELD_NUMBER: _ClassVar[int]
    WHITE_BALANCE_FIELD_NUMBER: _ClassVar[int]
    COLOUR_MATRIX_FIELD_NUMBER: _ClassVar[int]
    NOISE_FIELD_NUMBER: _ClassVar[int]
    GAMMA_FIELD_NUMBER: _ClassVar[int]
    name: str
    width: int
    height: int
    bits: int
    packing: Packing
    stride_bytes: int
    pattern: Pattern
    black_level_dn: _containers.RepeatedScalarFieldContainer[float]
    white_level_dn: float
    shutter_s: float
    reference_shutter_s: float
    fps: float
    scan: Scan
    line_time_s: float
    readout_time_s: float
    readout_ratio: float
    first_row: int
    white_balance: _containers.RepeatedScalarFieldContainer[float]
    colour_matrix: _containers.RepeatedScalarFieldContainer[float]
    noise: NoiseModel
    gamma: float
    def __init__(self, name: _Optional[str] = ..., width: _Optional[int] = ..., height: _Optional[int] = ..., bits: _Optional[int] = ..., packing: _Optional[_Union[Packing, str]] = ..., stride_bytes: _Optional[int] = ..., pattern: _Optional[_Union[Pattern, str]] = ..., black_level_dn: _Optional[_Iterable[float]] = ..., white_level_dn: _Optional[float] = ..., shutter_s: _Optional[float] = ..., reference_shutter_s: _Optional[float] = ..., fps: _Optional[float] = ..., scan: _Optional[_Union[Scan, str]] = ..., line_time_s: _Optional[float] = ..., readout_time_s: _Optional[float] = ..., readout_ratio: _Optional[float] = ..., first_row: _Optional[int] = ..., white_balance: _Optional[_Iterable[float]] = ..., colour_matrix: _Optional[_Iterable[float]] = ..., noise: _Optional[_Union[NoiseModel, _Mapping]] = ..., gamma: _Optional[float] = ...) -> None: ...

class NoiseModel(_message.Message):
    __slots__ = ("read_dn", "shot_dn", "row_dn", "column_dn")
    READ_DN_FIELD_NUMBER: _ClassVar[int]
    SHOT_DN_FIELD_NUMBER: _ClassVar[int]
    ROW_DN_FIELD_NUMBER: _ClassVar[int]
    COLUMN_DN_FIELD_NUMBER: _ClassVar[int]
    read_dn: float
    shot_dn: float
    row_dn: float
    column_dn: float
    def __init__(self, read_dn: _Optional[float] = ..., shot_dn: _Optional[float] = ..., row_dn: _Optional[float] = ..., column_dn: _Optional[float] = ...) -> None: ...

class Frame(_message.Message):
    __slots__ = ("stamp", "context", "sample", "drops")
    STAMP_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_FIELD_NUMBER: _ClassVar[int]
    DROPS_FIELD_NUMBER: _ClassVar[int]
    stamp: Stamp
    context: bool
    sample: bool
    drops: int
    def __init__(self, stamp: _Optional[_Union[Stamp, _Mapping]] = ..., context: _Optional[bool] = ..., sample: _Optional[bool] = ..., drops: _Optional[int] = ...) -> None: ...

class Stamp(_message.Message):
    __slots__ = ("index", "frame_id", "timestamp", "time_s", "shutter_s", "readout_ratio")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    FRAME_ID_FIELD_NUMBER: _ClassVar[int]
    TIMESTAMP_FIELD_NUMBER: _ClassVar[int]
    TIME_S_FIELD_NUMBER: _ClassVar[int]
    SHUTTER_S_FIELD_NUMBER: _ClassVar[int]
    READOUT_RATIO_FIELD_NUMBER: _ClassVar[int]
    index: int
    frame_id: int
    timestamp: int
    time_s: float
    shutter_s: float
    readout_ratio: float
    def __init__(self, index: _Optional[int] = ..., frame_id: _Optional[int] = ..., timestamp: _Optional[int] = ..., time_s: _Optional[float] = ..., shutter_s: _Optional[float] = ..., readout_ratio: _Optional[float] = ...) -> None: ...

class Result(_message.Message):
    __slots__ = ("stamp", "error", "models", "gain", "clipped_share", "notes", "cut_short")
    STAMP_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    MODELS_FIELD_NUMBER: _ClassVar[int]
    GAIN_FIELD_NUMBER: _ClassVar[int]
    CLIPPED_SHARE_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    CUT_SHORT_FIELD_NUMBER: _ClassVar[int]
    stamp: Stamp
    error: Error
    models: _containers.RepeatedScalarFieldContainer[str]
    gain: float
    clipped_share: float
    notes: _containers.RepeatedScalarFieldContainer[str]
    cut_short: bool
    def __init__(self, stamp: _Optional[_Union[Stamp, _Mapping]] = ..., error: _Optional[_Union[Error, _Mapping]] = ..., models: _Optional[_Iterable[str]] = ..., gain: _Optional[float] = ..., clipped_share: _Optional[float] = ..., notes: _Optional[_Iterable[str]] = ..., cut_short: _Optional[bool] = ...) -> None: ...

class Error(_message.Message):
    __slots__ = ("code", "message")
    CODE_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    code: int
    message: str
    def __init__(self, code: _Optional[int] = ..., message: _Optional[str] = ...) -> None: ...

class DenoiseFrameRequest(_message.Message):
    __slots__ = ("settings", "stamp", "data")
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    STAMP_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    settings: Settings
    stamp: Stamp
    data: bytes
    def __init__(self, settings: _Optional[_Union[Settings, _Mapping]] = ..., stamp: _Optional[_Union[Stamp, _Mapping]] = ..., data: _Optional[bytes] = ...) -> None: ...

class DenoiseFrameReply(_message.Message):
    __slots__ = ("settings", "result", "data")
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    settings: Settings
    result: Result
    data: bytes
    def __init__(self, settings: _Optional[_Union[Settings, _Mapping]] = ..., result: _Optional[_Union[Result, _Mapping]] = ..., data: _Optional[bytes] = ...) -> None: ...

class ListModelsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListModelsReply(_message.Message):
    __slots__ = ("models", "device")
    MODELS_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    models: _containers.RepeatedCompositeFieldContainer[Model]
    device: str
    def __init__(self, models: _Optional[_Iterable[_Union[Model, _Mapping]]] = ..., device: _Optional[str] = ...) -> None: ...

class GetMetricsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetMetricsReply(_message.Message):
    __slots__ = ("samples",)
    SAMPLES_FIELD_NUMBER: _ClassVar[int]
    samples: _containers.RepeatedCompositeFieldContainer[Sample]
    def __init__(self, samples: _Optional[_Iterable[_Union[Sample, _Mapping]]] = ...) -> None: ...

class Sample(_message.Message):
    __slots__ = ("name", "labels", "value")
    NAME_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    name: str
    labels: _containers.RepeatedCompositeFieldContainer[Label]
    value: float
    def __init__(self, name: _Optional[str] = ..., labels: _Optional[_Iterable[_Union[Label, _Mapping]]] = ..., value: _Optional[float] = ...) -> None: ...

class Label(_message.Message):
    __slots__ = ("name", "value")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    name: str
    value: str
    def __init__(self, name: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...

class Model(_message.Message):
    __slots__ = ("name", "task", "tier", "camera", "sensor", "shutter_range_s", "ratio_range", "checksum")
    NAME_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    TIER_FIELD_NUMBER: _ClassVar[int]
    CAMERA_FIELD_NUMBER: _ClassVar[int]
    SENSOR_FIELD_NUMBER: _ClassVar[int]
    SHUTTER_RANGE_S_FIELD_NUMBER: _ClassVar[int]
    RATIO_RANGE_FIELD_NUMBER: _ClassVar[int]
    CHECKSUM_FIELD_NUMBER: _ClassVar[int]
    name: str
    task: str
    tier: Tier
    camera: str
    sensor: str
    shutter_range_s: _containers.RepeatedScalarFieldContainer[float]
    ratio_range: _containers.RepeatedScalarFieldContainer[float]
    checksum: str
    def __init__(self, name: _Optional[str] = ..., task: _Optional[str] = ..., tier: _Optional[_Union[Tier, str]] = ..., camera: _Optional[str] = ..., sensor: _Optional[str] = ..., shutter_range_s: _Optional[_Iterable[float]] = ..., ratio_range: _Optional[_Iterable[float]] = ..., checksum: _Optional[str] = ...) -> None: ...
