from shutterline.client import Camera, Client, open_clip

camera = Camera(bits=12, pattern="RGGB", black_level_dn=129)
with Client() as client:  # or Client("lab-pc:50051")
    picture = client.denoise(frame, camera, gain=50)  # (H, W) or (N, H, W)
    for result in client.results(open_clip("clip.cine"), output="raw"):
        mosaic = result.unwrap()

camera = Camera(
    width=1280, height=1024, bits=12, packing="pfnc", pattern="RGGB", black_level_dn=129
)
with client.stream(camera, on_result, gain=50) as stream:
    for grab in grabs:
        stream.submit(grab.buffer, frame_id=grab.id, timestamp=grab.timestamp)
