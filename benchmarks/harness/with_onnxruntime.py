"""ONNX Runtime at its best: every graph optimisation, on one thread and on all."""

import os

import onnxruntime

from .timing import call_seconds


def predict(case, path, sizes, seconds):
    """The time of a call, for each number of samples."""
    times = {size: [] for size in sizes}
    for threads in {1, len(os.sched_getaffinity(0))}:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.set_denormal_as_zero", "1")
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        for size in sizes:
            feed = {session.get_inputs()[0].name: case.data(size)[0]}
            times[size].append(call_seconds(lambda s=session, f=feed: s.run(None, f), seconds))
    return [min(times[size]) for size in sizes]
