"""A pypylon grab loop that records every raw frame while previewing live.

Usage: python examples/grab_loop.py RECORDING.raw [FRAMES]

It runs on Basler's emulated camera. For a real one, create the device with
`pylon.TlFactory.GetInstance().CreateFirstDevice()`, and give its own black level.
"""

import os
import sys

os.environ["PYLON_CAMEMU"] = "1"

from pypylon import pylon

from shutterline.client import Camera, Client


def preview(result):
    """Runs on the stream's thread. Hand the pixels to your display here."""
    if result.pixels is not None:
        print(f"frame {result.stamp.frame_id}: mean {result.pixels.mean():.1f}")


def main(recording, count):
    emulator = pylon.TlFactory.GetInstance().CreateTl("BaslerCamEmu")
    device = pylon.InstantCamera(emulator.CreateDevice(emulator.EnumerateDevices()[0]))
    device.Open()
    device.PixelFormat.Value, device.Width.Value, device.Height.Value = "BayerRG12", 320, 240
    camera = Camera(width=320, height=240, bits=12, pattern="RGGB", black_level_dn=0)

    with Client() as client, open(recording, "wb") as file:  # noqa: PTH123
        with client.stream(camera, preview, live=True, gain=1) as stream:
            device.StartGrabbingMax(count)
            while device.IsGrabbing():
                with device.RetrieveResult(5000) as grab:
                    # The camera counts BlockID itself, so any frame that is lost leaves a gap.
                    if grab.GrabSucceeded():
                        pixels = grab.Array
                        file.write(pixels)
                        stream.submit(pixels, frame_id=grab.BlockID, timestamp=grab.TimeStamp)
        print(dict(stream.counts))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 100)
