"""The embedders and the cross-encoder."""

import os

# ONNX Runtime reports to its makers, unless this is set before it loads.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
