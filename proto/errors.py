"""Which gRPC status each error travels as."""

from grpc import StatusCode

from shutterline.camera.errors import (
    AccessError,
    CapacityError,
    InputError,
    ModelError,
    ServerError,
    ShutterlineError,
    UnavailableError,
)

STATUSES: dict[type[ShutterlineError], StatusCode] = {
    InputError: StatusCode.INVALID_ARGUMENT,
    ModelError: StatusCode.FAILED_PRECONDITION,
    CapacityError: StatusCode.RESOURCE_EXHAUSTED,
    AccessError: StatusCode.UNAUTHENTICATED,
    UnavailableError: StatusCode.UNAVAILABLE,
    ServerError: StatusCode.INTERNAL,
}
ERRORS = {status.value[0]: kind for kind, status in STATUSES.items()}


def status_of(error: ShutterlineError) -> StatusCode:
    return next(
        (status for kind, status in STATUSES.items() if isinstance(error, kind)),
        StatusCode.INTERNAL,
    )


def error_of(code: int, message: str) -> ShutterlineError:
    return ERRORS.get(code, ServerError)(message)
