"""Networks, their training and scoring, and the shipped weights."""

import os

# Nothing calls out. These are read when their libraries are first imported, which torch may do.
os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
