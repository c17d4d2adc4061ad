"""Denoises one frame with only generated stubs and default channel options.

Usage: python examples/stock_stub.py HOST:PORT FRAME.raw WIDTH HEIGHT PICTURE.ppm

Make the stubs, somewhere on the Python path, with:
python -m grpc_tools.protoc -I proto --python_out=. --grpc_python_out=. shutterline.proto
"""

import sys
from pathlib import Path

import grpc
import shutterline_pb2 as pb
import shutterline_pb2_grpc

PIECE = 1 << 20


def requests(data, width, height):
    camera = pb.Camera(width=width, height=height, bits=12, pattern=pb.PATTERN_RGGB)
    camera.black_level_dn.append(200)
    yield pb.Request(settings=pb.Settings(camera=camera))
    for start in range(0, len(data), PIECE):
        yield pb.Request(
            frame=None if start else pb.Frame(),
            data=data[start : start + PIECE],
            more=start + PIECE < len(data),
        )


def main(address, frame, width, height, picture):
    pieces = [f"P6 {width} {height} 255\n".encode()]
    with grpc.insecure_channel(address) as channel:
        stub = shutterline_pb2_grpc.ShutterlineStub(channel)
        for reply in stub.Denoise(requests(Path(frame).read_bytes(), int(width), int(height))):
            if reply.result.HasField("error"):
                sys.exit(reply.result.error.message)
            pieces.append(reply.data)
    Path(picture).write_bytes(b"".join(pieces))


if __name__ == "__main__":
    main(*sys.argv[1:])
