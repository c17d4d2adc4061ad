"""The gRPC server."""

import os

# Nothing calls out. onnxruntime reads this when it is first imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
