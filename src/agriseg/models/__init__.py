"""Model files, and running them with ONNX Runtime."""
